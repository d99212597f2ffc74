"""WSML: weakly supervised multi-label learning with label correlation and sample similarity."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import Learner
from labelgap.algorithms.parameters import check_choice, check_count, check_flag, check_number
from labelgap.algorithms.solvers.curvature import LARGEST_DIRECT_SIDE
from labelgap.algorithms.solvers.wsml.apg import solve_apg
from labelgap.algorithms.solvers.wsml.assembly import Assembly
from labelgap.algorithms.solvers.wsml.fast import solve_fast
from labelgap.algorithms.solvers.wsml.problem import Penalties, Point, Problem
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

_DEFAULT_MAX_ITER = {"fast": 300, "apg": 20_000}
_SINGLE_PRECISION_TOL = 1e-3


class WSML(Learner):
    """Linear label scores, learned with label correlation and sample similarity.

    After Luo, Wang, Pan and Sun, "Weakly supervised multi-label classification with sample
    similarity". The objective is reconstructed from that paper's prose and from LSML, which it
    extends. With T the coded labels, it minimises over W, b and C >= 0::

        ½‖XW + b − TC‖² + λ1‖W‖₁ + (λ2/2)‖TC − T‖² + λ3‖C‖₁
          + λ4 tr(W L1 Wᵀ) + λ5 tr(WᵀXᵀ L2 XW) + (ρ/2)‖W‖² + (γ/2) Σ_{j≠k} C_jk²

    L1 is the Laplacian of (C + Cᵀ)/2, and L2 that of the rows' nearest-neighbour graph. An unknown
    cell is 0 in T, between present and absent, and TC lends it the evidence of related labels.

    With more than 4,000 of both rows and features, it forms no square matrix: conjugate gradients
    solve the same objective, and ρ is chosen on held-out rows. With more than 30,000 rows, the
    neighbours are approximate.

    Parameters
    ----------
    lambda1 : float, default=1e-5
        Sparsity of W: larger values give each label fewer features.
    lambda2 : float, default=100
        How closely the recovered labels TC stay to the observed ones.
    lambda3 : float, default=1e-3
        Sparsity of C.
    lambda4 : float, default=1e-5
        How strongly related labels get similar coefficients.
    lambda5 : float, default=1e-5
        How strongly similar rows get similar scores.
    ridge : float or "auto", default="auto"
        ρ, which the paper lacks. "auto" chooses it by the leave-one-out error of ridge regression.
    correlation_penalty : float, default=0
        γ, which shrinks C off its diagonal.
    n_neighbors : int, default=10
        Two rows are joined when either is among the other's nearest `n_neighbors`.
    coding : {"centred", "signed"}, default="centred"
        "signed" is the paper's +1, −1 and 0, with scores positive above 0. "centred" removes the
        bias that unknown cells cause: scores estimate probabilities and are positive above ½.
    solver : {"fast", "apg"}, default="fast"
        "apg" is the paper's accelerated proximal gradient. Both minimise the same objective.
    fit_intercept : bool, default=True
    tol : float, default=5e-3
        Stop once neither W nor C can lower the objective by more than `tol**2` of its value. The
        error of the fit is then of the order of `tol`.
    max_iter : int or None, default=None
        None means 300 rounds of "fast" or 20,000 steps of "apg".
    threshold : float, str or None, default=None
        How `predict` turns scores into 0 and 1; see `labelgap.algorithms.thresholds`.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.
    random_state : int or None, default=0
        Seeds the random start of "apg" and, on large sets, the held-out rows and the neighbours.

    Attributes
    ----------
    coef_ : array of shape (n_labels, n_features)
    intercept_ : array of shape (n_labels,)
        b, plus each label's share of positives under centred coding.
    label_correlation_ : array of shape (n_labels, n_labels)
        C. Entry (j, k) is how much of label j goes into the recovered label k.
    ridge_ : float
    objective_ : float
    n_iter_ : int

    Examples
    --------
    >>> X = [[0.0], [1.0], [6.0], [7.0]]
    >>> Y = [[1, 0], [1, np.nan], [np.nan, 1], [0, 1]]
    >>> WSML().fit(X, Y).predict([[0.5], [6.5]])
    array([[1, 0],
           [0, 1]])
    """

    correlation_order = "second"

    def __init__(
        self,
        lambda1: float = 1e-5,
        lambda2: float = 1e2,
        lambda3: float = 1e-3,
        lambda4: float = 1e-5,
        lambda5: float = 1e-5,
        ridge: float | str = "auto",
        correlation_penalty: float = 0.0,
        n_neighbors: int = 10,
        coding: str = "centred",
        solver: str = "fast",
        fit_intercept: bool = True,
        tol: float = 5e-3,
        max_iter: int | None = None,
        *,
        threshold: Threshold = None,
        unknown: str = "ignore",
        random_state: int | None = 0,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.lambda3 = lambda3
        self.lambda4 = lambda4
        self.lambda5 = lambda5
        self.ridge = ridge
        self.correlation_penalty = correlation_penalty
        self.n_neighbors = n_neighbors
        self.coding = coding
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.threshold = threshold
        self.unknown = unknown
        self.random_state = random_state

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        # Larger sets need no square matrix, but their folds may.
        return min(n_rows, n_features, LARGEST_DIRECT_SIDE)

    def check_params(self) -> None:
        super().check_params()
        for name in ("lambda1", "lambda2", "lambda3", "lambda4", "lambda5", "correlation_penalty"):
            check_number(name, getattr(self, name))
        if self.ridge != "auto":
            check_number('ridge, unless it is "auto",', self.ridge)
        check_count("n_neighbors", self.n_neighbors)
        check_choice("coding", self.coding, ("centred", "signed"))
        check_choice("solver", self.solver, _DEFAULT_MAX_ITER)
        check_flag("fit_intercept", self.fit_intercept)
        check_number("tol", self.tol)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        if self.random_state is not None:
            check_count("random_state", self.random_state, minimum=0)

    def _fit(self, training: TrainingSet) -> None:
        T, offsets = training.shared("coding", self.coding, lambda: _code(training.Y, self.coding))
        parts = training.shared(
            "wsml",
            (self.coding, self.fit_intercept, self.random_state),
            lambda: Assembly(training.X, T, self.fit_intercept, self.random_state),
        )
        features, labels = parts.features, parts.labels
        self.ridge_ = parts.automatic_ridge() if self.ridge == "auto" else float(self.ridge)
        self.coef_ = np.zeros((T.shape[1], training.X.shape[1]))
        self.intercept_ = offsets.copy()
        self.label_correlation_ = np.zeros((T.shape[1], T.shape[1]))
        self.objective_, self.n_iter_ = 0.0, 0
        if not len(labels):
            return

        weights = (self.lambda1, self.lambda2, self.lambda3, self.lambda4)
        problem = parts.problem(
            Penalties(*map(float, (*weights, self.ridge_, self.correlation_penalty))),
            float(self.lambda5),
            self.n_neighbors,
            may_round=self.solver == "fast" and self.tol >= _SINGLE_PRECISION_TOL,
        )
        point, self.n_iter_ = self._solve(problem)
        self.objective_ = point.objective
        columns = features.columns if len(features.columns) < self.coef_.shape[1] else slice(None)
        for label, weights in zip(labels, point.W, strict=True):
            self.coef_[label, columns] = weights
        self.label_correlation_[np.ix_(labels, labels)] = point.C
        self.intercept_[labels] += problem.moments.means @ point.C - point.W @ features.means

    def _solve(self, problem: Problem) -> tuple[Point, int]:
        tol, max_iter = float(self.tol), self.max_iter or _DEFAULT_MAX_ITER[self.solver]
        if self.solver == "fast":
            point, n_iter = solve_fast(problem, tol, max_iter)
        else:
            rng = np.random.default_rng(self.random_state)
            point, n_iter = solve_apg(problem, tol, max_iter, rng)
        if point.residual > tol:
            warnings.warn(
                f"WSML stopped at max_iter={max_iter} with a residual of {point.residual:.2g}, "
                f"above tol={tol:g}. Raise max_iter or ridge, or scale the features.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return point, n_iter

    def _scores(self, X: Matrix) -> Array:
        scores = np.asarray(X @ self.coef_.T)
        scores += self.intercept_
        return scores

    def _confidence(self, scores: Array) -> Array:
        return super()._confidence((scores + 1) / 2 if self.coding == "signed" else scores)

    def _own_threshold(self) -> float:
        return 0.0 if self.coding == "signed" else 0.5


def _code(Y: Array, coding: str) -> tuple[Array, Array]:
    """Return the coded labels T, and what to add to each label's scores."""
    known = ~np.isnan(Y)
    if coding == "signed":
        return np.where(known, 2 * Y - 1, 0.0), np.zeros(Y.shape[1])
    n_known = np.maximum(known.sum(axis=0), 1)
    prior = (Y == 1).sum(axis=0) / n_known
    return np.where(known, (Y - prior) * (len(Y) / n_known), 0.0), prior
