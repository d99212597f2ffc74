"""LSML: label-specific features for multi-label classification with missing labels."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.learners.linear import LinearLearner
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.least_squares import Design, known_intercepts, known_ridge
from labelgap.algorithms.solvers.lsml import Moments, Penalties, best_jaccard_cut, solve_lsml
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet


class LSML(LinearLearner):
    """Sparse linear scores, fitted to labels that a learned correlation matrix supplements.

    Huang, Qin, Zheng, Cheng, Yuan, Zhang and Huang, Information Sciences, 2019. With Λ(C) the
    diagonal matrix of C's row sums minus C, it descends over W and C >= 0::

        ½‖XW − YC‖² + (λ1/2)‖YC − Y‖² + λ2‖W‖₁ + λ3‖C‖₁ + λ4 tr(W Λ(C) Wᵀ)

    The solver is the authors': it starts from ridge regression and C = 0, the step in C leaves out
    the λ4 term, and the cap on steps is part of the method. At the default λ1 the steps are so
    short that W stays close to its start, so `ridge` is the parameter to tune first. The method's
    own threshold is the one of 51 with the best mean Jaccard index on the training rows.

    Departures from the authors' code:

    - They code unknown cells as 0. Here the start is each label's ridge regression on its known
      rows, and its estimates stand in for the unknown cells of Y.
    - Their demo tunes the threshold on hidden labels too. Here only known cells count.
    - Their intercept is a penalised column of ones. Here X and Y are centred, unless
      `fit_intercept` is false.
    - The step in W shortens with λ4 by a row-sum bound, where they backtrack.

    To reproduce their results, add 2**-52 to X, scale its rows to length 1, append a column of
    ones, and use `LSML(fit_intercept=False, rescale=False, unknown="negative")`.

    Parameters
    ----------
    lambda1 : float, default=100
        How closely the recovered labels YC stay to the given ones.
    lambda2 : float, default=1e-5
        Sparsity of W: larger values give each label fewer features.
    lambda3 : float, default=1e-3
        Sparsity of C.
    lambda4 : float, default=1e-5
        How strongly related labels get similar coefficients.
    ridge : float, default=1
        The penalty of the starting point. The authors choose among 1, 2, 4 and 8.
    tol : float, default=1e-2
        Stop once the authors' measure of progress changes by less than this share.
    max_iter : int, default=30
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
    label_correlation_ : array of shape (n_labels, n_labels)
        C. Entry (j, k) is how much of label j goes into the recovered label k.
    n_iter_ : int

    Examples
    --------
    >>> X = [[0.0], [1.0], [6.0], [7.0]]
    >>> Y = [[1, 0], [1, float("nan")], [float("nan"), 1], [0, 1]]
    >>> LSML(threshold=0.5).fit(X, Y).predict([[0.5], [6.5]])
    array([[1, 0],
           [0, 1]])
    """

    correlation_order = "high"

    def __init__(
        self,
        lambda1: float = 1e2,
        lambda2: float = 1e-5,
        lambda3: float = 1e-3,
        lambda4: float = 1e-5,
        ridge: float = 1.0,
        tol: float = 1e-2,
        max_iter: int = 30,
        *,
        fit_intercept: bool = True,
        rescale: bool = True,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.lambda3 = lambda3
        self.lambda4 = lambda4
        self.ridge = ridge
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.rescale = rescale
        self.threshold = threshold
        self.unknown = unknown

    def check_params(self) -> None:
        super().check_params()
        for name in ("lambda1", "lambda2", "lambda3", "lambda4", "tol"):
            check_number(name, getattr(self, name))
        check_number("ridge", self.ridge, positive=True)
        check_count("max_iter", self.max_iter)

    def _fit(self, training: TrainingSet) -> None:
        Y, ridge = training.Y, float(self.ridge)
        design = self._design(training, n_work_cells=10 * Y.shape[1] ** 2)
        start, moments, offsets = design.shared("lsml", ridge, lambda: _start(design, Y, ridge))
        penalties = Penalties(*map(float, (self.lambda1, self.lambda2, self.lambda3, self.lambda4)))
        W, C, self.n_iter_ = solve_lsml(
            design, moments, start, penalties, float(self.tol), self.max_iter
        )
        self.label_correlation_ = C.astype(np.float64)
        self._keep(training, design, W, offsets)
        self._cut = best_jaccard_cut(Y, design.features.times(W.T) + offsets)

    def _own_threshold(self) -> float:
        # A score that equals the authors' cut passes it.
        return float(np.nextafter(self._cut, -np.inf))


def _start(design: Design, Y: Array, ridge: float) -> tuple[Array, Moments, Array]:
    """Return the ridge solution, the moments of the labels as it fills them, and their means."""
    W, unknown = known_ridge(design, Y, ridge), np.isnan(Y)
    if unknown.any():
        intercepts = known_intercepts(design, Y, W)
        Y = np.where(unknown, design.features.times(W.T) + intercepts, Y)
    offsets = Y.mean(axis=0) * design.features.centre
    return W, Moments(design, Y - offsets), offsets
