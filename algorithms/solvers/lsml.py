"""LSML's alternating accelerated proximal gradient, and its search for a threshold."""

import math
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, row_blocks
from labelgap.algorithms.solvers.krylov import symmetric_norm
from labelgap.algorithms.solvers.least_squares import Design
from labelgap.algorithms.solvers.proximal import momentum_weights, soft_threshold

_N_CUTS = 51


class Moments:
    """The products of the features Z and the complete label matrix T that every step uses."""

    def __init__(self, design: Design, T: Array) -> None:
        T = T.astype(design.fast_dtype)
        self.labels: Array = T.T @ T
        self.cross = np.ascontiguousarray(
            design.features_in(design.fast_dtype).transposed_times(T).T
        )
        self.labels_norm = symmetric_norm(self.labels.__matmul__, T.shape[1])
        self.cross_norm = math.sqrt(
            symmetric_norm(lambda vectors: self.cross @ (self.cross.T @ vectors), T.shape[1])
        )


class Penalties(NamedTuple):
    recovery: float
    sparse_coefficients: float
    sparse_correlation: float
    similarity: float


def solve_lsml(
    design: Design, moments: Moments, start: Array, penalties: Penalties, tol: float, max_iter: int
) -> tuple[Array, Array, int]:
    """Return W (q×d), C and the number of steps."""
    lambda1, lambda2, lambda3, lambda4 = penalties
    curvature, labels, cross = design.curvature(design.fast_dtype), moments.labels, moments.cross
    norms = (design.squared_norm, moments.cross_norm, (1 + lambda1) * moments.labels_norm)
    bound = math.sqrt(2) * math.hypot(*norms) or 1.0
    identity = np.eye(len(labels), dtype=labels.dtype)

    # Products are linear, so those of an extrapolated point follow from the last two.
    W: Array = start.astype(design.fast_dtype)
    WG = curvature.times(W)
    last_W, last_WG = W, WG
    C = last_C = TC = last_TC = np.zeros_like(labels)
    agreement, last_energy = cross @ W.T, math.nan
    for n_iter, momentum in zip(range(1, max_iter + 1), momentum_weights(), strict=False):
        ahead = TC + momentum * (TC - last_TC)
        gradient = ahead - agreement + lambda1 * (ahead - labels) + lambda3
        C, last_C = np.maximum(C + momentum * (C - last_C) - gradient / bound, 0), C
        TC, last_TC = labels @ C, TC

        coupling = lambda4 * (np.diag(2 * C.sum(axis=1)) - C - C.T)
        step = 1 / math.hypot(bound, math.sqrt(2) * np.abs(coupling).sum(axis=1).max())
        ahead = W + momentum * (W - last_W)
        gradient = WG + momentum * (WG - last_WG) - C.T @ cross + coupling @ ahead
        W, last_W = soft_threshold(ahead - step * gradient, step * lambda2), W
        WG, last_WG = curvature.times(W), WG
        agreement = cross @ W.T

        # The authors' measure of progress counts non-zeros, so it is not the objective.
        energy = (
            float(np.vdot(W, WG) - 2 * np.vdot(C, agreement) + np.vdot(C, TC))
            + lambda1 * float(np.vdot(C - identity, TC - labels))
            + lambda2 * np.count_nonzero(W != 0)
            + lambda3 * np.count_nonzero(C != 0)
            + float(np.vdot(W, coupling @ W)) / 2
        )
        if abs(energy - last_energy) < tol * last_energy or energy <= 0:
            return W, C, n_iter
        last_energy = energy
    return W, C, max_iter


def best_jaccard_cut(Y: Array, scores: Array) -> float:
    """Return the lowest of 51 cuts, from 0 to the top score, with the best mean Jaccard index.

    A cell is predicted if it reaches the cut. Only known cells count, and an empty union scores 0.
    """
    cuts = np.linspace(0, max(scores.max(), 0), _N_CUTS)
    totals = np.zeros(_N_CUTS)
    for rows in row_blocks(len(Y), Y.shape[1] + _N_CUTS):
        positive = Y[rows] == 1
        hits = _count_reaching(cuts, scores[rows], positive)
        union = _count_reaching(cuts, scores[rows], Y[rows] == 0) + positive.sum(axis=1)[:, None]
        totals += (hits / np.maximum(union, 1)).sum(axis=0)
    return float(cuts[totals.argmax()])


def _count_reaching(cuts: Array, scores: Array, cells: Array) -> Array:
    """Count, for each row and cut, the chosen cells that score at least the cut."""
    rows, columns = np.nonzero(cells & (scores >= cuts[0]))
    highest = np.searchsorted(cuts, scores[rows, columns], side="right") - 1
    counts = np.bincount(rows * len(cuts) + highest, minlength=len(scores) * len(cuts))
    return counts.reshape(len(scores), -1)[:, ::-1].cumsum(axis=1)[:, ::-1]
