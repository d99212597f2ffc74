"""The quadratic part of the neighbour search: all distances, tile by tile, keeping the least.

Distances here are half the squared Euclidean ones: |x|²/2 + |y|²/2 − x·y.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix, dense, with_values

# Large enough for BLAS to run at full speed, and small enough to stay in the cache.
_TILE_SIDE = 1200
# Past this share of a tile, ranking all of its cells is faster than picking out the close ones.
_CROWDED_SHARE = 0.1
# With this many groups a neighbour, few groups hold two of the nearest rows.
_GROUPS_PER_NEIGHBOR = 6
_LEAST_GROUPS = 64
_INDEX_BITS = 32
_EMPTY = np.int64(np.float32(np.inf).view(np.int32)) << _INDEX_BITS


class Run:
    """Consecutive rows, ready for products. `common` marks the columns to multiply as dense."""

    def __init__(self, rows: slice, X: Matrix, half_norms: Array, common: Array | None) -> None:
        self.rows = rows
        self._half_norms = half_norms
        self._common = dense(X if common is None else X[:, common])
        self._rare = None if common is None else X[:, ~common]

    @cached_property
    def _rare_columns(self) -> Matrix:
        return None if self._rare is None else self._rare.T.tocsr()

    def distances(self, other: "Run") -> Array:
        """Return the tile of distances from these rows to the other's; inf to a row itself."""
        tile: Array = self._common @ other._common.T
        if self._rare is not None:
            tile += (self._rare @ other._rare_columns).toarray()
        np.subtract(other._half_norms, tile, out=tile)
        tile += self._half_norms[:, None]
        if other is self:
            np.fill_diagonal(tile, np.inf)
        return tile


def cut_runs(X: Matrix, half_norms: Array, common: Array | None, dtype: type) -> Iterator[Run]:
    """Cut X into runs of about equal length that compute in `dtype`."""
    n_rows = X.shape[0]
    n_runs = -(-n_rows // _TILE_SIDE)
    for index in range(n_runs):
        rows = slice(index * n_rows // n_runs, (index + 1) * n_rows // n_runs)
        part = X if n_runs == 1 else X[rows]
        yield Run(
            rows,
            with_values(part, lambda cells: cells.astype(dtype, copy=False)),
            half_norms[rows].astype(dtype),
            common,
        )


class Shortlist:
    """For each query, the nearest rows offered so far, in order of distance and then of index.

    It keeps up to `size` rows, and all that rounding could put among the first `k`: two distances
    near D are in doubt if they differ by no more than `floors + rate * D`.
    """

    def __init__(self, k: int, size: int, floors: Array, rate: float) -> None:
        self._k, self._floors, self._rate = k, floors, rate
        # Non-negative floats sort as their bits do, so one integer holds a distance and its index.
        self._keys = np.full((len(floors), size), _EMPTY)

    @property
    def distances(self) -> Array:
        return _distances(self._keys)

    @property
    def indices(self) -> Array:
        return np.asarray(self._keys & (2**_INDEX_BITS - 1))

    def reach(self, queries: slice = slice(None)) -> Array:
        """Return the distance beyond which a row is surely not among a query's nearest k."""
        return self._beyond_doubt(_distances(self._keys[queries, self._k - 1]), queries)

    def offer(self, tile: Array, queries: slice, rows: slice) -> None:
        """Take in single-precision distances. Each query must be offered rows in index order."""
        kept = self._keys[queries]
        size = kept.shape[1]
        bounds = np.minimum(self.reach(queries), _distances(kept[:, -1])).astype(np.float32)
        if np.isinf(bounds).any():
            bounds = np.fmin(bounds, self._first_bounds(tile, queries))
        close = tile < bounds[:, None]
        if np.count_nonzero(close) > _CROWDED_SHARE * tile.size:
            offered = _least_keys(tile, rows.start, size)
        else:
            offered = _close_keys(tile, close, rows.start, size)
        kept[:] = np.sort(np.hstack([kept, offered]), axis=1)[:, :size]

    def _first_bounds(self, tile: Array, queries: slice) -> Array:
        """Bound the reach without ranking a tile: k of its groups' minima are k of its cells."""
        n_groups = max(_GROUPS_PER_NEIGHBOR * self._k, _LEAST_GROUPS)
        depth = tile.shape[1] // n_groups
        if depth < 2:
            return np.array(np.inf, np.float32)
        minima = tile[:, : depth * n_groups].reshape(len(tile), depth, n_groups).min(axis=1)
        kth = np.maximum(np.partition(minima, self._k - 1)[:, self._k - 1], 0)
        return np.nextafter(self._beyond_doubt(kth, queries).astype(np.float32), np.inf)

    def _beyond_doubt(self, distances: Array, queries: slice) -> Array:
        return np.asarray(distances * (1 + self._rate) + self._floors[queries])


def _least_keys(tile: Array, first_index: int, size: int) -> Array:
    keys = _keys(tile, first_index + np.arange(tile.shape[1]))
    if keys.shape[1] > size:
        keys.partition(size - 1, axis=1)
    return keys[:, :size]


def _close_keys(tile: Array, close: Array, first_index: int, size: int) -> Array:
    """Return the keys of each row's close cells, or its `size` least, padded to one length."""
    if close.flags.c_contiguous:
        queries, columns = np.divmod(np.flatnonzero(close), close.shape[1])
    else:
        # Reading a transposed tile in memory order and regrouping the few hits avoids a copy.
        columns, queries = np.divmod(np.flatnonzero(close.T), len(close))
        by_query = np.argsort(queries.astype(np.int16), kind="stable")
        queries, columns = queries[by_query], columns[by_query]
    counts = np.bincount(queries, minlength=len(tile))
    places = np.arange(len(queries)) - (counts.cumsum() - counts)[queries]
    keys = np.full((len(tile), min(counts.max(), size)), _EMPTY)
    # One row with many ties must not widen all the others.
    if len(crowded := np.flatnonzero(counts > size)):
        keys[crowded] = _least_keys(tile[crowded], first_index, size)
        roomy = counts[queries] <= size
        queries, places, columns = queries[roomy], places[roomy], columns[roomy]
    keys[queries, places] = _keys(tile[queries, columns], columns + first_index)
    return keys


def _keys(distances: Array, indices: Array) -> Array:
    keys: Array = np.maximum(distances.view(np.int32), 0).astype(np.int64, order="C")
    keys <<= _INDEX_BITS
    keys |= indices
    return keys


def _distances(keys: Array) -> Array:
    return (keys >> _INDEX_BITS).astype(np.int32).view(np.float32).astype(np.float64)
