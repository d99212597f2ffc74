"""A feature matrix prepared for least squares."""

from functools import cached_property

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, for_products, with_values

# Below this share of non-zero cells, a product with a dense matrix is fastest in sparse form.
_SPARSE_SHARE = 0.15
# Centring on paper loses a digit where a column's mean makes up this share of its squares.
_OFFSET_SHARE = 0.9


class Features:
    """The columns of X that can carry weight, centred if there is an intercept.

    Write Z for that matrix. Sparse X is centred only on paper, so it stays sparse. Every product
    is computed in `dtype`.

    Attributes
    ----------
    columns : array
        Where the columns of Z are in X.
    means : array
        Their means in X, or zeros without an intercept.
    squares : array
        The squared length of each column of Z.
    stored_squares : float
        The sum of squares of the numbers in memory, which is what rounding errors scale with.
    """

    def __init__(self, X: Matrix, centre: bool, dtype: type = np.float64) -> None:
        X = X if _suits_sparse_products(X) else for_products(X)
        low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
        self.columns = np.flatnonzero(low < high if centre else (low < 0) | (high > 0))
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        self.n_rows, self.n_columns = X.shape
        self.centre, self.dtype = centre, dtype
        self.means: Array = (
            np.ones(self.n_rows) @ X / self.n_rows if centre else np.zeros(self.n_columns)
        )
        if sparse.issparse(X):
            X = sparse.csr_array(X)
            stored_squares = np.ones(self.n_rows) @ with_values(X, np.square)
            self.squares = np.maximum(stored_squares - self.n_rows * self.means**2, 0)
        else:
            X = X - self.means
            self.squares = stored_squares = np.einsum("ij,ij->j", X, X)
        self.stored_squares = float(stored_squares.sum())
        self._stored = X
        self._centre_products = centre and sparse.issparse(X)

    def rounded(self) -> "Features":
        """Return a copy that computes in single precision."""
        return self._replace(dtype=np.float32, _stored=self._stored.astype(np.float32))

    def scaled(self, factor: float) -> "Features":
        """Return the features of `factor` times X."""
        return self._replace(
            _stored=self._stored * factor,
            means=self.means * factor,
            squares=self.squares * factor**2,
            stored_squares=self.stored_squares * factor**2,
        )

    def _replace(self, **changes: object) -> "Features":
        copy = object.__new__(Features)
        vars(copy).update(vars(self), **changes)
        vars(copy).pop("gram", None)
        return copy

    def times(self, weights: Array, rows: slice = slice(None)) -> Array:
        """Return Z[rows] @ weights."""
        stored = self._stored if rows == slice(None) else self._stored[rows]
        product: Array = stored @ weights
        if self._centre_products:
            product -= self.means.astype(self.dtype) @ weights
        return product

    def transposed_times(self, values: Array) -> Array:
        """Return Zᵀ @ values."""
        if self._centre_products:
            values = values - values.mean(axis=0)
        return np.asarray(self._stored.T @ values)

    @cached_property
    def gram(self) -> Array:
        """ZᵀZ."""
        stored = for_products(self._stored)
        gram = dense(stored.T @ stored)
        if self._centre_products:
            means: Array = self.means.astype(self.dtype)
            gram -= np.outer(self.n_rows * means, means)
        return gram

    def graph_gram(self, laplacian: Matrix) -> Array:
        """Return ZᵀLZ. A Laplacian ignores constants, so centring plays no part."""
        differences = laplacian.astype(self.dtype) @ for_products(self._stored)
        return dense(self._stored.T @ differences)

    def kernel(self, column_weights: Array | float = 1.0) -> Array:
        """Return Z diag(column_weights) Zᵀ."""
        scaled = for_products(self._stored) * np.sqrt(column_weights).astype(self.dtype)
        kernel = dense(scaled @ scaled.T)
        if self._centre_products:
            kernel -= kernel.mean(axis=0)
            kernel -= kernel.mean(axis=1, keepdims=True)
        return kernel


def _suits_sparse_products(X: Matrix) -> bool:
    """Say whether X is thin, and has no column whose offset would swamp its spread."""
    if not sparse.issparse(X) or X.nnz > _SPARSE_SHARE * X.shape[0] * X.shape[1]:
        return False
    ones = np.ones(X.shape[0])
    return bool(
        ((ones @ X) ** 2 <= _OFFSET_SHARE * len(ones) * (ones @ with_values(X, np.square))).all()
    )
