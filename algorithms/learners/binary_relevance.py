"""Binary relevance: one classifier a label, each trained on the rows where its label is known."""

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.logistic import fit_logistic, prior_log_odds
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import (
    Classifier,
    Transformation,
    binary_scores,
    fingerprint,
    fit_binary,
    shared_design,
)


class BinaryRelevance(Transformation):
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

    def _own_decisions(self, X: Matrix, scores: Array) -> Array | None:
        if self.estimator is None:
            return None
        # A classifier may have a cut of its own, which its scores do not show.
        decisions = np.ones(scores.shape, dtype=int)
        for label, member in enumerate(self.estimators_):
            if member is not None:
                decisions[:, label] = member.predict(X)
        return decisions

    def _fit(self, training: TrainingSet) -> None:
        for stale in ("coef_", "intercept_", "n_iter_", "estimators_"):
            if hasattr(self, stale):
                delattr(self, stale)
        if self.estimator is None:
            self._fit_logistic(training)
        else:
            self._fit_estimators(training)

    def _fit_logistic(self, training: TrainingSet) -> None:
        (n, d), q = training.X.shape, training.Y.shape[1]
        require_memory(
            8 * q * (3 * d + n),
            f"{type(self).__name__} with {q:,} labels and {d:,} features",
            "Fit fewer labels at a time, or use MLkNN.",
        )
        design = shared_design(training)
        fit = training.shared(
            "logistic fit",
            (self.C, self.tol, self.max_iter),
            lambda: fit_logistic(design, training.Y, self.C, tol=self.tol, max_iter=self.max_iter),
            n_bytes=8 * training.Y.shape[1] * (design.n_features + 3),
        )
        # Keeping the order of the cells lets a sparse X multiply them without another copy.
        self.coef_, self.intercept_ = fit.coef.copy(order="K"), fit.intercept.copy()
        self.n_iter_ = int(fit.n_iter.max())
        self._warn_if_unconverged(fit.converged)

    def _fit_estimators(self, training: TrainingSet) -> None:
        template = self._seeded_estimator()

        def fit_all() -> list[Classifier]:
            return [fit_binary(template, training.X, column) for column in training.Y.T]

        self.estimators_ = list(training.shared("members", fingerprint(template), fit_all))
        self._prior_log_odds = prior_log_odds(training.Y)

    def _scores(self, X: Matrix) -> Array:
        if self.estimator is None:
            return np.asarray(X @ self.coef_.T + self.intercept_)
        scores = np.tile(self._prior_log_odds, (X.shape[0], 1))
        for label, member in enumerate(self.estimators_):
            if member is not None:
                scores[:, label] = binary_scores(member, X)
        return scores

    def _confidence(self, scores: Array) -> Array:
        return np.asarray(expit(scores))

    def _own_threshold(self) -> float:
        return 0.5 if self._has_probabilities() else 0.0
