"""A few weights, shared by all labels, that turn opinions of a cell into one probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear, minimize_scalar
from scipy.special import expit

from labelgap.algorithms.arrays import Array

# The weights are pulled towards an even mix with this stiffness, which matters on small sets.
_STIFFNESS = 10.0
_MOST_CELLS_OF_A_CLASS = 60_000
_LEAST_NOISE, _MOST_NOISE = 0.01, 0.4
# The gain in log-likelihood that noise must bring to be believed.
_EVIDENCE = 4.0
_MAX_ITER, _SMALLEST_GAIN = 30, 0.02
_EDGE = 1e-12


@dataclass(frozen=True)
class Channel:
    """How labels were recorded: the chance of a 1 for a true negative, and for a true positive."""

    floor: float = 0.0
    ceiling: float = 1.0

    def recorded(self, scores: Array) -> Array:
        """Return the chance of a recorded 1, from the log-odds of a true one."""
        return np.asarray(self.floor + (self.ceiling - self.floor) * expit(scores))


@dataclass(frozen=True)
class Blend:
    """Log-odds that are a weighted sum of inputs. `loss` is what fitting it left."""

    weights: Array
    intercept: float
    loss: float

    def scores(self, inputs: Sequence[Array]) -> Array:
        total = np.full(inputs[0].shape, self.intercept, dtype=inputs[0].dtype)
        for weight, values in zip(self.weights.tolist(), inputs, strict=True):
            total += weight * values
        return total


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
    values, y, counts = cells.take(inputs), cells.targets, cells.counts
    usual = np.r_[start, np.zeros(len(inputs) - len(start))]
    if not len(y):
        return Blend(usual, 0.0, 0.0)
    centre = values.mean(axis=1)
    values = np.vstack([values - centre[:, None], np.ones(len(y))])
    usual = np.r_[usual, usual @ centre]
    stiffness = np.r_[np.full(len(inputs), _STIFFNESS), 0.1]
    width = channel.ceiling - channel.floor

    def derivatives(weights: Array) -> tuple[float, Array, Array]:
        chance = expit(weights @ values)
        seen = np.clip(channel.floor + width * chance, _EDGE, 1 - _EDGE)
        slope = width * chance * (1 - chance)
        trust = counts * slope / (seen * (1 - seen))
        pull = stiffness * (weights - usual)
        loss = pull @ (weights - usual) / 2 - counts @ np.log(np.where(y, seen, 1 - seen))
        return loss, values @ (trust * (seen - y)) + pull, trust * slope

    lowest = np.where(np.arange(len(usual)) < len(start), 0, -np.inf)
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
    return Blend(weights[:-1], float(weights[-1] - weights[:-1] @ centre), float(loss))


def estimate_noise(cells: Cells, inputs: Sequence[Array], start: Array) -> float:
    """Return the share of flipped cells: the rate of 1s that remains where a model is surest of 0.

    It is 0 unless the cells are clearly likelier with it.
    """

    def loss(noise: float) -> float:
        return fit_blend(cells, inputs, start, Channel(noise, 1 - noise)).loss

    clean = loss(0.0)
    if loss(_LEAST_NOISE) >= clean:
        return 0.0
    best = minimize_scalar(loss, bounds=(_LEAST_NOISE, _MOST_NOISE), options={"xatol": 0.003})
    return float(best.x) if best.fun < clean - _EVIDENCE else 0.0


def estimate_marked_share(marks: Array, scores: Array) -> float:
    """Return the share of marks among the cells with the best out-of-fold scores.

    If those cells are all positives, that is the share of positives that were marked; if not, it
    is too low. The number of cells is the one whose share has the highest lower confidence bound.
    """
    hits = np.cumsum(marks.ravel()[np.argsort(-scores, axis=None, kind="stable")] == 1)
    sizes = np.arange(1, len(hits) + 1)
    shares = (hits + 1) / (sizes + 2)
    return float(shares[np.argmax(shares - 1.5 / np.sqrt(sizes))])
