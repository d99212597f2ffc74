"""Many penalised models on one kernel, each on its own known rows, solved at once.

Column j gets the scores f = K a + b that minimise::

    sum over known i of loss(y_ij, f_i)  +  a' K a / (2 C)

Only products with K are needed, so K may be a matrix, a product of features, or differ by column.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.logistic_batch import ratio
from labelgap.algorithms.solvers.logistic_design import column_dots

MAX_ITER = 30

# A score moves at most this far in a step, as the curvature is only known where it starts.
_LONGEST_MOVE = 4.0
_ROUNDING, _SOLVED = 1e-8, 1e-9


class Solution(NamedTuple):
    """`scores` covers every row, so it is out of sample wherever a cell was unknown."""

    weights: Array
    intercept: Array
    scores: Array


class Loss:
    """Half the squared error of the known cells of Y, which may be probabilities."""

    is_quadratic = True

    def __init__(self, Y: Array) -> None:
        self.known = (~np.isnan(Y)).astype(np.float32)
        self.targets = np.fmax(Y, 0, dtype=np.float32)
        self.rates: Array = (self.targets.sum(axis=0) + 0.5) / (self.known.sum(axis=0) + 1)

    def best_constant(self) -> Array:
        return self.rates

    def residuals(self) -> Array:
        """Return how far each known cell is from its label's rate, and 0 for the others."""
        return np.asarray((self.targets - self.rates) * self.known)

    def chances(self, scores: Array) -> Array:
        return np.clip(scores, 0, 1)

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        """Return minus the slope, and the curvature, at each cell."""
        return (self.targets - scores) * self.known, self.known


class LogisticLoss(Loss):
    """The log loss of known cells, a share `noise` of which are taken to be flipped."""

    is_quadratic = False

    def __init__(self, Y: Array, noise: float = 0.0) -> None:
        super().__init__(Y)
        self._noise = noise

    def best_constant(self) -> Array:
        margin = np.minimum(self.rates, 1 - self.rates) / 4
        rates = np.clip((self.rates - self._noise) / (1 - 2 * self._noise), margin, 1 - margin)
        return log_odds(rates)

    def chances(self, scores: Array) -> Array:
        return self._noise + (1 - 2 * self._noise) * sigmoid(scores)

    def value(self, scores: Array) -> float:
        likelihoods = np.maximum(np.abs(1 - self.targets - self.chances(scores)), 1e-7)
        return -float(np.sum(np.log(likelihoods) * self.known, dtype=float))

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        chance = sigmoid(scores)
        curvature = chance * (1 - chance)
        curvature *= self.known
        if not self._noise:
            return (self.targets - chance) * self.known, curvature
        seen = self._noise + (1 - 2 * self._noise) * chance
        curvature *= 1 - 2 * self._noise
        trust = curvature / (seen * (1 - seen))
        # This loss is not convex, so its expected curvature stands in for the real one.
        return (self.targets - seen) * trust, curvature * trust


def sigmoid(scores: Array) -> Array:
    """Several times faster than SciPy's expit in single precision."""
    chance: Array = np.tanh(scores / 2)
    chance += 1
    chance /= 2
    return chance


def log_odds(chances: Array) -> Array:
    chances = np.clip(chances, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(chances / (1 - chances)))


def solve_dual(
    kernel_times: Callable[[Array], Array],
    loss: Loss,
    C: float | Array,
    *,
    offsets: Array | None = None,
    start: Solution | None = None,
    tol: float = 0.1,
    max_iter: int = MAX_ITER,
) -> Solution:
    """Run conjugate gradients in the kernel's own metric, in single precision.

    It stops once the gradient, over all columns, is `tol` times the length of the penalty's.
    Stopping at `max_iter` only adds to the regularisation, so it does not warn.
    """
    penalty = np.asarray(1 / C, np.float32)
    if start is None:
        weights, intercept = np.zeros_like(loss.known), loss.best_constant().astype(np.float32)
        start = Solution(weights, intercept, weights + intercept)
        if offsets is not None:
            start = Solution(weights, 0 * intercept, offsets)
    weights, intercept, scores = (part.copy() for part in start)
    direction, move, last_image = (np.zeros_like(weights) for _ in range(3))
    last_length, ones = np.zeros_like(intercept), np.ones(len(weights), np.float32)
    longest = last_length
    for _ in range(max_iter):
        pull, curvature = loss.derivatives(scores)
        # The intercept is kept optimal, which hides the kernel's large constant part.
        total = ones @ curvature + 1e-3
        shift = np.clip(ones @ pull / total, -1, 1)
        downhill = pull - shift * curvature - penalty * weights
        intercept += shift
        scores += shift
        image = kernel_times(downhill)
        length = np.maximum(column_dots(downhill, image), 0)
        fitted = scores - intercept if offsets is None else scores - intercept - offsets
        penalty_length = np.abs(penalty**2 * column_dots(weights, fitted)).sum()
        if length.sum() <= tol**2 * penalty_length + _ROUNDING:
            break
        keep = np.clip(ratio(length - column_dots(downhill, last_image), last_length), 0, 2)
        # Past single precision's reach, a column's steps are rounding, which would pile up.
        longest = np.maximum(longest, length)
        unsolved = length > _SOLVED * longest
        keep *= unsolved
        direction *= keep
        direction += downhill
        move *= keep
        move += image
        last_image, last_length = image, length

        offset = column_dots(curvature, move) / total
        change = move - offset
        stiffness = penalty * np.maximum(column_dots(direction, move), 0)
        descent = column_dots(downhill, move)
        size = ratio(descent, column_dots(curvature * change, change) + stiffness)
        size = np.clip(size, -1 / penalty, 1 / penalty) * unsolved  # No exact step exceeds C.
        if not loss.is_quadratic:
            limit = _LONGEST_MOVE / (np.abs(change).max(axis=0) + 1e-12)
            size = np.clip(size, -limit, limit)
            left = column_dots(loss.derivatives(scores + size * change)[0], change)
            left -= penalty * column_dots(weights, move) + size * stiffness
            # One secant step towards the point where no descent is left.
            size /= np.maximum(1 - left * descent / (descent**2 + 1e-20), 0.6)
        weights += size * direction
        intercept -= size * offset
        scores += size * change
    return Solution(weights, intercept, scores)
