"""LLSF's label dissimilarities and its accelerated proximal gradient."""

import math

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.krylov import symmetric_norm
from labelgap.algorithms.solvers.least_squares import KnownSquares
from labelgap.algorithms.solvers.proximal import momentum_weights, soft_threshold


def label_distances(Y: Array) -> Array:
    """Return one minus the cosine of each two labels, over the rows where both are known."""
    known = ~np.isnan(Y)
    # The offset makes a label without positives a constant column, as in the authors' code.
    values = np.where(known, Y + np.finfo(float).eps, 0)
    lengths = np.sqrt(np.square(values).T @ known.astype(float))
    lengths = lengths * lengths.T
    distances: Array = 1 - values.T @ values / np.where(lengths > 0, lengths, 1)
    np.fill_diagonal(distances, 0)
    return distances


def solve_llsf(
    loss: KnownSquares, start: Array, coupling: Array, beta: float, tol: float, max_iter: int
) -> tuple[Array, int, bool]:
    """Descend `loss + tr(Wᵀ coupling W)/2 + beta * |W|_1`.

    Return W, the number of steps, and whether it ran off in a direction of negative curvature.
    """
    norms = (loss.design.squared_norm, symmetric_norm(coupling.__matmul__, len(coupling)))
    step = 1 / (math.sqrt(2) * math.hypot(*norms) or 1.0)
    coupling = coupling.astype(loss.dtype)

    # A gradient step is affine in W, so that of an extrapolated point follows from the last two.
    W: Array = start.astype(loss.dtype)
    moved = last_moved = W - step * (loss.times(W) + coupling @ W - loss.moments)
    last_energy = math.nan
    for n_iter, momentum in zip(range(1, max_iter + 1), momentum_weights(), strict=False):
        W = soft_threshold(moved + momentum * (moved - last_moved), step * beta)
        product = loss.times(W)
        product += coupling @ W
        # The authors' measure of progress counts non-zeros, so it is not the objective.
        energy = 2 * loss.value(W, product) + beta * int(np.count_nonzero(W != 0))
        if energy <= 0 or abs(energy - last_energy) < tol:
            return W, n_iter, energy < 0 and float(np.vdot(W, product)) < 0
        product -= loss.moments
        moved, last_moved, last_energy = W - step * product, moved, energy
    return W, max_iter, False
