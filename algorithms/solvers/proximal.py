"""Pieces of proximal methods, and the optimality measures that stop them."""

from collections.abc import Iterator

import numpy as np

from labelgap.algorithms.arrays import Array


def soft_threshold(values: Array, amount: float) -> Array:
    """Move every entry towards 0 by `amount`, stopping at 0."""
    shrunk: Array = values - values.clip(-amount, amount)
    return shrunk


def shrink_singular_values(matrix: Array, amount: float) -> tuple[Array, Array]:
    """Soft-threshold the singular values. Return the new matrix and those that stay above 0."""
    if matrix.shape[0] > matrix.shape[1]:
        shrunk, values = shrink_singular_values(matrix.T, amount)
        return shrunk.T, values
    # Several times faster than an SVD. It blurs only values below 1e-8 of the largest.
    squares, basis = np.linalg.eigh(matrix @ matrix.T)
    kept = squares > amount**2
    values, basis = np.sqrt(squares[kept]), basis[:, kept]
    return (basis * (1 - amount / values)) @ (basis.T @ matrix), values - amount


def momentum_weights() -> Iterator[float]:
    """Yield Nesterov's extrapolation weights: 0, 0, 0.28, 0.43, ..."""
    previous = current = 1.0
    while True:
        yield (previous - 1) / current
        previous, current = current, (1 + (1 + 4 * current**2) ** 0.5) / 2


def l1_gap(point: Array, gradient: Array, penalty: float, curvature: Array) -> float:
    """Bound how far `smooth + penalty * |point|_1` can still fall.

    `curvature` is a lower bound on that of the smooth part, and broadcasts against `point`.
    """
    dual = curvature * point
    dual -= gradient
    dual.clip(-penalty, penalty, out=dual)
    # Summed entry by entry, this is exactly 0 wherever the dual is right, so nothing cancels.
    slack = np.vdot(np.copysign(penalty, point) - dual, point)
    dual += gradient
    return float(slack + np.vdot(dual, dual / curvature) / 2)


def nonnegative_gap(point: Array, gradient: Array, curvature: Array) -> float:
    """Bound how far a smooth function can still fall over `point >= 0`."""
    step = np.minimum(gradient / curvature, point)
    return float(np.vdot(step, gradient - curvature * step / 2))
