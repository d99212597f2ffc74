"""ML-MG's graphs over rows and over labels, and the quadratic programme on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, row_blocks
from labelgap.algorithms.hierarchy import Hierarchy
from labelgap.algorithms.solvers.neighbors import neighbor_graph
from labelgap.algorithms.solvers.proximal import momentum_weights
from labelgap.algorithms.solvers.ranked_neighbors import RankedNeighbors

_BANDWIDTH_NEIGHBOR = 7
# The weight of a broken hierarchy edge, relative to the objective's curvature.
_EDGE_PENALTY = 0.25


class Solution(NamedTuple):
    Z: Array
    residual: float
    n_iter: int


def row_weights(ranked: RankedNeighbors, n_neighbors: int, queries: Matrix | None = None) -> Matrix:
    """Return exp(−δ²/σ²) from each query, or training row, to its nearest training rows.

    δ is the squared distance, and σ is that to the query's seventh neighbour.
    """
    neighbors = ranked.nearest(n_neighbors, queries)
    distances = ranked.search.squared_distances(neighbors, queries)
    bandwidths = distances[:, :_BANDWIDTH_NEIGHBOR].max(axis=1, keepdims=True, initial=0)
    # Seven duplicates make σ zero. In the limit they weigh 1, and all other rows 0.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = np.where(distances == bandwidths, bandwidths > 0, distances / bandwidths)
        return neighbor_graph(neighbors, ranked.search.n_rows, np.exp(-(ratios**2)))


def label_weights(positive: Array, n_neighbors: int) -> Matrix:
    """Return the share of each label's rows that have each of its commonest companions.

    Those that tie with the last one are kept too, so that the order of the labels plays no part.
    """
    ones = sparse.csc_array(positive).astype(np.float64)
    n_labels = ones.shape[1]
    last = min(n_neighbors, n_labels)
    parts = []
    for block in row_blocks(n_labels, n_labels):
        together = dense(ones[:, block].T @ ones)
        shares = together / np.maximum(together[:, block].diagonal(), 1)[:, None]
        np.fill_diagonal(shares[:, block], 0)
        shares[shares < np.partition(shares, -last, axis=1)[:, [-last]]] = 0
        parts.append(sparse.csr_array(shares))
    return sparse.vstack(parts)


def normalised_laplacian(weights: Matrix) -> tuple[Matrix, Array]:
    """Return I − D^-½ A D^-½ for A = (weights + weightsᵀ) / 2, and the diagonal of D^½.

    A node without edges has a row of zeros, and 1 on that diagonal.
    """
    laplacian, roots = sparse.csgraph.laplacian(
        (weights + weights.T) / 2, normed=True, return_diag=True
    )
    return sparse.csr_array(laplacian), roots


def minimise(
    gradient: Callable[[Array], Array],
    curvature: float,
    start: Array,
    hierarchy: Hierarchy,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimise a smooth convex function over 0 ≤ Z ≤ 1 and parent ≥ child.

    Accelerated projected gradient steps work on the augmented Lagrangian of the hierarchy, whose
    multipliers move whenever they are further from optimal than Z is. The residual is the larger
    of those two errors, in units of Z. `curvature` bounds the Hessian. Z is always feasible.
    """
    incidence = hierarchy.incidence(start.shape[1])
    penalty = _EDGE_PENALTY * curvature
    # Twice a label's number of edges bounds their curvature, so each label has a step of its own.
    stiffness = curvature + 2 * penalty * abs(incidence).sum(axis=1)
    multipliers = forces = np.zeros((len(start), len(hierarchy.edges)))
    Z = point = start
    momentum, residual, edge_error, n_iter = momentum_weights(), np.inf, 0.0, 0
    while residual > tol and n_iter < max_iter:
        n_iter += 1
        slope = gradient(point)
        if hierarchy.edges:
            forces = np.maximum(multipliers - penalty * (point @ incidence), 0)
            slope -= forces @ incidence.T
            edge_error = np.abs(forces - multipliers).max() / penalty
        slope /= stiffness
        previous, Z = Z, np.clip(point - slope, 0, 1)
        step, change = Z - point, Z - previous
        step_error = (np.abs(step).max(axis=0) * stiffness).max() / curvature
        residual = max(step_error, edge_error)
        if step_error < edge_error:
            multipliers, momentum = forces, momentum_weights()
        elif np.vdot(step, change) < 0:
            momentum = momentum_weights()
        point = Z + next(momentum) * change
    return Solution(hierarchy.raise_parents(Z), float(residual), n_iter)
