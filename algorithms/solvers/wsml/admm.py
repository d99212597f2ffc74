"""WSML's step in W: a lasso, solved by ADMM around one cached matrix inverse."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.wsml.problem import Point, Problem

_OVER_RELAXATION = 1.7
_MAX_STEPS = 25
_STEPS_TO_REBALANCE = 8
_LEVELS = (-10, 5)


class AdmmState(NamedTuple):
    """What ADMM carries from one call to the next."""

    dual: Array
    """A subgradient of λ1 |W|."""
    level: int
    """Sets ADMM's own penalty. It moves in coarse steps, because each needs a new inverse."""


def initial_state(problem: Problem, W: Array) -> AdmmState:
    lambda1 = problem.penalties.lambda1
    return AdmmState((_admm_penalty(problem, 0) * W).clip(-lambda1, lambda1), 0)


def descend_W(
    problem: Problem, point: Point, state: AdmmState, allowed: float, round_: int
) -> tuple[Array, AdmmState]:
    """Move W towards its optimum at the point's C, aiming at a gap of `allowed`.

    The steps solve for corrections to the point's exact gradient, so rounding in the inverse
    slows them at most and never shifts the answer.
    """
    p, (dual, level) = problem.penalties, state
    sigma, coupling = _admm_penalty(problem, level), problem.coupling(point.C)
    # A small penalty under a strong coupling would be damped to a standstill.
    while level < 0 and sigma.min() + p.ridge < coupling.diagonal().max():
        level += 1
        sigma = _admm_penalty(problem, level)
    inverse = problem.shared(
        "inverse",
        level,
        lambda: problem.curvature.inverse(sigma + p.ridge),
        problem.curvature.n_bytes,
    )
    damping = _damping(coupling, float(sigma.min()) + p.ridge)
    # As C moves on anyway, a gain beyond a thousandfold would be wasted.
    target = max(allowed, point.gap_W / 1000)
    W = point.W
    for step in range(1, _MAX_STEPS + 1):
        travelled = W - point.W
        move = inverse(sigma * travelled - point.gradient_W - dual)
        if damping is not None:
            move = damping.astype(W.dtype) @ move
        unshrunk = sigma * (W + _OVER_RELAXATION * (move - travelled)) + dual
        dual_before, dual = dual, unshrunk.clip(-p.lambda1, p.lambda1)
        W_before, W = W, (unshrunk - dual) / sigma

        dual_change, W_change = dual - dual_before, sigma * (W - W_before)
        dual_motion = np.vdot(dual_change, dual_change / problem.least_curvature)
        W_motion = np.vdot(W_change, W_change / problem.least_curvature)
        # Small motion may also mean slow progress, so later rounds trust it less.
        if step >= round_ and dual_motion + W_motion <= 4 * target:
            break
    if step >= _STEPS_TO_REBALANCE:
        # Residual balancing: a larger penalty speeds up the dual, a smaller one W.
        level += int(dual_motion > 10 * W_motion) - int(W_motion > 10 * dual_motion)
    return W, AdmmState(dual, int(np.clip(level, *_LEVELS)))


def _admm_penalty(problem: Problem, level: int) -> Array:
    """One value a feature, in step with its curvature, so that features' units do not matter."""
    return np.asarray(2 * 4.0**level * (problem.moments.feature_squares + problem.penalties.ridge))


def _damping(coupling: Array, softest: float) -> Array | None:
    """Return the factor that makes a step safe although the inverse leaves out the λ4 term.

    A weak coupling needs none.
    """
    if coupling.diagonal().max() <= 0.05 * softest:
        return None
    return np.asarray(linalg.inv(np.eye(len(coupling)) + coupling / softest, check_finite=False))
