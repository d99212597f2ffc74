"""Features as the logistic solver needs them: centred, quick to multiply, and preconditioned.

The solver's weights have a column per label, a row per kept feature, and a last row of intercepts.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, with_values
from labelgap.algorithms.training import SharedWork

# Measured in float32 with tens of labels: below this share of non-zeros, sparse products win.
_DENSE_SHARE = 0.25
_FULL_SHARE = 0.9
# Beyond this ratio of a feature's squared length to the penalty, rounding hides small eigenvalues.
_SPECTRAL_RANGE = 1e10
_FLOAT32_RANGE = 1e10
_ROW_RUN = 32


@dataclass(frozen=True)
class Preconditioner:
    """A model of each label's Hessian: diagonal in `basis`, once the features lose their means.

    `means` has a column per label, or one for them all. Every direction comes from `solve`, so a
    coefficient that is not `allowed` stays at 0.
    """

    means: Array
    diagonal: Array
    total_curvature: Array
    basis: Array | None
    allowed: Array | None = None

    def within(self, allowed: Array | None) -> "Preconditioner":
        return self if allowed is None else replace(self, allowed=allowed)

    def centred(self, gradient: Array) -> Array:
        """Return the coefficients' gradient, if the intercept follows them to stay optimal."""
        means, last = self.means, gradient[-1:]
        centred: Array = np.dot(means, last) if means.shape[1] == 1 else means * last
        np.subtract(gradient[:-1], centred, centred)
        if self.allowed is not None:
            centred *= self.allowed
        return centred

    def solve(self, gradient: Array) -> Array:
        step = np.empty_like(gradient)
        centred = self.centred(gradient)
        if self.basis is None:
            np.divide(centred, self.diagonal, out=step[:-1])
        else:
            np.matmul(self.basis, self.basis.T @ centred / self.diagonal, out=step[:-1])
        if self.basis is not None and self.allowed is not None:
            step[:-1] *= self.allowed
        step[-1] = gradient[-1] / self.total_curvature - column_dots(self.means, step[:-1])
        return step

    def take(self, columns: Array) -> "Preconditioner":
        """Keep some labels of a model that has its own means for each."""
        means, diagonal = self.means.take(columns, axis=1), self.diagonal.take(columns, axis=1)
        return Preconditioner(means, diagonal, self.total_curvature[columns], self.basis)


class Design(SharedWork):
    """Features prepared once, for any number of label matrices and penalties.

    Constant columns are dropped and well-filled ones centred. The free intercept absorbs both, so
    the optimum is the same, and no large offset is left to swamp float32. Sparse features are
    copied to a dense array only if a quarter of their cells are filled.
    """

    def __init__(self, X: Matrix) -> None:
        super().__init__()
        self.n_rows: int = X.shape[0]
        self.n_features: int = X.shape[1]
        self._matrix: Matrix
        n_filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X != 0)
        self._is_sparse = n_filled < _DENSE_SHARE * self.n_rows * self.n_features
        with np.errstate(over="ignore", invalid="ignore"):
            centre = _centre_sparse if self._is_sparse else _centre_dense
            self._matrix, self._kept, self._shift = centre(X)
            self._means, self._squared_lengths = _column_moments(self._matrix)
        self.n_weights: int = len(self._kept) + 1
        self.rows_per_weight: float = self._matrix.size / self.n_weights
        self.largest_squared_length = float(self._squared_lengths.max(initial=0))
        self.mean_squared_row_length = float(self._squared_lengths.sum()) / self.n_rows
        if not self.largest_squared_length < 1e200:
            column = self._kept[np.argmax(self._squared_lengths)]
            raise ValueError(f"Column {column} of X is too large to compute with. Scale it down.")

    def products(self, dtype: DTypeLike) -> tuple[Matrix, Matrix]:
        """Return the features, with a last column of ones, and their transpose."""

        def convert() -> tuple[Matrix, Matrix]:
            matrix = with_values(self._matrix, lambda values: values.astype(dtype, copy=False))
            return matrix, matrix.T

        return self.shared("products", np.dtype(dtype), convert)

    def suits_float32(self, penalty: float, condition: float) -> bool:
        """Say whether the penalty is in range, and within `condition` of the longest feature."""
        in_range = 1 / _FLOAT32_RANGE < penalty < _FLOAT32_RANGE
        return in_range and self.largest_squared_length < condition * penalty

    def spectrum_cost(self, n_labels: int) -> float:
        """Estimate how many solver iterations the Gram matrix's eigenvectors would cost."""
        n, d = self.n_rows, self.n_weights
        if self._is_sparse or d > 4 * n:
            return np.inf
        return (n * d**2 + 25 * d**3) / (2 * n * d * (n_labels + 8))

    def preconditioner(
        self, penalty: float, total_curvature: Array, *, spectral: bool, share: Array | float = 1.0
    ) -> Preconditioner:
        """Model the Hessians as if a label's rows were equally curved, which needs no product.

        The features' part of the diagonal is scaled by `share`.
        """
        dtype = total_curvature.dtype
        spectrum, basis = self._spectrum(penalty) if spectral else (self._squared_lengths, None)
        diagonal = np.dot(
            spectrum.astype(dtype)[:, None], (share * total_curvature / self.n_rows)[None]
        )
        diagonal += penalty
        basis = None if basis is None else basis.astype(dtype, copy=False)
        return Preconditioner(self._means.astype(dtype)[:, None], diagonal, total_curvature, basis)

    def weighted_preconditioner(
        self,
        penalty: float,
        curvature: Array,
        total_curvature: Array,
        *,
        spectral: bool,
        share: Array | float = 1.0,
    ) -> Preconditioner:
        """Model the Hessians from each cell's own curvature."""
        _, transposed = self.products(curvature.dtype)
        means = (transposed @ curvature)[:-1] / total_curvature
        if spectral:
            even = self.preconditioner(penalty, total_curvature, spectral=True, share=share)
            return Preconditioner(means, even.diagonal, total_curvature, even.basis)
        squares = self.shared(
            "squares", curvature.dtype, lambda: with_values(transposed, np.square)
        )
        spread = np.maximum((squares @ curvature)[:-1] - total_curvature * means**2, 0)
        return Preconditioner(means, share * spread + penalty, total_curvature, None)

    def to_weights(self, by_feature: Array) -> Array:
        """Reorder an array that has a row per original feature, to match the coefficients."""
        return np.asarray(by_feature[self._kept])

    def to_model(self, weights: Array) -> tuple[Array, Array]:
        """Return the coefficients (a row per label) and intercepts for the original features."""
        coef = np.zeros((self.n_features, weights.shape[1]))
        coef[self._kept] = weights[:-1]
        return coef.T, weights[-1] - self._shift @ weights[:-1]

    def _spectrum(self, penalty: float) -> tuple[Array, Array]:
        ceiling = min(_SPECTRAL_RANGE * penalty, self.largest_squared_length)

        def decompose() -> tuple[Array, Array]:
            # Huge features are shrunk first. That overstates their penalty, which stays negligible.
            lengths = self._squared_lengths[:, None]
            shrink = np.divide(ceiling, lengths, np.ones_like(lengths), where=lengths > ceiling)
            shrink = np.sqrt(shrink)
            gram = (self._matrix.T @ self._matrix)[:-1, :-1]
            spectrum, basis = np.linalg.eigh(shrink * gram * shrink.T)
            return np.maximum(spectrum, 0), shrink * basis

        return self.shared("spectrum", ceiling, decompose, n_bytes=8 * self.n_weights**2)


def penalty_of(C: float) -> float:
    return 1 / max(float(C), 1e-300)  # The reciprocal of a subnormal number overflows.


def column_dots(left: Array, right: Array) -> Array:
    """Return each column's dot product. A single column of `left` meets all of `right`."""
    if left.shape[1] == 1:
        return np.asarray(left[:, 0] @ right)
    n_rows, n_columns = right.shape
    if n_rows < 64 * _ROW_RUN or n_columns > _ROW_RUN * 2:
        return np.asarray(np.einsum("ij,ij->j", left, right))
    # NumPy pays for each short row, so runs of rows are laid side by side.
    end, folded = n_rows - n_rows % _ROW_RUN, (-1, _ROW_RUN * n_columns)
    sums = np.einsum("ij,ij->j", left[:end].reshape(folded), right[:end].reshape(folded))
    return np.asarray(sums.reshape(_ROW_RUN, -1).sum(axis=0) + column_dots(left[end:], right[end:]))


def _column_moments(matrix: Matrix) -> tuple[Array, Array]:
    """Return each feature's mean, and its squared length about that mean."""
    if not sparse.issparse(matrix):
        return np.zeros(matrix.shape[1] - 1), column_dots(matrix, matrix)[:-1]
    ones = np.ones(matrix.shape[0])
    means = (ones @ matrix)[:-1] / len(ones)
    return means, np.maximum((ones @ with_values(matrix, np.square))[:-1] - len(ones) * means**2, 0)


def _centre_dense(X: Matrix) -> tuple[Array, Array, Array]:
    """Return the centred varying columns beside a column of ones, their indices and their means."""
    X = dense(X)
    kept = np.flatnonzero((X[0] != X).any(axis=0))
    if len(kept) < X.shape[1]:
        X = X[:, kept]
    shift = X.mean(axis=0)
    matrix = np.ones((len(X), len(kept) + 1))
    np.subtract(X, shift, out=matrix[:, :-1])
    return matrix, kept, shift


def _centre_sparse(X: Matrix) -> tuple[Matrix, Array, Array]:
    """Centre only the columns that are nearly full: no other's mean can dwarf its spread."""
    X = sparse.csr_array(X, dtype=np.float64)
    n_filled = np.bincount(X.indices, minlength=X.shape[1])
    is_full = n_filled > _FULL_SHARE * X.shape[0]
    thin, full = np.flatnonzero((n_filled > 0) & ~is_full), np.flatnonzero(is_full)
    centred, varying, shift = _centre_dense(X[:, full] if len(full) else np.empty((X.shape[0], 0)))
    uncentred = X if len(thin) == X.shape[1] else X[:, thin]
    matrix = sparse.hstack([uncentred, sparse.csr_array(centred)], format="csr")
    return matrix, np.r_[thin, full[varying]], np.r_[np.zeros(len(thin)), shift]
