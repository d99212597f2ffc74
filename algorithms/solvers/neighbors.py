"""Exact nearest neighbours with a fixed rule for ties.

All distances are screened in single precision, and those whose order its rounding could have
changed are computed again in double precision.
"""

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, row_blocks, squared_row_norms
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.neighbor_ties import in_order, smallest
from labelgap.algorithms.solvers.shortlist import Shortlist, cut_runs

# Columns of sparse X with more non-zeros than this share multiply faster as dense.
_COMMON_SHARE = 0.03
_SPARE_PLACES = 22
_CENTRE_SAMPLE = 31
_BYTES_PER_NEIGHBOR = 100
_SINGLE = np.finfo(np.float32)
# Single precision holds every half of an integer below 2**23, so sums this small are exact.
_EXACT_HALF_NORM = 2**20
# Dense pairs of rows are gathered in blocks this many times smaller, to stay in the cache.
_CACHE_FACTOR = 64


class NeighborSearch:
    """The rows of X, dense or CSR, prepared for search by Euclidean distance.

    `rows` is its copy of them, shifted and scaled to suit single precision.
    """

    def __init__(self, X: Matrix) -> None:
        self.n_rows = X.shape[0]
        self._is_sparse = sparse.issparse(X)
        # An offset that dwarfs the spread would cancel in the distances and take their digits.
        self._centre = _sample_medians(X)
        self.rows = self._centred(X)
        cells = _cells(self.rows)
        largest = max(cells.max(initial=0), -cells.min(initial=0))
        self._is_whole = largest < _EXACT_HALF_NORM and _is_whole(self.rows)
        # A power of two brings any unit into the range of single precision, and rounds nothing.
        self._unit = 1.0 if 2**-10 < largest < 2**20 else 2.0 ** (int(np.frexp(largest)[1]) - 1)
        if self._unit != 1:
            cells /= self._unit
        self._half_norms = squared_row_norms(self.rows) / 2
        self._common, self._n_terms = None, X.shape[1]
        if self._is_sparse:
            counts = np.bincount(self.rows.indices, minlength=X.shape[1])
            common = counts > _COMMON_SHARE * self.n_rows
            self._common = None if common.mean() > 0.5 else common
            self._n_terms = int(np.diff(self.rows.indptr).max())

    def nearest(self, n_neighbors: int, queries: Matrix | None = None) -> Array:
        """Return the indices of each query's nearest rows, the nearest first.

        Among equal distances the lower index comes first, whether X is dense or sparse. Without
        `queries`, each row of X is one and is left out of its own list by index, so its duplicates
        count. With too few rows, all that there are come back.
        """
        own = queries is None
        points = self._points(queries)
        k = min(n_neighbors, self.n_rows - own)
        if k == 0:
            return np.empty((points.shape[0], 0), dtype=np.intp)
        half_norms = self._half_norms if own else squared_row_norms(points) / 2
        require_room_for_lists(points.shape[0], k)
        is_exact = (
            self._is_whole
            and max(half_norms.max(), self._half_norms.max()) < _EXACT_HALF_NORM
            and (own or _is_whole(points))
        )
        if is_exact:
            shortlist = Shortlist(k, k, np.zeros(len(half_norms)), 0.0)
            self._screen(shortlist, points, half_norms)
            return shortlist.indices
        return self._screen_and_check(points, half_norms, k)

    def squared_distances(self, neighbors: Array, queries: Matrix | None = None) -> Array:
        """Return the squared distance from each query to the rows listed for it.

        They are in a unit of this search's own, and exactly 0 between equal rows.
        """
        n_queries, k = neighbors.shape
        pairs = np.arange(n_queries).repeat(k), neighbors.ravel()
        return self._pair_distances(self._points(queries), *pairs).reshape(n_queries, k)

    def query_blocks(self, n_queries: int, cells_per_query: int) -> list[slice]:
        """Cut queries into runs whose copies, and the caller's cells for them, stay small."""
        return row_blocks(n_queries, self._n_terms + cells_per_query)

    def _centred(self, X: Matrix) -> Matrix:
        if not self._is_sparse:
            return dense(X) - self._centre
        X = sparse.csr_array(X, dtype=np.float64)
        if not self._centre.any():
            return X.copy()
        return X - sparse.csr_array(self._centre[None])[np.zeros(X.shape[0], dtype=int)]

    def _points(self, queries: Matrix | None) -> Matrix:
        if queries is None:
            return self.rows
        points = self._centred(queries)
        return points if self._unit == 1 else points / self._unit

    def _screen(self, shortlist: Shortlist, points: Matrix, half_norms: Array) -> None:
        runs = list(cut_runs(self.rows, self._half_norms, self._common, np.float32))
        own = points is self.rows
        query_runs = runs if own else cut_runs(points, half_norms, self._common, np.float32)
        for index, queries in enumerate(query_runs):
            for run in runs[: index + 1] if own else runs:
                tile = queries.distances(run)
                shortlist.offer(tile, queries.rows, run.rows)
                if own and run is not queries:
                    shortlist.offer(tile.T, run.rows, queries.rows)

    def _screen_and_check(self, points: Matrix, half_norms: Array, k: int) -> Array:
        # The error of a distance D is within (terms + 8) eps / 2 of the two half norms, and
        # the other row's is at most twice the query's plus 2 D. Two distances can both err.
        error = (self._n_terms + 8) * float(_SINGLE.eps)
        floors, rate = error * (3 * half_norms + float(_SINGLE.tiny / _SINGLE.eps)), 2 * error
        n_others = self.n_rows - (points is self.rows)
        size = min(k + k // 2 + _SPARE_PLACES, n_others)
        shortlist = Shortlist(k, size, floors, rate)
        with np.errstate(over="ignore", invalid="ignore"):
            self._screen(shortlist, points, half_norms)
            distances, indices = shortlist.distances, shortlist.indices
            in_reach = distances <= shortlist.reach()[:, None]
            in_doubt = np.diff(distances) < floors[:, None] + rate * distances[:, 1:]
        overflows = half_norms > float(_SINGLE.max) / 8
        is_settled = ~(in_reach[:, -1] & (size < n_others)) & ~overflows

        in_doubt = np.pad(in_doubt, ((0, 0), (0, 1))) | np.pad(in_doubt, ((0, 0), (1, 0)))
        queries, places = np.nonzero(in_doubt & in_reach & is_settled[:, None])
        checked = self._pair_distances(points, queries, indices[queries, places])
        distances[queries, places] = checked / 2
        neighbors = np.empty((len(indices), k), dtype=np.intp)
        ordered = in_order(distances[is_settled], indices[is_settled], half_norms[is_settled])
        neighbors[is_settled] = ordered[:, :k]
        if not is_settled.all():
            rest = np.flatnonzero(~is_settled)
            neighbors[rest] = self._search_in_double(points, half_norms, rest, k)
        return neighbors

    def _search_in_double(self, points: Matrix, half_norms: Array, which: Array, k: int) -> Array:
        """Serve the queries that have more rows in doubt than a shortlist holds."""
        runs = list(cut_runs(self.rows, self._half_norms, self._common, np.float64))
        found = []
        for block in row_blocks(len(which), self.n_rows):
            chosen = which[block]
            for queries in cut_runs(points[chosen], half_norms[chosen], self._common, np.float64):
                distances = np.hstack([queries.distances(run) for run in runs])
                rows = chosen[queries.rows]
                if points is self.rows:
                    distances[np.arange(len(rows)), rows] = np.inf
                indices = smallest(distances, k, half_norms[rows])
                distances = np.take_along_axis(distances, indices, axis=1)
                found.append(in_order(distances, indices, half_norms[rows]))
        return np.vstack(found)

    def _pair_distances(self, points: Matrix, queries: Array, rows: Array) -> Array:
        distances = np.empty(len(rows))
        cells_per_pair = self._n_terms * (2 if self._is_sparse else _CACHE_FACTOR)
        for block in row_blocks(len(rows), cells_per_pair):
            distances[block] = squared_row_norms(points[queries[block]] - self.rows[rows[block]])
        return distances


def nearest_neighbors(X: Matrix, n_neighbors: int) -> Array:
    """Return the indices of each row's nearest other rows, in index order."""
    return np.sort(NeighborSearch(X).nearest(n_neighbors), axis=1)


def neighbor_graph(neighbors: Array, n_columns: int, weights: Array | None = None) -> Matrix:
    """Return the sparse matrix with 1, or its weight, in the column of each listed neighbour."""
    n_rows, k = neighbors.shape
    cells = np.ones(neighbors.size) if weights is None else weights.flatten()
    starts = np.arange(n_rows + 1) * k
    return sparse.csr_array((cells, neighbors.flatten(), starts), (n_rows, n_columns))


def require_room_for_lists(n_queries: int, k: int) -> None:
    require_memory(
        _BYTES_PER_NEIGHBOR * k * n_queries,
        f"Listing {k:,} neighbours for each of {n_queries:,} rows",
        "Lower n_neighbors.",
    )


def _cells(X: Matrix) -> Array:
    return np.asarray(X.data if sparse.issparse(X) else X)


def _is_whole(X: Matrix) -> bool:
    cells = _cells(X)
    return all((part == np.rint(part)).all() for part in (cells[:8], cells))


def _sample_medians(X: Matrix) -> Array:
    """Return a middle value of each column. Unlike means, these keep zeros and whole numbers."""
    sample = X[np.linspace(0, X.shape[0] - 1, _CENTRE_SAMPLE).astype(int)]
    if not sparse.issparse(X):
        return np.asarray(np.sort(sample, axis=0)[_CENTRE_SAMPLE // 2], np.float64)
    medians = np.zeros(X.shape[1])
    if len(columns := np.flatnonzero(np.bincount(sample.indices) > _CENTRE_SAMPLE // 2)):
        medians[columns] = _sample_medians(dense(sample[:, columns]))
    return medians
