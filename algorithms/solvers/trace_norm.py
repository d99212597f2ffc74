"""Least squares with a trace-norm penalty, by accelerated proximal gradient."""

import math

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.krylov import symmetric_norm
from labelgap.algorithms.solvers.least_squares import KnownSquares
from labelgap.algorithms.solvers.proximal import momentum_weights, shrink_singular_values


def noise_penalty(loss: KnownSquares) -> float:
    """Return roughly the penalty that would give W = 0 if the labels were unrelated to Z."""
    features, targets = loss.design.features, loss.targets
    squared = symmetric_norm(lambda vectors: targets.T @ (targets @ vectors), targets.shape[1])
    return math.sqrt(squared * features.squares.sum() / features.n_rows)


def solve_trace_norm(
    loss: KnownSquares, penalty: float, tol: float, max_iter: int
) -> tuple[Array, Array, int, bool]:
    """Minimise `loss + penalty * (sum of W's singular values)`.

    Return W, its singular values, the number of steps, and whether it converged.
    """
    W = last_W = product = last_product = np.zeros_like(loss.moments)
    largest_bound = loss.design.features.squares.sum()
    bound, last_objective = min(1.0, largest_bound) or 1.0, math.nan
    for n_iter, momentum in zip(range(1, max_iter + 1), momentum_weights(), strict=False):
        # Products are linear, so that of an extrapolated point follows from the last two.
        ahead = W + momentum * (W - last_W)
        ahead_product = product + momentum * (product - last_product)
        last_W, last_product, gradient = W, product, ahead_product - loss.moments
        while True:
            W, values = shrink_singular_values(ahead - gradient / bound, penalty / bound)
            product, move = loss.times(W), W - ahead
            fits = np.vdot(move, product - ahead_product) <= bound * np.vdot(move, move)
            if fits or bound >= largest_bound:
                break
            bound *= 2
        objective = loss.value(W, product) + penalty * values.sum()
        if abs(objective - last_objective) <= tol * abs(objective):
            return W, values, n_iter, True
        last_objective = objective
    return W, values, max_iter, False
