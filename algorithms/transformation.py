"""What the learners share that turn a multi-label problem into ordinary classification."""

import pickle
import warnings
from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from labelgap.algorithms.arrays import Array, Matrix, TableLike
from labelgap.algorithms.base import Learner
from labelgap.algorithms.labels import name_labels
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.logistic import DEFAULT_MAX_ITER, DEFAULT_TOL
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

Classifier: TypeAlias = Any
"""A scikit-learn classifier."""


class Transformation(Learner):
    """A learner made of copies of `estimator`, or by default of L2 logistic regressions.

    `C`, `tol` and `max_iter` belong to the logistic regressions. `random_state` seeds each part of
    `estimator` that has no seed of its own, and whatever the method itself draws.
    """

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

    @available_if(lambda self: self._has_probabilities())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: TableLike) -> Array:
        """Return each label's probability, of shape (n_rows, n_labels). Rows need not sum to 1."""
        return self._estimates(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if _is_classifier(self.estimator):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def _seeded_estimator(self) -> Classifier:
        """Return an unfitted copy of `estimator`, to clone the members from."""
        unseeded = [
            name
            for name, value in self.estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        return clone(self.estimator).set_params(**dict.fromkeys(unseeded, self.random_state))

    def _warn_if_unconverged(self, converged: Array) -> None:
        """Name the labels, one entry each, that have a logistic regression which stopped early."""
        if converged.all():
            return
        names = getattr(self, "label_names_", None)  # The threshold's fold models have none.
        warnings.warn(
            f"These labels did not reach tol={self.tol} in max_iter={self.max_iter} iterations: "
            f"{name_labels(np.flatnonzero(~converged), names)}. "
            "Raise max_iter, lower C or scale the features.",
            ConvergenceWarning,
            stacklevel=5,
        )


def shared_design(training: TrainingSet) -> Design:
    return training.shared("logistic design", (), lambda: Design(training.X))


def fingerprint(estimator: Classifier) -> Hashable:
    """Return a key that is equal only for equal estimators. Their repr leaves out too much."""
    try:
        return pickle.dumps(estimator)
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()


def fit_binary(template: Classifier, X: Matrix, column: Array) -> Classifier:
    """Fit a copy to the rows where `column` is known, or return None if they lack a class."""
    if not ((column == 1).any() and (column == 0).any()):
        return None
    known = np.flatnonzero(~np.isnan(column))
    return clone(template).fit(X[known], column[known].astype(int))


def binary_scores(member: Classifier, X: Matrix) -> Array:
    """Return a two-class member's log-odds; failing those its margins, or else +1 and -1."""
    if hasattr(member, "predict_proba"):
        chances = np.asarray(member.predict_proba(X), dtype=np.float64)
        logs = np.log(np.maximum(chances, np.finfo(np.float64).tiny))
        return np.asarray(logs[:, 1] - logs[:, 0])
    if hasattr(member, "decision_function"):
        return np.ravel(member.decision_function(X))
    return np.asarray(2.0 * member.predict(X) - 1)


def _is_classifier(estimator: object) -> bool:
    return isinstance(estimator, BaseEstimator) and bool(is_classifier(estimator))
