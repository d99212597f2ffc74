"""The matrix A = Zᵀ(I + weight * L)Z of least squares with a graph penalty on the scores.

Coefficients are rows here, as in `coef_`: every operator maps a q×d array to another.
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np
from scipy import linalg, sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.features import Features

Operator: TypeAlias = Callable[[Array], Array]


class Curvature(Protocol):
    n_bytes: int
    """The size of one inverse."""

    def times(self, W: Array) -> Array:
        """Return W A."""

    def solve(self, shift: Array, B: Array) -> Array:
        """Return B (A + diag(shift))⁻¹."""

    def inverse(self, shift: Array) -> Operator:
        """Return the same map as `solve`, prepared for many calls."""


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
        metric = sparse.eye_array(features.n_rows, format="csr") + weight * laplacian
        self._metric = metric.astype(features.dtype)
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


def is_wide(features: Features) -> bool:
    """Say whether n×n systems repay the two further products that each of their steps takes."""
    return bool(features.n_columns > 1.5 * features.n_rows)
