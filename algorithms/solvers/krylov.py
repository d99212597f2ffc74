"""Solutions and norms of symmetric matrices that are known only by their products."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from labelgap.algorithms.arrays import Array

Operator: TypeAlias = Callable[[Array], Array]

# Below this side, a full eigendecomposition costs less than Lanczos iteration.
_LANCZOS_SIDE = 64


def conjugate_gradients(
    times: Operator,
    precondition: Operator,
    right: Array,
    inner: Callable[[Array, Array], Array],
    tol: float,
    max_steps: int,
) -> Array:
    """Solve `times(x) = right` from 0, until the residual has fallen to `tol` of its start.

    `inner` may give one product per row, to solve independent systems side by side.
    """
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual)
    energy = inner(residual, direction)
    goal = tol**2 * energy
    for _ in range(max_steps):
        active = energy > goal
        if not active.any():
            break
        product = times(direction)
        step = active * energy / np.where(active, inner(direction, product), 1)
        solution += step * direction
        residual -= step * product
        preconditioned = precondition(residual)
        energy, previous = inner(residual, preconditioned), np.where(active, energy, 1)
        direction = preconditioned + active * energy / previous * direction
    return solution


def symmetric_norm(times: Operator, side: int) -> float:
    """Return the spectral norm of a symmetric matrix, given its product with columns."""
    if side < _LANCZOS_SIDE:
        return float(np.abs(np.linalg.eigvalsh(times(np.eye(side)))).max(initial=0))
    start = np.random.default_rng(0).random(side)
    if not times(start).any():
        return 0.0
    operator = LinearOperator((side, side), times, dtype=np.float64)
    return float(abs(eigsh(operator, 1, v0=start, ncv=8, tol=1e-4, return_eigenvectors=False)[0]))
