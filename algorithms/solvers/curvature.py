"""The matrix A = Zᵀ(I + weight * L)Z of least squares with a graph penalty on the scores.

Coefficients are rows here, as in `coef_`: every operator maps a q×d array to another.
"""

from functools import partial
from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.features import Features
from labelgap.algorithms.solvers.krylov import Operator, conjugate_gradients
from labelgap.algorithms.solvers.logistic_design import column_dots

LARGEST_DIRECT_SIDE = 4000
# Labels are solved in batches whose arrays stay in the cache.
_BATCH_LABELS = 32
_SOLVE_TOL = 3e-4
_STEP_TOL = 2e-2
_MAX_STEPS = 300


class Curvature(Protocol):
    n_bytes: int
    """The size of one inverse."""

    def times(self, W: Array) -> Array:
        """Return W A."""

    def solve(self, shift: Array, B: Array) -> Array:
        """Return B (A + diag(shift))⁻¹."""

    def inverse(self, shift: Array) -> Operator:
        """Return the map of `solve` for many calls, by a caller that corrects its errors."""


class TallCurvature:
    """A, held as a d×d array."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix
        self.n_bytes = matrix.nbytes

    def times(self, W: Array) -> Array:
        product: Array = W @ self._matrix
        return product

    def solve(self, shift: Array, B: Array) -> Array:
        factor = self._factor(shift)
        return np.ascontiguousarray(linalg.cho_solve((factor, True), B.T, check_finite=False).T)

    def inverse(self, shift: Array) -> Operator:
        # One product with the inverse is much faster than two triangular solves. The callers
        # iterate on exact residuals, so its larger rounding error does no harm.
        factor = self._factor(shift)
        (invert,) = linalg.get_lapack_funcs(["potri"], [factor])
        lower, _ = invert(factor, lower=True, overwrite_c=True)
        inverse = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        return lambda B: B @ inverse

    def _factor(self, shift: Array) -> Array:
        shifted = self._matrix.copy().T
        shifted[np.diag_indices_from(shifted)] += shift
        return np.asarray(
            linalg.cholesky(shifted, lower=True, overwrite_a=True, check_finite=False)
        )


class WideCurvature:
    """A, never formed: for many more features than rows, systems are solved in n×n."""

    def __init__(self, features: Features, laplacian: Matrix, weight: float) -> None:
        self._features = features
        self._metric = _metric(features, laplacian, weight)
        self.n_bytes = features.n_rows**2 * self._metric.dtype.itemsize

    def times(self, W: Array) -> Array:
        return self._through_rows(W, self._metric)

    def solve(self, shift: Array, B: Array) -> Array:
        return self.inverse(shift)(B)

    def inverse(self, shift: Array) -> Operator:
        # Woodbury's identity, in a form that needs no inverse of the metric.
        system = self._metric @ self._features.kernel(1 / shift)
        system[np.diag_indices_from(system)] += 1
        core = linalg.lu_solve(
            linalg.lu_factor(system, overwrite_a=True, check_finite=False), self._metric.toarray()
        )
        return lambda B: (B - self._through_rows(B / shift, core)) / shift

    def _through_rows(self, W: Array, middle: Matrix) -> Array:
        scores = self._features.times(W.T)
        return np.ascontiguousarray(self._features.transposed_times(middle @ scores).T)


class IterativeCurvature:
    """A, never formed and never factored: systems are solved by conjugate gradients."""

    n_bytes = 0

    def __init__(self, features: Features, laplacian: Matrix, weight: float) -> None:
        self._features = features
        self._metric = _metric(features, laplacian, weight)
        self._diagonal = (features.squares * self._metric.diagonal().mean()).astype(features.dtype)

    def times(self, W: Array) -> Array:
        return _in_batches(self._times_columns, W)

    def solve(self, shift: Array, B: Array, tol: float = _SOLVE_TOL) -> Array:
        shift = shift[:, None]
        diagonal = self._diagonal[:, None] + shift

        def shifted_times(columns: Array) -> Array:
            product = self._times_columns(columns)
            product += shift * columns
            return product

        def solve_batch(right: Array) -> Array:
            return conjugate_gradients(
                shifted_times, lambda rest: rest / diagonal, right, column_dots, tol, _MAX_STEPS
            )

        return _in_batches(solve_batch, B)

    def inverse(self, shift: Array) -> Operator:
        return partial(self.solve, shift, tol=_STEP_TOL)

    def _times_columns(self, columns: Array) -> Array:
        return self._features.transposed_times(self._metric @ self._features.times(columns))


def _metric(features: Features, laplacian: Matrix, weight: float) -> Matrix:
    metric = sparse.eye_array(features.n_rows, format="csr") + weight * laplacian
    return metric.astype(features.dtype)


def _in_batches(on_columns: Operator, rows: Array) -> Array:
    batches = np.array_split(rows, -(-len(rows) // _BATCH_LABELS))
    result = np.empty_like(rows)
    return np.concatenate([on_columns(batch.T.copy()).T for batch in batches], out=result)


def is_wide(features: Features) -> bool:
    """Say whether n×n systems repay the two further products that each of their steps takes."""
    return bool(features.n_columns > 1.5 * features.n_rows)
