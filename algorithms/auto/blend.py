"""A few weights, shared by all labels, that turn opinions of a cell into one probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear, minimize_scalar
from scipy.special import expit

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.channel import Channel

# The weights are pulled towards an even mix with this stiffness, which matters on small sets.
_STIFFNESS = 10.0
_MOST_CELLS_OF_A_CLASS = 60_000
_LEAST_NOISE, _MOST_NOISE = 0.01, 0.4
# The gain in log-likelihood that noise must bring to be believed.
_EVIDENCE = 2.5
_MAX_ITER, _SMALLEST_GAIN = 30, 0.02
_JOINTS = np.array([-1e4, -4, -2.5, -1, 0.5, 2, 1e4])
_LEAST_SLOPE = 0.1
_EDGE = 1e-12


@dataclass(frozen=True)
class Blend:
    """Log-odds from a weighted sum of inputs, bent by a rising line with a slope for each piece."""

    weights: Array
    intercept: float
    heights: Array
    """Where the line is at each of the joints."""

    def scores(self, inputs: Sequence[Array]) -> Array:
        total = _weighted_sum(inputs, self.weights, self.intercept)
        return np.asarray(np.interp(total, _JOINTS, self.heights), dtype=total.dtype)


class Cells:
    """A weighted sample of the known cells, since a few weights need no more."""

    def __init__(self, Y: Array, rng: np.random.Generator) -> None:
        classes = [np.flatnonzero(value == Y) for value in (0, 1)]
        kept = [
            np.sort(rng.choice(cells, min(len(cells), _MOST_CELLS_OF_A_CLASS), replace=False))
            for cells in classes
        ]
        sizes = [len(cells) for cells in kept]
        self._places = np.unravel_index(np.concatenate(kept), Y.shape)
        self.targets = np.repeat([0.0, 1.0], sizes)
        self.counts = np.repeat([len(cells) for cells in classes] / np.maximum(sizes, 1), sizes)

    def take(self, inputs: Sequence[Array]) -> Array:
        return np.stack([values[self._places] for values in inputs], dtype=float)


def fit_blend(cells: Cells, inputs: Sequence[Array], start: Array, channel: Channel) -> Blend:
    """Maximise the likelihood of the cells, from out-of-fold inputs.

    The first inputs are opinions in log-odds: they get weights of 0 or more, pulled towards
    `start`. The others are corrections of either sign, pulled towards 0.
    """
    values = cells.take(inputs)
    weights, intercept, _ = _regress(cells, values, start, channel)
    pieces = np.clip(weights @ values + intercept, _JOINTS[:-1, None], _JOINTS[1:, None])
    straight = np.ones(len(pieces))
    slopes, level, _ = _regress(
        cells, pieces, straight, channel, _LEAST_SLOPE, -_JOINTS[1:-1].sum()
    )
    heights = slopes @ np.clip(_JOINTS, _JOINTS[:-1, None], _JOINTS[1:, None]) + level
    return Blend(weights, intercept, heights)


def gain_from(
    cells: Cells, newcomer: Array, inputs: Sequence[Array], start: Array, channel: Channel
) -> float:
    """Return the share of a blend's loss that one more opinion removes."""
    without = _regress(cells, cells.take(inputs), start, channel)[2]
    with_it = _regress(cells, cells.take([newcomer, *inputs]), np.r_[0, start], channel)[2]
    return 1 - with_it / without if without else 0.0


def estimate_noise(cells: Cells, inputs: Sequence[Array], start: Array) -> float:
    """Return the share of flipped cells: the rate of 1s that remains where a model is surest of 0.

    It is 0 unless the cells are clearly likelier with it.
    """
    values = cells.take(inputs)

    def loss(noise: float) -> float:
        return _regress(cells, values, start, Channel(noise, 1 - noise))[2]

    clean = loss(0.0)
    if loss(_LEAST_NOISE) >= clean:
        return 0.0
    best = minimize_scalar(loss, bounds=(0, _MOST_NOISE), options={"xatol": 0.003})
    return float(best.x) if best.x > _LEAST_NOISE and best.fun < clean - _EVIDENCE else 0.0


def _weighted_sum(inputs: Sequence[Array], weights: Array, intercept: float) -> Array:
    total = np.full(inputs[0].shape, intercept, dtype=inputs[0].dtype)
    for weight, values in zip(weights.tolist(), inputs, strict=True):
        total += weight * values
    return total


def _regress(
    cells: Cells,
    values: Array,
    start: Array,
    channel: Channel,
    least: float = 0.0,
    start_level: float = 0.0,
) -> tuple[Array, float, float]:
    """Return the weights, intercept and loss of a logistic regression through the channel."""
    y, counts = cells.targets, cells.counts
    usual = np.r_[start, np.zeros(len(values) - len(start))]
    if not len(y):
        return usual, start_level, 0.0
    centre = values.mean(axis=1)
    values = np.vstack([values - centre[:, None], np.ones(len(y))])
    usual = np.r_[usual, usual @ centre + start_level]
    stiffness = np.r_[np.full(len(centre), _STIFFNESS), 0.1]
    width = channel.ceiling - channel.floor

    def derivatives(weights: Array) -> tuple[float, Array, Array]:
        chance = expit(weights @ values)
        seen = np.clip(channel.floor + width * chance, _EDGE, 1 - _EDGE)
        slope = width * chance * (1 - chance)
        trust = counts * slope / (seen * (1 - seen))
        pull = stiffness * (weights - usual)
        loss = pull @ (weights - usual) / 2 - counts @ np.log(np.where(y, seen, 1 - seen))
        return loss, values @ (trust * (seen - y)) + pull, trust * slope

    lowest = np.where(np.arange(len(usual)) < len(start), least, -np.inf)
    weights, (loss, gradient, curvature) = usual, derivatives(usual)
    for _ in range(_MAX_ITER):
        # A Newton step within the bounds is a small bounded least-squares problem.
        root = cholesky((values * curvature) @ values.T + np.diag(stiffness))
        goal = -solve_triangular(root, gradient, trans="T")
        step = lsq_linear(root, goal, (lowest - weights, np.inf), method="bvls").x
        while (
            -gradient @ step > _SMALLEST_GAIN and (trial := derivatives(weights + step))[0] > loss
        ):
            step /= 2
        if -gradient @ step <= _SMALLEST_GAIN:
            break
        weights, (loss, gradient, curvature) = np.maximum(weights + step, lowest), trial
    return weights[:-1], float(weights[-1] - weights[:-1] @ centre), float(loss)
