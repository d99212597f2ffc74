"""Binary relevance: one classifier a label, each trained on the rows where its label is known."""

import pickle
import warnings
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from labelgap.algorithms.arrays import Array, Matrix, TableLike
from labelgap.algorithms.base import Learner
from labelgap.algorithms.labels import name_labels
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.logistic import (
    DEFAULT_MAX_ITER,
    DEFAULT_TOL,
    fit_logistic,
    prior_log_odds,
)
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

Classifier: TypeAlias = Any
"""A scikit-learn classifier."""


class BinaryRelevance(Learner):
    """An independent classifier for each label; by default, L2 logistic regression.

    For label j the default minimises, with s = +1 for a positive and -1 for a negative::

        sum over known i of log(1 + exp(-s_ij * (x_i . w_j + b_j)))  +  ||w_j||^2 / (2 C)

    That is scikit-learn's `LogisticRegression(C)`, solved for all labels at once.

    An unknown cell is left out of its own label's fit, and its row still serves the other labels.
    A label whose known cells lack a class gets a constant score: its smoothed log-odds.

    Scores are log-odds. An `estimator` without probabilities gives its margins instead, and there
    is then no `predict_proba`.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        Cloned and fitted for each label. It replaces the logistic regression, so `C`, `tol` and
        `max_iter` have no effect. Pass a `CalibratedClassifierCV` to calibrate each label.
    C : float, default=1.0
        Inverse weight of the penalty. Larger values follow the training rows more closely.
    tol : float, default=0.05
        A label stops one step after its Newton decrement falls below this. The default usually
        leaves probabilities within a few thousandths of the optimum's.
    max_iter : int, default=300
        Most iterations for one label. Reaching it gives a `ConvergenceWarning`.
    threshold : default=None
        The rule by which `predict` decides. By default a label is predicted where its probability
        is above 0.5, or where its own copy of `estimator` predicts it.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as 0.
    random_state : int, default=None
        Seeds each part of `estimator` that has no seed of its own.

    Attributes
    ----------
    coef_ : array of shape (n_labels, n_features)
    intercept_ : array of shape (n_labels,)
    n_iter_ : int
        The iterations of the slowest label. These three are set only without `estimator`.
    estimators_ : list
        Only with `estimator`: its fitted copy for each label, or None where a class is lacking.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]
    >>> BinaryRelevance().fit(X, Y).predict([[0], [7]]).tolist()
    [[1, 0], [0, 1]]
    """

    correlation_order = "first"

    def __init__(
        self,
        estimator: Classifier = None,
        *,
        C: float = 1.0,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        threshold: Threshold = None,
        unknown: str = "ignore",
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.threshold = threshold
        self.unknown = unknown
        self.random_state = random_state

    def check_params(self) -> None:
        super().check_params()
        check_number("C", self.C, positive=True)
        check_number("tol", self.tol, positive=True)
        check_count("max_iter", self.max_iter)
        if self.random_state is not None:
            check_count("random_state", self.random_state, minimum=0)
        if self.estimator is not None and not _is_classifier(self.estimator):
            raise ValueError(
                "estimator must be None or a scikit-learn classifier, such as LinearSVC(), "
                f"but it is {self.estimator!r}."
            )

    def _has_probabilities(self) -> bool:
        return self.estimator is None or hasattr(self.estimator, "predict_proba")

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: TableLike) -> Array:
        """Return each label's probability, of shape (n_rows, n_labels). Rows need not sum to 1."""
        return self._estimates(X)

    def _own_decisions(self, X: Matrix, scores: Array) -> Array | None:
        if self.estimator is None:
            return None
        # A classifier may have a cut of its own, which its scores do not show.
        decisions = np.ones(scores.shape, dtype=int)
        for label, member in enumerate(self.estimators_):
            if member is not None:
                decisions[:, label] = member.predict(X)
        return decisions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if _is_classifier(self.estimator):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def _fit(self, training: TrainingSet) -> None:
        for stale in ("coef_", "intercept_", "n_iter_", "estimators_"):
            if hasattr(self, stale):
                delattr(self, stale)
        if self.estimator is None:
            self._fit_logistic(training)
        else:
            self._fit_estimators(training)

    def _fit_logistic(self, training: TrainingSet) -> None:
        design = training.shared("logistic design", (), lambda: Design(training.X))
        fit = training.shared(
            "logistic fit",
            (self.C, self.tol, self.max_iter),
            lambda: fit_logistic(design, training.Y, self.C, tol=self.tol, max_iter=self.max_iter),
            n_bytes=8 * training.Y.shape[1] * (design.n_features + 3),
        )
        # Keeping the order of the cells lets a sparse X multiply them without another copy.
        self.coef_, self.intercept_ = fit.coef.copy(order="K"), fit.intercept.copy()
        self.n_iter_ = int(fit.n_iter.max())
        if not fit.converged.all():
            names = getattr(self, "label_names_", None)  # The threshold's fold models have none.
            labels = name_labels(np.flatnonzero(~fit.converged), names)
            warnings.warn(
                f"These labels did not reach tol={self.tol} in max_iter={self.max_iter} "
                f"iterations: {labels}. Raise max_iter, lower C or scale the features.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _fit_estimators(self, training: TrainingSet) -> None:
        template = _seeded(self.estimator, self.random_state)

        def fit_all() -> list[Classifier]:
            return [_fit_member(template, training.X, column) for column in training.Y.T]

        self.estimators_ = list(training.shared("members", _fingerprint(template), fit_all))
        self._prior_log_odds = prior_log_odds(training.Y)

    def _scores(self, X: Matrix) -> Array:
        if self.estimator is None:
            return np.asarray(X @ self.coef_.T + self.intercept_)
        scores = np.tile(self._prior_log_odds, (X.shape[0], 1))
        for label, member in enumerate(self.estimators_):
            if member is not None:
                scores[:, label] = _member_scores(member, X)
        return scores

    def _confidence(self, scores: Array) -> Array:
        return np.asarray(expit(scores))

    def _own_threshold(self) -> float:
        return 0.5 if self._has_probabilities() else 0.0


def _is_classifier(estimator: object) -> bool:
    return isinstance(estimator, BaseEstimator) and bool(is_classifier(estimator))


def _seeded(estimator: Classifier, seed: int | None) -> Classifier:
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def _fingerprint(estimator: Classifier) -> Hashable:
    """Return a key that is equal only for equal estimators. Their repr leaves out too much."""
    try:
        return pickle.dumps(estimator)
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()


def _fit_member(template: Classifier, X: Matrix, column: Array) -> Classifier:
    """Fit a copy to the known rows, or return None if they lack a class."""
    if not ((column == 1).any() and (column == 0).any()):
        return None
    known = np.flatnonzero(~np.isnan(column))
    return clone(template).fit(X[known], column[known].astype(int))


def _member_scores(member: Classifier, X: Matrix) -> Array:
    if hasattr(member, "predict_proba"):
        chances = np.asarray(member.predict_proba(X), dtype=np.float64)
        logs = np.log(np.maximum(chances, np.finfo(np.float64).tiny))
        return np.asarray(logs[:, 1] - logs[:, 0])
    if hasattr(member, "decision_function"):
        return np.ravel(member.decision_function(X))
    return np.asarray(2.0 * member.predict(X) - 1)
