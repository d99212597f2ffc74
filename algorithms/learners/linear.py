"""What LSML, LLSF, GLOCAL and Maxide share: linear scores on prepared features."""

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import Learner
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_flag
from labelgap.algorithms.solvers.least_squares import Design
from labelgap.algorithms.training import TrainingSet


class LinearLearner(Learner):
    """A learner whose scores are `X @ coef_.T + intercept_`."""

    fit_intercept: bool
    rescale: bool

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        return min(n_rows, n_features)

    def check_params(self) -> None:
        super().check_params()
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("rescale", self.rescale)

    def _design(
        self, training: TrainingSet, n_work_cells: int, *, solves_systems: bool = True
    ) -> Design:
        """Prepare X. `n_work_cells` counts what the method holds beside the usual arrays."""
        design = training.shared(
            "design",
            (self.fit_intercept, self.rescale),
            lambda: Design(training.X, self.fit_intercept, self.rescale),
        )
        (n, q), d = training.Y.shape, design.features.n_columns
        n_system_cells = 4 * design.system_side**2 if solves_systems else 0
        require_memory(
            8 * (n_system_cells + q * (10 * d + 6 * n) + n_work_cells),
            f"{type(self).__name__} on {n:,} rows, {d:,} features and {q:,} labels",
            "Use fewer rows, features or labels, or BinaryRelevance.",
        )
        return design

    def _keep(self, training: TrainingSet, design: Design, W: Array, intercepts: Array) -> None:
        """Store a model of the prepared features as one of X."""
        W = W.astype(np.float64)
        self.coef_ = np.zeros((len(W), training.X.shape[1]))
        self.coef_[:, design.features.columns] = W * design.factor
        self.intercept_ = intercepts - W @ design.features.means

    def _scores(self, X: Matrix) -> Array:
        scores = np.asarray(X @ self.coef_.T)
        scores += self.intercept_
        return scores
