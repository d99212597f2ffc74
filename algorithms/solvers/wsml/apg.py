"""The paper's solver: alternating accelerated proximal gradient with one Lipschitz constant."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from labelgap.algorithms.solvers.proximal import momentum_weights, soft_threshold
from labelgap.algorithms.solvers.wsml.problem import Point, Problem

_STEPS_PER_CHECK = 10


def solve_apg(
    problem: Problem, tol: float, max_iter: int, rng: np.random.Generator
) -> tuple[Point, int]:
    """Descend from random W and C = 0.

    The momentum restarts when it points uphill. That leaves the minimiser as it is, and brings
    tight tolerances within reach.
    """
    p, moments = problem.penalties, problem.moments
    n_labels, n_features = moments.TX.shape
    top_W = _top_curvature(problem) + p.ridge
    top_C = linalg.norm(problem.label_curvature, 2) + p.correlation
    top_across = linalg.norm(moments.TX, 2) if n_features else 0.0

    # Scaled so that the starting scores are about the size of the labels, whatever X's units.
    spread = np.sqrt(moments.label_squares.mean() / (moments.feature_squares.sum() or 1))
    W = W_before = rng.normal(scale=spread, size=(n_labels, n_features))
    C = C_before = np.zeros((n_labels, n_labels))
    momentum = momentum_weights()
    n_iter = 0
    while True:
        n_iter += 1
        top_coupling = 2 * problem.coupling(C).diagonal().max()
        lipschitz = np.sqrt(2) * linalg.norm([top_W + top_coupling, top_across, top_C])
        weight = next(momentum)

        C_ahead = C + weight * (C - C_before)
        gradient = problem.gradient_C(C_ahead, problem.pull_on_C(W))
        C_before, C = C, np.maximum(C_ahead - gradient / lipschitz, 0)

        W_ahead = W + weight * (W - W_before)
        gradient = problem.gradient_W(W_ahead, C, problem.curvature.times(W_ahead))
        W_before, W = W, soft_threshold(W_ahead - gradient / lipschitz, p.lambda1 / lipschitz)

        if np.vdot(W_ahead - W, W - W_before) + np.vdot(C_ahead - C, C - C_before) > 0:
            momentum = momentum_weights()
        if n_iter % _STEPS_PER_CHECK == 0 or n_iter == max_iter:
            point = problem.examine(W, C)
            if point.residual <= tol or n_iter == max_iter:
                return point, n_iter


def _top_curvature(problem: Problem) -> float:
    n_features = problem.moments.TX.shape[1]
    if n_features < 50:
        return float(linalg.eigvalsh(problem.curvature.times(np.eye(n_features))).max(initial=0))
    operator = LinearOperator(
        (n_features, n_features), lambda w: problem.curvature.times(w.reshape(1, -1)), dtype=float
    )
    start = np.random.default_rng(0).normal(size=n_features)
    return float(eigsh(operator, k=1, v0=start, tol=1e-3, return_eigenvectors=False)[0])
