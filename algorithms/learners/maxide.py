"""Maxide: matrix completion with side information."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.learners.linear import LinearLearner
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.least_squares import (
    LARGEST_GRAM_SIDE,
    KnownSquares,
    known_intercepts,
)
from labelgap.algorithms.solvers.trace_norm import noise_penalty, solve_trace_norm
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

_AUTO_SHARE = 0.2


class Maxide(LinearLearner):
    """Low-rank linear scores: matrix completion with the features as side information.

    Xu, Jin and Zhou, NIPS 2013. With J = 1 on known cells and ‖W‖_* the sum of W's singular
    values, it minimises the convex::

        ½‖J ∘ (XW + b − Y)‖² + λ‖W‖_*

    by the authors' accelerated proximal gradient with backtracking. Unknown cells play no part.
    The paper has no rule for 0 and 1; here scores are positive above ½.

    Departures from the authors' code: they have no intercept b, their demo fixes λ at 4, and they
    stop without a warning after 100 steps. To reproduce their results, scale the rows of X to
    length 1 and use `Maxide(4, max_iter=100, fit_intercept=False, rescale=False)`.

    Parameters
    ----------
    penalty : float or "auto", default="auto"
        λ. Larger values give W a lower rank. "auto" is a fifth of the spectral norm of the known,
        centred labels, times the typical length of a row. That product is roughly the λ at which
        labels unrelated to the features would give W = 0.
    tol : float, default=1e-5
        Stop once a step changes the objective by at most this share.
    max_iter : int, default=1000
    fit_intercept : bool, default=True
        Centre the features and give each label an unpenalised intercept.
    rescale : bool, default=True
        Multiply X by the one number that gives its rows, once centred, a mean squared length of 1.
        The penalties then mean the same in any unit. `coef_` always applies to X as given.
    threshold : float, str or None, default=None
        How `predict` turns scores into 0 and 1; see `labelgap.algorithms.thresholds`.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.

    Attributes
    ----------
    coef_ : array of shape (n_labels, n_features)
    intercept_ : array of shape (n_labels,)
    penalty_ : float
    rank_ : int
        The rank of `coef_`.
    n_iter_ : int

    Examples
    --------
    >>> X = [[0.0], [1.0], [6.0], [7.0]]
    >>> Y = [[1, 0], [1, float("nan")], [float("nan"), 1], [0, 1]]
    >>> Maxide().fit(X, Y).predict([[0.5], [6.5]])
    array([[1, 0],
           [0, 1]])
    """

    correlation_order = "high"

    def __init__(
        self,
        penalty: float | str = "auto",
        tol: float = 1e-5,
        max_iter: int = 1000,
        *,
        fit_intercept: bool = True,
        rescale: bool = True,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.penalty = penalty
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.rescale = rescale
        self.threshold = threshold
        self.unknown = unknown

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        return min(n_rows, n_features, LARGEST_GRAM_SIDE)

    def check_params(self) -> None:
        super().check_params()
        if self.penalty != "auto":
            check_number('penalty, unless it is "auto",', self.penalty)
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)

    def _fit(self, training: TrainingSet) -> None:
        Y, design = training.Y, self._design(training, n_work_cells=0, solves_systems=False)
        loss = design.shared("maxide loss", (), lambda: KnownSquares(design, Y, np.float64))
        self.penalty_ = (
            _AUTO_SHARE * noise_penalty(loss) if self.penalty == "auto" else float(self.penalty)
        )
        W, singular_values, self.n_iter_, converged = solve_trace_norm(
            loss, self.penalty_, float(self.tol), self.max_iter
        )
        if not converged:
            warnings.warn(
                f"Maxide stopped at max_iter={self.max_iter}, before its objective settled to "
                f"tol={self.tol:g}. Raise max_iter or penalty, or scale the features.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.rank_ = len(singular_values)
        self._keep(training, design, W, known_intercepts(design, Y, W))
