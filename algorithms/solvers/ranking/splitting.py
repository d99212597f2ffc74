"""Douglas-Rachford splitting (ADMM) for ½‖w‖² + loss(1 − D scores), stopped by a duality gap.

Scores and margins are separate variables. A step fits the scores by ridge regression, which takes
care of the biases and of an ill-conditioned kernel; moves the margins by the loss's proximal map;
and then reconciles the two, row by row. All three are in closed form.
"""

from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.ranking.losses import PairLoss
from labelgap.algorithms.solvers.ranking.pairs import Pairs
from labelgap.algorithms.solvers.ranking.spaces import Fit, Space

_RELAXATION = 1.8
_STEPS_PER_CHECK = 5
# The ridge changes only at these steps, as convergence needs it to settle.
_TUNING_STEPS = frozenset(10 * 2**k for k in range(10))
# The gap is taken against all biases within this distance, in units of the margin of 1.
_BIAS_RADIUS = 0.1
# Relative to the size of the system, a smaller ridge would drown in rounding errors.
_SMALLEST_RIDGE = 1e-11


class Solution(NamedTuple):
    fit: Fit
    objective: float
    gap: float
    """The duality gap, as a share of the objective."""
    n_iter: int


def minimise(
    space: Space, blocks: list[Pairs], loss: PairLoss, tol: float, max_iter: int
) -> Solution:
    """Iterate from zero until the relative duality gap is at most `tol`, or `max_iter` times."""
    n_rows, loss_at_zero = sum(len(pairs.rows) for pairs in blocks), loss.at_zero(blocks)
    # Where the biases alone rank every pair, the optimum is 0, and no relative gap can close.
    negligible = 1e-3 * min(loss_at_zero, 1 / space.spread)
    ridge = _usable(space, 4 * np.sqrt(space.spread * n_rows / loss_at_zero))
    regress = space.regression(ridge)
    targets = np.zeros((n_rows, blocks[0].shape[-1]))
    # The multipliers before their projection: all that is stored for each pair.
    proposals = [(pairs, np.zeros(pairs.shape)) for pairs in blocks]

    n_iter = 0
    while True:
        n_iter += 1
        fit = regress(targets)
        if n_iter % _STEPS_PER_CHECK == 0 or n_iter == max_iter:
            duals = (targets - fit.scores) / ridge
            objective, gap = _certify(space, loss, fit.scores, duals, proposals)
            gap /= max(objective, negligible)
            if gap <= tol or n_iter == max_iter:
                return Solution(fit, objective, gap, n_iter)
            if n_iter in _TUNING_STEPS and (better := _tuned(space, ridge, fit, duals)) != ridge:
                # The same primal and dual point, expressed for the new ridge.
                targets = fit.scores + better * duals
                for pairs, proposal in proposals:
                    proposal += (1 - ridge / better) * (loss.project(pairs, proposal) - proposal)
                del regress  # Frees an inverse before the next is made.
                ridge, regress = better, space.regression(better)
        for pairs, proposal in proposals:
            rows = pairs.rows
            targets[rows] = _reconcile(
                pairs, loss, ridge, fit.scores[rows], targets[rows], proposal
            )


def _reconcile(
    pairs: Pairs, loss: PairLoss, ridge: float, scores: Array, targets: Array, proposal: Array
) -> Array:
    """Take a step on one block of rows: update its proposal in place, and return new targets."""
    reflected = loss.project(pairs, proposal)
    change = reflected - proposal
    reflected += change
    agreed = pairs.reconcile(2 * scores - targets + ridge * pairs.to_cells(reflected))
    rate = pairs.weights / ridge
    change += pairs.shortfalls(rate * agreed, rate)
    change *= _RELAXATION
    proposal += change
    return np.asarray(targets + _RELAXATION * (agreed - scores))


def _certify(
    space: Space, loss: PairLoss, scores: Array, duals: Array, proposals: list[tuple[Pairs, Array]]
) -> tuple[float, float]:
    """Return the objective, and a bound on how far it can fall with any weights and nearby biases.

    With biases, the dual asks that the multipliers for and against each label balance. The
    iterates do so only in the limit, so what a change of biases could gain from that is added.
    """
    value, bound, flows = 0.0, 0.0, np.empty_like(scores)
    for pairs, proposal in proposals:
        shortfalls = pairs.shortfalls(scores[pairs.rows])
        multipliers = loss.project(pairs, proposal)
        value += loss.value(pairs, shortfalls)
        bound += float(np.vdot(multipliers, shortfalls))
        flows[pairs.rows] = pairs.to_cells(multipliers)
    gap = value - bound + space.squared_norm(duals - flows) / 2
    if space.has_biases:
        gap += _BIAS_RADIUS * np.abs(flows.sum(axis=0)).sum()
    # The duals of a label with a bias sum to 0, so this product is ‖w‖².
    return float(value + np.vdot(duals, scores) / 2), float(gap)


def _tuned(space: Space, ridge: float, fit: Fit, duals: Array) -> float:
    """Convergence is fastest near the ridge that gives scores and duals the same length."""
    primal, dual = np.linalg.norm(fit.scores), ridge * np.linalg.norm(duals)
    if not (primal and dual) or 0.5 < primal / dual < 2:
        return ridge
    return _usable(space, ridge * np.clip(primal / dual, 1 / 16, 16))


def _usable(space: Space, ridge: float) -> float:
    """Round to a power of 2, so that fits on one training set can share their inverses."""
    return float(2 ** np.round(np.log2(max(ridge, _SMALLEST_RIDGE * space.size))))
