"""Pieces of proximal methods, and the optimality measures that stop them."""

from collections.abc import Iterator

import numpy as np

from labelgap.algorithms.arrays import Array


def soft_threshold(values: Array, amount: float) -> Array:
    """Move every entry towards 0 by `amount`, stopping at 0."""
    shrunk: Array = values - values.clip(-amount, amount)
    return shrunk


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
