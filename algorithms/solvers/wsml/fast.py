"""The default solver: block descent, with ADMM for W and scaled projected gradient for C.

A fit first solves for W at C = I. That start depends on λ1, λ5 and the ridge alone, so a grid
computes it once for all values of the other penalties, and each point still gets the very result
of a fit on its own.
"""

from dataclasses import replace

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.proximal import momentum_weights
from labelgap.algorithms.solvers.wsml.admm import AdmmState, descend_W, initial_state
from labelgap.algorithms.solvers.wsml.problem import Point, Problem

_FORECASTS = 2
_C_STEPS_PER_CHECK = 4
_MAX_C_CHECKS = 500


def solve_fast(problem: Problem, tol: float, max_iter: int) -> tuple[Point, int]:
    """Return the first iterate whose residual is at most `tol`, and the rounds that it took."""
    p, moments = problem.penalties, problem.moments
    ridge_map = problem.shared(
        "ridge map",
        (),
        lambda: problem.curvature.solve(problem.least_curvature, moments.TX),
        moments.TX.nbytes,
    )
    start, admm = problem.shared(
        "start",
        (p.lambda1, tol, max_iter),
        lambda: _solve_at_identity(problem, ridge_map, tol, max_iter),
        3 * moments.TX.nbytes,
    )
    point, n_iter = _forecast(problem, start, ridge_map, tol), 1
    while point.residual > tol and n_iter < max_iter:
        allowed = problem.allowed_gap(point, tol)
        W, admm = descend_W(problem, point, admm, allowed / 2, n_iter)
        C = _descend_C(problem, W, point.C, max(allowed, point.gap_W / 100) / 8)
        point, n_iter = problem.examine(W, C), n_iter + 1
    return point, n_iter


def _solve_at_identity(
    problem: Problem, ridge_map: Array, tol: float, max_iter: int
) -> tuple[Point, AdmmState]:
    # Fixing the penalties on C keeps them out of a result that is shared among their values.
    fixed = problem.penalties._replace(lambda2=1.0, lambda3=0.0, lambda4=0.0, correlation=0.0)
    problem = replace(problem, penalties=fixed)
    point = problem.examine(ridge_map, np.eye(len(ridge_map)))
    admm = initial_state(problem, ridge_map)
    for round_ in range(1, max_iter + 1):
        allowed = problem.allowed_gap(point, tol) / 4
        if point.gap_W <= allowed:
            break
        W, admm = descend_W(problem, point, admm, allowed, round_)
        point = problem.examine(W, point.C)
    return point, admm


def _forecast(problem: Problem, start: Point, ridge_map: Array, tol: float) -> Point:
    """Alternate cheaply: W's non-zero entries follow C as those of a ridge regression would.

    That needs no product with the curvature, and is all that a small λ1 and λ4 require.
    """
    W, C, signs = start.W, start.C, np.sign(start.W)
    for _ in range(_FORECASTS):
        before, C = C, _descend_C(problem, W, C, problem.allowed_gap(start, tol) / 8)
        if C is before:
            break
        moved = (C - before).T.astype(W.dtype) @ ridge_map
        moved += W
        moved *= moved * signs > 0
        W = moved
    return problem.examine(W, C)


def _descend_C(problem: Problem, W: Array, C: Array, allowed: float) -> Array:
    """Minimise over C >= 0 by accelerated projected gradient, with a step size for each row."""
    p, moments = problem.penalties, problem.moments
    pull = problem.pull_on_C(W)
    bounds = (1 + p.lambda2) * moments.label_spectrum[1] * moments.label_squares
    steps = 1 / (bounds + p.correlation * (1 - np.eye(len(C))))
    ahead, momentum = C, momentum_weights()
    for _ in range(_MAX_C_CHECKS):
        if problem.gap_C(C, problem.gradient_C(C, pull)) <= allowed:
            break
        for _ in range(_C_STEPS_PER_CHECK):
            moved = np.maximum(ahead - steps * problem.gradient_C(ahead, pull), 0)
            change = moved - C
            if np.vdot((ahead - moved) / steps, change) > 0:
                momentum = momentum_weights()
            C, ahead = moved, moved + next(momentum) * change
    return C
