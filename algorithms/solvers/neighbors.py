"""Exact nearest neighbours with a fixed rule for ties."""

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import (
    Array,
    Matrix,
    dense,
    for_products,
    row_blocks,
    squared_row_norms,
)

# Squared distances this close, relative to their terms, differ by rounding alone.
_TIE_WIDTH = 1e-12


def nearest_neighbors(X: Matrix, n_neighbors: int) -> Array:
    """Return the indices of each row's nearest other rows by Euclidean distance, in index order.

    A row is left out of its own list by index, so its duplicates count. Among equal distances the
    lower index wins, whether X is dense or sparse. With too few rows, all the others are returned.
    """
    n_rows = X.shape[0]
    k = min(n_neighbors, n_rows - 1)
    neighbors = np.empty((n_rows, k), dtype=np.intp)
    if k == 0:
        return neighbors
    X = for_products(X)
    if sparse.issparse(X):
        columns = X.T.tocsr()
    else:
        # An offset that dwarfs the spread would cancel in the distances and take their digits.
        X = X - X.mean(axis=0)
        columns = X.T
    half_norms = squared_row_norms(X) / 2
    for block in row_blocks(n_rows, n_rows):
        # Half the squared distance, less a term that is the same along each row.
        distances = dense(X[block] @ columns)
        np.subtract(half_norms, distances, out=distances)
        np.fill_diagonal(distances[:, block], np.inf)
        neighbors[block] = _smallest(distances, k, half_norms[block])
    return neighbors


def neighbor_laplacian(X: Matrix, n_neighbors: int) -> Matrix:
    """Return the Laplacian of the 0/1 graph that joins rows when either is near the other."""
    neighbors = nearest_neighbors(X, n_neighbors)
    n_rows, k = neighbors.shape
    graph = sparse.csr_array(
        (np.ones(neighbors.size), neighbors.ravel(), np.arange(n_rows + 1) * k), (n_rows, n_rows)
    )
    graph = graph.maximum(graph.T)
    return (sparse.diags_array(graph.sum(axis=1)) - graph).tocsr()


def _smallest(distances: Array, k: int, offsets: Array) -> Array:
    """Return the columns of each row's k smallest entries; lower columns win near-ties."""
    kth = np.partition(distances, k - 1, axis=1)[:, k - 1]
    width = _TIE_WIDTH * (np.abs(kth) + offsets)
    rows, columns = np.nonzero(distances <= (kth + width)[:, None])
    tied = distances[rows, columns] >= (kth - width)[rows]
    by_preference = np.argsort(2 * rows + tied, kind="stable")
    starts = np.searchsorted(rows, np.arange(len(distances)))
    return np.sort(columns[by_preference[starts[:, None] + np.arange(k)]], axis=1)
