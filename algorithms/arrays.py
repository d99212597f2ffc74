"""Array types, and operations that treat dense and sparse matrices alike."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A NumPy array or a SciPy CSR matrix."""
TableLike: TypeAlias = Any
"""What users pass: an array, nested lists, a sparse matrix or a data frame."""

# Above this share of non-zero cells, BLAS on a dense copy beats SciPy's product of two sparse
# matrices.
_DENSE_PRODUCT_SHARE = 0.03
# Work on a large matrix is cut into blocks of about this many cells.
_BLOCK_CELLS = 4_000_000


def dense(X: Matrix) -> Array:
    """Return X as a NumPy array, with no copy if it is one."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def with_values(X: Matrix, change: Callable[[Array], Array]) -> Matrix:
    """Change the stored values. SciPy's own methods would also sort and copy the indices."""
    if not sparse.issparse(X):
        return change(X)
    return type(X)((change(X.data), X.indices, X.indptr), shape=X.shape)


def squared_row_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(with_values(X, np.square) @ np.ones(X.shape[1], X.dtype))
    return np.asarray(np.einsum("ij,ij->i", X, X))


def row_blocks(n_rows: int, cells_per_row: int) -> list[slice]:
    """Cut rows into runs whose dense work space stays small."""
    size = max(1, _BLOCK_CELLS // max(cells_per_row, 1))
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def for_products(X: Matrix) -> Matrix:
    """Return X in the form that multiplies fastest with a matrix like itself.

    A dense copy is made only when it is within a constant factor of the sparse matrix's size.
    """
    if sparse.issparse(X) and X.nnz > _DENSE_PRODUCT_SHARE * X.shape[0] * X.shape[1]:
        return dense(X)
    return X
