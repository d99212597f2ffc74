"""LLSF: learning label-specific features."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.learners.linear import LinearLearner
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.least_squares import KnownSquares, known_intercepts, known_ridge
from labelgap.algorithms.solvers.llsf import label_distances, solve_llsf
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet


class LLSF(LinearLearner):
    """Sparse linear scores in which only related labels share features.

    Huang, Li, Huang and Wu, ICDM 2015. With R one minus the cosine of each two label columns and
    J = 1 on known cells, it descends::

        ½‖J ∘ (XW + b − Y)‖² + (α/2) tr(R WᵀW) + β‖W‖₁

    from ridge regression, by the authors' accelerated proximal gradient. R has negative
    eigenvalues, so the objective need not have a minimum: the start and the cap on steps are part
    of the method. A fit that runs off stops and warns. Scores are positive above ½.

    Departures from the authors' code:

    - They have no unknown cells. Here the loss and the start use each label's known rows, and each
      cosine the rows where both labels are known.
    - They have no intercept b, and so fail on centred features.
    - Their β = 2**-3, γ = 0.1 and 100 steps overfit, so the defaults here regularise more.

    To reproduce their results, scale the rows of X to length 1 (adding 2**-52 first if one is all
    zero) and use `LLSF(beta=2**-3, gamma=0.1, max_iter=100, fit_intercept=False, rescale=False,
    unknown="negative")`.

    Parameters
    ----------
    alpha : float, default=2**-5
        How strongly unrelated labels are kept from having similar coefficients.
    beta : float, default=2**-2
        Sparsity of W: larger values give each label fewer features.
    gamma : float, default=4
        The ridge penalty of the starting point.
    tol : float, default=1e-4
        Stop once the authors' measure of progress changes by less than this amount.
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
    n_iter_ : int

    Examples
    --------
    >>> X = [[0.0], [1.0], [6.0], [7.0]]
    >>> Y = [[1, 0], [1, float("nan")], [float("nan"), 1], [0, 1]]
    >>> LLSF().fit(X, Y).predict([[0.5], [6.5]])
    array([[1, 0],
           [0, 1]])
    """

    correlation_order = "second"

    def __init__(
        self,
        alpha: float = 2**-5,
        beta: float = 2**-2,
        gamma: float = 4.0,
        tol: float = 1e-4,
        max_iter: int = 30,
        *,
        fit_intercept: bool = True,
        rescale: bool = True,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.rescale = rescale
        self.threshold = threshold
        self.unknown = unknown

    def check_params(self) -> None:
        super().check_params()
        for name in ("alpha", "beta", "tol"):
            check_number(name, getattr(self, name))
        check_number("gamma", self.gamma, positive=True)
        check_count("max_iter", self.max_iter)

    def _fit(self, training: TrainingSet) -> None:
        Y, gamma = training.Y, float(self.gamma)
        design = self._design(training, n_work_cells=5 * Y.shape[1] ** 2)
        loss = design.shared("llsf loss", (), lambda: KnownSquares(design, Y, design.fast_dtype))
        start = design.shared("llsf start", gamma, lambda: known_ridge(design, Y, gamma))
        distances = training.shared("label distances", (), lambda: label_distances(Y))
        W, self.n_iter_, diverged = solve_llsf(
            loss, start, self.alpha * distances, float(self.beta), float(self.tol), self.max_iter
        )
        if diverged:
            warnings.warn(
                f"LLSF stopped after {self.n_iter_} steps, because its objective falls without "
                f"bound at alpha={self.alpha:g}. Lower alpha or raise beta.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self._keep(training, design, W, known_intercepts(design, Y, W))
