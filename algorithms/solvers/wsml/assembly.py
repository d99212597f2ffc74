"""From a training set to WSML's problem, computing each product once for a whole grid."""

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.curvature import (
    LARGEST_DIRECT_SIDE,
    Curvature,
    IterativeCurvature,
    TallCurvature,
    WideCurvature,
    is_wide,
)
from labelgap.algorithms.solvers.features import Features
from labelgap.algorithms.solvers.krylov import symmetric_norm
from labelgap.algorithms.solvers.ridge import held_out_ridge, leave_one_out_ridge
from labelgap.algorithms.solvers.wsml.graph import neighbor_laplacian
from labelgap.algorithms.solvers.wsml.problem import Moments, Penalties, Problem
from labelgap.algorithms.training import SharedWork

# Single precision has seven digits. It is used while the conditioning leaves two of them.
_SINGLE_CONDITION = 1e5
_SINGLE_RANGE = (1e-10, 1e10)


class Assembly(SharedWork):
    """The parts of WSML's problem for one X and one coded label matrix T.

    Attributes
    ----------
    features : Features
    labels : array
        The columns of T that are not 0. The others have no coefficients and no correlations.
    """

    def __init__(self, X: Matrix, T: Array, fit_intercept: bool, random_state: int | None) -> None:
        super().__init__()
        self.features = Features(X, fit_intercept)
        self.labels = np.flatnonzero(T.any(axis=0))
        self._X, self._T = X, T[:, self.labels]
        self._random_state = random_state
        self._is_matrix_free = min(X.shape) > LARGEST_DIRECT_SIDE
        (n, d), q = (self.features.n_rows, self.features.n_columns), len(self.labels)
        side = 0 if self._is_matrix_free else n if is_wide(self.features) else d
        require_memory(
            8 * (5 * side**2 + 12 * q * (d + q) + 4 * q * n),
            f"WSML on {n:,} rows, {d:,} features and {q:,} labels",
            "Use fewer features or labels, or BinaryRelevance.",
        )

    def automatic_ridge(self) -> float:
        if not (self.features.n_columns and len(self.labels)):
            return 0.0
        return self.shared("ridge", (), self._choose_ridge)

    def problem(
        self, penalties: Penalties, lambda5: float, n_neighbors: int, may_round: bool
    ) -> Problem:
        """Return the problem, in single precision if `may_round` and its conditioning allow."""
        n_neighbors = n_neighbors if lambda5 else 0
        single = may_round and self._suits_single(penalties, lambda5, n_neighbors)
        features = self.shared("rounded", (), self.features.rounded) if single else self.features
        key = (single, n_neighbors, lambda5)
        return Problem(
            self.shared("moments", single, lambda: Moments(features, self._T)),
            self._curvature(features, n_neighbors, lambda5),
            penalties,
            self,
            key,
        )

    def _choose_ridge(self) -> float:
        if not self._is_matrix_free:
            return leave_one_out_ridge(self.features, self._T)
        rng = np.random.default_rng(self._random_state)
        return held_out_ridge(self._X, self.features, self._T, rng)

    def _curvature(self, features: Features, n_neighbors: int, lambda5: float) -> Curvature:
        def build() -> Curvature:
            if self._is_matrix_free:
                return IterativeCurvature(features, self._laplacian(n_neighbors), 2 * lambda5)
            if is_wide(features):
                return WideCurvature(features, self._laplacian(n_neighbors), 2 * lambda5)
            if not lambda5:
                return TallCurvature(features.gram)
            graph_gram = self.shared(
                "graph gram",
                (features.dtype, n_neighbors),
                lambda: features.graph_gram(self._laplacian(n_neighbors)),
                features.gram.nbytes,
            )
            return TallCurvature(features.gram + 2 * lambda5 * graph_gram)

        by_rows = self._is_matrix_free or is_wide(features)
        n_bytes = 8 * (features.n_rows * (n_neighbors + 1) if by_rows else features.n_columns**2)
        return self.shared("curvature", (features.dtype, n_neighbors, lambda5), build, n_bytes)

    def _laplacian(self, n_neighbors: int) -> Matrix:
        n_rows = self.features.n_rows
        if not n_neighbors:
            return sparse.csr_array((n_rows, n_rows))
        return self.shared(
            "laplacian",
            n_neighbors,
            lambda: neighbor_laplacian(self._X, n_neighbors, self._random_state),
            32 * n_rows * n_neighbors,
        )

    def _size(self) -> float:
        """Return what rounding errors scale with: the trace of XᵀX, or a closer bound."""
        features = self.features
        if not self._is_matrix_free:
            return features.stored_squares

        # The trace grows with the rows however well they spread, and would soon rule out singles.
        def ten_norms() -> float:
            norm = symmetric_norm(
                lambda w: features.transposed_times(features.times(w)), features.n_columns
            )
            return 10 * (norm + features.stored_squares - float(features.squares.sum()))

        return min(features.stored_squares, self.shared("size", (), ten_norms))

    def _suits_single(self, penalties: Penalties, lambda5: float, n_neighbors: int) -> bool:
        # A row has about 2k neighbours, so the graph term adds about 4kλ5 times the trace.
        trace = self._size() * (1 + 4 * n_neighbors * lambda5)
        stiffest = trace + penalties.lambda4 * len(self.labels)
        low, high = _SINGLE_RANGE
        return (
            low < penalties.ridge < high
            and penalties.lambda1 < high
            and stiffest < _SINGLE_CONDITION * penalties.ridge
        )
