"""What Rank-SVM and MLR-GL share: everything but the loss on the pairs of labels."""

import warnings
from typing import ClassVar

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import Learner
from labelgap.algorithms.parameters import check_count, check_flag, check_number
from labelgap.algorithms.solvers.kernels import KernelExpansion, check_kernel, choose_kernel
from labelgap.algorithms.solvers.ranking.losses import PairLoss
from labelgap.algorithms.solvers.ranking.pairs import has_pairs, pair_blocks
from labelgap.algorithms.solvers.ranking.row_cuts import fit_cut_function
from labelgap.algorithms.solvers.ranking.spaces import (
    KernelSpace,
    LinearScores,
    LinearSpace,
    Space,
    system_side,
)
from labelgap.algorithms.solvers.ranking.splitting import minimise
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet

# C="auto" gives a row this loss at zero scores, over the penalty that suits least squares.
_ROW_LOSS_TIMES_RIDGE = 16.0
# The log-odds of a label per unit of score above the row's cut.
_LOG_ODDS_SLOPE = 4.0


class RankingMachine(Learner):
    """Minimises ½ Σ_k ‖w_k‖² plus a subclass's loss, then learns where to cut each ranking."""

    correlation_order = "second"
    _loss: ClassVar[type[PairLoss]]

    def __init__(
        self,
        C: float | str = "auto",
        kernel: str = "linear",
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 2000,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.threshold = threshold
        self.unknown = unknown

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        return system_side(n_rows, n_features)

    def check_params(self) -> None:
        super().check_params()
        if self.C != "auto":
            check_number('C, unless it is "auto",', self.C, positive=True)
        check_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        check_flag("fit_intercept", self.fit_intercept)
        check_number("tol", self.tol, positive=True)
        check_count("max_iter", self.max_iter)

    @property
    def coef_(self) -> Array:
        """The weights w, of shape (n_labels, n_features). Only the linear kernel has them."""
        if not isinstance(self._expansion, LinearScores):
            raise AttributeError('coef_ exists only after a fit with kernel="linear".')
        return self._expansion.weights.T

    def _fit(self, training: TrainingSet) -> None:
        X, Y = training.X, training.Y
        self._has_rival = Y.shape[1] == 1
        if self._has_rival:
            Y = np.hstack([Y, 1 - Y])
        is_ranked = has_pairs(Y)
        if is_ranked.any():
            rows = np.flatnonzero(is_ranked)
            ranked = training.shared("rows with pairs", (), lambda: TrainingSet(X[rows], Y[rows]))
            self._fit_ranking(training, ranked)
        else:
            self._expansion: LinearScores | KernelExpansion
            self._expansion = LinearScores(np.zeros((X.shape[1], Y.shape[1])))
            self.intercept_ = np.zeros(Y.shape[1])
            self.C_ = 1.0 if self.C == "auto" else float(self.C)
            self.objective_, self.duality_gap_, self.n_iter_ = 0.0, 0.0, 0
        # Where one side is empty and cells are unknown, the side may only be hidden.
        rows = np.flatnonzero(is_ranked | ~np.isnan(Y).any(axis=1))
        self.cut_coef_, self.cut_intercept_ = fit_cut_function(self._ranking(X)[rows], Y[rows])

    def _fit_ranking(self, training: TrainingSet, ranked: TrainingSet) -> None:
        blocks = ranked.shared("pairs", (), lambda: pair_blocks(ranked.Y))
        kernel = choose_kernel(training, self.kernel, self.gamma, self.degree, self.coef0)

        def make_space() -> Space:
            if kernel.name == "linear":
                return LinearSpace(ranked, self.fit_intercept)
            return KernelSpace(ranked, kernel, self.fit_intercept)

        n_bytes = 8 * len(ranked.Y) ** 2
        space = ranked.shared("space", (kernel, self.fit_intercept), make_space, n_bytes)
        if self.C == "auto":
            row_loss = self._loss(1.0).at_zero(blocks) / len(ranked.Y)
            self.C_ = _ROW_LOSS_TIMES_RIDGE / (row_loss * space.suitable_ridge())
        else:
            self.C_ = float(self.C)
        loss, tol, max_iter = self._loss(self.C_), self.tol, self.max_iter
        solution = space.shared(
            "solution", (loss, tol, max_iter), lambda: minimise(space, blocks, loss, tol, max_iter)
        )
        fit, self.objective_, self.duality_gap_, self.n_iter_ = solution
        self._expansion, self.intercept_ = space.model(fit)
        if self.duality_gap_ > self.tol:
            warnings.warn(
                f"{type(self).__name__} stopped at max_iter={self.max_iter} with a duality gap of "
                f"{self.duality_gap_:.2g}, above tol={self.tol:g}. "
                "Raise max_iter, lower C or scale the features.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _ranking(self, X: Matrix) -> Array:
        return np.asarray(self._expansion.scores(X) + self.intercept_)

    def _scores(self, X: Matrix) -> Array:
        scores = self._ranking(X)
        scores -= (scores @ self.cut_coef_ + self.cut_intercept_)[:, None]
        return scores[:, :1] if self._has_rival else scores

    def _confidence(self, scores: Array) -> Array:
        return np.asarray(expit(_LOG_ODDS_SLOPE * scores))

    def _own_threshold(self) -> float:
        return 0.0
