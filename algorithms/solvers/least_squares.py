"""Least squares over the known cells: the loss and the products that linear learners share.

Coefficients are rows here, as in `coef_`, and apply to the prepared features Z.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.curvature import Curvature, TallCurvature, WideCurvature, is_wide
from labelgap.algorithms.solvers.features import Features
from labelgap.algorithms.solvers.krylov import Operator, conjugate_gradients, symmetric_norm
from labelgap.algorithms.training import SharedWork

# With more features than this, a loss multiplies by Z twice rather than hold ZᵀZ.
LARGEST_GRAM_SIDE = 6000
# Sums of squares in this range leave single precision's exponent room for any product of them.
_SINGLE_RANGE = (1e-10, 1e10)
# A ridge below this share of the features' sum of squares is lost to rounding.
_SMALLEST_RIDGE = 1e-13
# Single precision has seven digits. Systems are solved in it while that leaves two of them.
_SINGLE_CONDITION = 1e5
# Scores of the unknown cells are about ten times less exact than this.
_RIDGE_TOL = 2e-4
_RIDGE_MAX_STEPS = 200


class Design(SharedWork):
    """One X, prepared once for every fit of a grid.

    Attributes
    ----------
    features : Features
        Z. With `rescale`, its rows have a mean squared length of 1.
    factor : float
        What X was multiplied by.
    fast_dtype : type
        Single precision, unless the size of the features rules it out.
    """

    def __init__(self, X: Matrix, centre: bool, rescale: bool) -> None:
        super().__init__()
        self.features, self.factor = Features(X, centre), 1.0
        if rescale and (total := self.features.squares.sum()):
            self.factor = float(np.sqrt(self.features.n_rows / total))
            self.features = self.features.scaled(self.factor)
        low, high = _SINGLE_RANGE
        self.fast_dtype: type = (
            np.float32 if low < self.features.stored_squares < high else np.float64
        )

    @property
    def system_side(self) -> int:
        """The side of the square arrays that `curvature` holds and factors."""
        return int(self.features.n_rows if is_wide(self.features) else self.features.n_columns)

    def features_in(self, dtype: type) -> Features:
        if dtype is np.float64:
            return self.features
        return self.shared("rounded", (), self.features.rounded)

    def curvature(self, dtype: type) -> Curvature:
        """ZᵀZ."""

        def build() -> Curvature:
            features = self.features_in(dtype)
            if is_wide(features):
                no_graph = sparse.csr_array((features.n_rows, features.n_rows))
                return WideCurvature(features, no_graph, 0.0)
            return TallCurvature(features.gram)

        return self.shared("curvature", dtype, build)

    @cached_property
    def squared_norm(self) -> float:
        """The largest eigenvalue of ZᵀZ."""
        features = self.features_in(self.fast_dtype)

        def times(vectors: Array) -> Array:
            return features.transposed_times(features.times(vectors.astype(self.fast_dtype)))

        return symmetric_norm(times, features.n_columns)

    def ridge_shift(self, ridge: float) -> tuple[Array, type]:
        """Return the diagonal to add to ZᵀZ, and a precision in which the sum can be factored."""
        size = self.features.stored_squares
        dtype = self.fast_dtype if size < _SINGLE_CONDITION * ridge < 1e15 else np.float64
        return np.full(self.features.n_columns, max(ridge, _SMALLEST_RIDGE * size), dtype), dtype

    def ridge_inverse(self, ridge: float) -> Operator:
        """Return the map from B to B (ZᵀZ + ridge I)⁻¹, accurate enough to precondition with."""
        if not self.features.n_columns:
            return np.copy
        shift, dtype = self.ridge_shift(ridge)
        curvature = self.curvature(dtype)
        inverse = self.shared("inverse", ridge, lambda: curvature.inverse(shift), curvature.n_bytes)
        return lambda B: inverse(B.astype(dtype, copy=False)).astype(B.dtype, copy=False)


class KnownSquares:
    """Half the squared error of ZWᵀ + b on the known cells of Y, as a function of W.

    If Z is centred, b is the best intercept for W; otherwise it is 0. The loss is quadratic, with
    gradient `times(W) - moments`.
    """

    def __init__(self, design: Design, Y: Array, dtype: type) -> None:
        self.design, self.dtype = design, dtype
        self._features = design.features_in(dtype)
        known = ~np.isnan(Y)
        self.known_share = float(known.mean())
        self._known: Array = known.astype(dtype)
        self._n_known = np.maximum(known.sum(axis=0), 1).astype(dtype)
        self.targets = self._on_known_cells(np.where(known, Y, 0).astype(dtype))
        self.moments = np.ascontiguousarray(self._features.transposed_times(self.targets).T)
        self._at_zero = float(np.square(self.targets).sum(dtype=np.float64)) / 2

    def times(self, W: Array) -> Array:
        """Return the product of W with the loss's second derivative."""
        if self.known_share == 1 and self._features.n_columns <= LARGEST_GRAM_SIDE:
            return self.design.curvature(self.dtype).times(W)
        scores = self._on_known_cells(self._features.times(W.T))
        return np.ascontiguousarray(self._features.transposed_times(scores).T)

    def value(self, W: Array, product: Array) -> float:
        """Return the loss, given `product = times(W)`."""
        return float(np.vdot(W, product)) / 2 - float(np.vdot(W, self.moments)) + self._at_zero

    def _on_known_cells(self, values: Array) -> Array:
        """Zero the unknown cells and remove what an intercept would fit, in place."""
        if self._features.centre:
            values -= np.einsum("ij,ij->j", values, self._known) / self._n_known
        values *= self._known
        return values


def known_intercepts(design: Design, Y: Array, W: Array) -> Array:
    """Return the intercepts that best fit the known cells, or zeros if Z is not centred."""
    if not design.features.centre:
        return np.zeros(len(W))
    n_known = np.maximum(np.count_nonzero(~np.isnan(Y), axis=0), 1)
    return np.asarray(np.nansum(Y - design.features.times(W.T), axis=0) / n_known)


def known_ridge(design: Design, Y: Array, ridge: float) -> Array:
    """Return each label's ridge regression on the rows where it is known."""
    shift, dtype = design.ridge_shift(ridge)
    loss = KnownSquares(design, Y, dtype)
    if not loss.moments.any():
        return loss.moments
    if loss.known_share == 1:
        return design.curvature(dtype).solve(shift, loss.moments)
    # Each label's system is close to that of all rows, scaled down by the share of known cells.
    return conjugate_gradients(
        lambda W: loss.times(W) + shift * W,
        design.ridge_inverse(ridge / loss.known_share),
        loss.moments,
        lambda A, B: np.einsum("ij,ij->i", A, B)[:, None],
        _RIDGE_TOL,
        _RIDGE_MAX_STEPS,
    )
