"""The graph of similar rows: exact for few rows, and approximate for many."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from labelgap.algorithms.arrays import Array, Matrix, squared_row_norms
from labelgap.algorithms.solvers.neighbors import (
    NeighborSearch,
    nearest_neighbors,
    neighbor_graph,
    require_room_for_lists,
)

MOST_EXACT_ROWS = 30_000
_N_DIRECTIONS = 96
_SAMPLE_ROWS = 10_000
_CELL_ROWS = 200
_PROBED_CELLS = 16
_CANDIDATES_PER_NEIGHBOR = 3


def neighbor_laplacian(X: Matrix, n_neighbors: int, random_state: int | None = 0) -> Matrix:
    """Return the Laplacian of the 0/1 graph that joins rows when either is near the other."""
    if X.shape[0] <= MOST_EXACT_ROWS:
        neighbors = nearest_neighbors(X, n_neighbors)
    else:
        neighbors = approximate_neighbors(X, n_neighbors, random_state)
    graph = neighbor_graph(neighbors, X.shape[0])
    graph = graph.maximum(graph.T)
    return (sparse.diags_array(graph.sum(axis=1)) - graph).tocsr()


def approximate_neighbors(X: Matrix, n_neighbors: int, random_state: int | None) -> Array:
    """Return near rows for each row: Faiss proposes some, and true distances pick among them."""
    n_rows, search = X.shape[0], NeighborSearch(X)
    k = min(n_neighbors, n_rows - 1)
    n_candidates = min(_CANDIDATES_PER_NEIGHBOR * k + 1, n_rows)
    require_room_for_lists(n_rows, k)
    candidates = _propose(search.rows, n_candidates, np.random.default_rng(random_state))
    # Faiss pads with -1 where the cells that it probed hold too few rows.
    if len(short := np.flatnonzero(candidates[:, -1] < 0)):
        candidates[short] = search.nearest(n_candidates, X[short])
    distances = search.squared_distances(candidates)
    distances[candidates == np.arange(n_rows)[:, None]] = np.inf
    return np.take_along_axis(candidates, np.argsort(distances, kind="stable")[:, :k], axis=1)


def _propose(rows: Matrix, n_candidates: int, rng: np.random.Generator) -> Array:
    """Search an inverted file of the rows' projections on their leading directions."""
    import faiss

    n_rows, seed = rows.shape[0], int(rng.integers(2**31))
    rows = rows.astype(np.float32)
    sample = rows[rng.permutation(n_rows)[:_SAMPLE_ROWS]]
    *_, directions = randomized_svd(sample, _N_DIRECTIONS, n_iter=2, random_state=seed)
    projected = rows @ directions.T
    # What the projection loses of a row still adds to its distance from every query. Without this
    # coordinate, the rows that lose most would seem near to all, and recall on text collapses.
    lost = np.sqrt(np.maximum(squared_row_norms(rows) - squared_row_norms(projected), 0))
    points = np.column_stack([projected, lost])

    width = points.shape[1]
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, max(n_rows // _CELL_ROWS, 1))
    index.cp.seed, index.cp.niter = seed, 5
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
    index.nprobe = _PROBED_CELLS + 2 * n_candidates // _CELL_ROWS
    index.train(points)
    index.add(points)
    points[:, -1] = 0
    return np.asarray(index.search(points, n_candidates)[1])
