"""A few weights, much the same for all labels, that turn opinions of a cell into a probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear, minimize_scalar
from scipy.sparse import csr_array
from scipy.special import expit

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.channel import Channel

# The weights are pulled towards their start with this stiffness, which matters on small sets.
_STIFFNESS, _SLACK = 10.0, 0.1
# A label's own weights keep this close to the shared ones, since few cells speak for them.
_LABEL_STIFFNESS = 80.0
_MOST_CELLS, _EVEN_SHARE = 100_000, 0.2
# Not a usual seed, or the sample would repeat the draws with which a user flipped or hid cells.
_SAMPLE_SEED = 0x5EED_CE11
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
    """One for each input, or a row for each input and a column for each label."""
    intercept: float | Array
    heights: Array
    """Where the line is at each of the joints."""

    def scores(self, inputs: Sequence[Array]) -> Array:
        total = _weighted_sum(inputs, self.weights, self.intercept)
        return np.asarray(np.interp(total, _JOINTS, self.heights), dtype=total.dtype)


class _Cells(NamedTuple):
    """Known cells: a row of `values` for each input, and how many cells each stands for."""

    values: Array
    targets: Array
    counts: Array
    labels: Array


def fit_blend(
    Y: Array,
    inputs: Sequence[Array],
    start: Array,
    channel: Channel,
    *,
    by_label: bool = False,
    stiffness: float = _STIFFNESS,
) -> Blend:
    """Maximise the likelihood of the known cells, from out-of-fold inputs.

    The weights are pulled towards `start`. Those that start above 0 belong to opinions in log-odds,
    and cannot fall below 0. The others are corrections of either sign.
    """
    cells = _sample(Y, inputs, start, channel)
    intercept: float | Array
    weights, intercept, _ = _regress(cells, start, channel, pull_to_start=stiffness)
    totals = weights @ cells.values + intercept
    if by_label:
        weights, intercept = _adapt_to_labels(cells, weights, intercept, channel, Y.shape[1])
        totals = (weights[:, cells.labels] * cells.values).sum(axis=0) + intercept[cells.labels]
    pieces = np.clip(totals, _JOINTS[:-1, None], _JOINTS[1:, None])
    slopes, level, _ = _regress(
        cells._replace(values=pieces),
        np.ones(len(pieces)),
        channel,
        least=_LEAST_SLOPE,
        start_level=-_JOINTS[1:-1].sum(),
    )
    heights = slopes @ np.clip(_JOINTS, _JOINTS[:-1, None], _JOINTS[1:, None]) + level
    return Blend(weights, intercept, heights)


def gain_from(
    newcomer: Array, Y: Array, inputs: Sequence[Array], start: Array, channel: Channel
) -> float:
    """Return the share of a blend's loss that one more opinion removes."""
    start = np.r_[_EDGE, start]
    cells = _sample(Y, [newcomer, *inputs], start, channel)
    without = _regress(cells._replace(values=cells.values[1:]), start[1:], channel)[2]
    return 1 - _regress(cells, start, channel)[2] / without if without else 0.0


def estimate_noise(Y: Array, inputs: Sequence[Array], start: Array) -> float:
    """Return the share of flipped cells: the rate of 1s that remains where a model is surest of 0.

    It is 0 unless the cells are clearly likelier with it.
    """
    cells = _sample(Y, inputs, start, Channel())

    def loss(noise: float) -> float:
        # Flips flatten the inputs, so the weights must be free to grow.
        return _regress(cells, start, Channel(noise, 1 - noise), pull_to_start=_SLACK)[2]

    clean = loss(0.0)
    if loss(_LEAST_NOISE) >= clean:
        return 0.0
    best = minimize_scalar(loss, bounds=(0, _MOST_NOISE), options={"xatol": 0.003})
    return float(best.x) if best.x > _LEAST_NOISE and best.fun < clean - _EVIDENCE else 0.0


def _sample(Y: Array, inputs: Sequence[Array], start: Array, channel: Channel) -> _Cells:
    """A few weights need few cells. Surprising ones say most, so they are the likeliest kept."""
    places = np.flatnonzero(~np.isnan(Y))
    shares = np.ones(len(places))
    if len(places) > _MOST_CELLS:
        surprises = np.abs(Y - channel.recorded(_weighted_sum(inputs, start, 0))).take(places)
        shares = surprises + _EVEN_SHARE * surprises.mean(dtype=float) + _EDGE
        shares = np.minimum(shares * (_MOST_CELLS / shares.sum()), 1)
    kept = np.random.default_rng(_SAMPLE_SEED).random(len(places)) < shares
    cells = np.unravel_index(places[kept], Y.shape)
    values = np.stack([values[cells] for values in inputs], dtype=float)
    return _Cells(values, Y[cells].astype(float), 1 / shares[kept], cells[1])


def _adapt_to_labels(
    cells: _Cells, shared: Array, level: float, channel: Channel, n_labels: int
) -> tuple[Array, Array]:
    """Return each label's weights and intercept, one cautious Newton step from the shared ones."""
    _, pull, curvature = _likelihood(cells, shared @ cells.values + level, channel)
    places = (cells.labels, np.arange(len(pull)))
    by_label = csr_array((np.ones(len(pull)), places), (n_labels, len(pull)))
    values = cells.values.T * (shared != 0)
    centres = by_label @ (values * curvature[:, None]) / (by_label @ curvature + _EDGE)[:, None]
    values -= centres[cells.labels]
    bends = np.stack([by_label @ (values * (curvature * one)[:, None]) for one in values.T], 1)
    bends += _LABEL_STIFFNESS * np.eye(len(shared))
    steps = np.linalg.solve(bends, (by_label @ (values * pull[:, None]))[..., None])[..., 0]
    return (shared + steps).T, level - (steps * centres).sum(axis=1)


def _likelihood(cells: _Cells, scores: Array, channel: Channel) -> tuple[float, Array, Array]:
    """Return the log-likelihood, and its slope and expected curvature at each cell."""
    chance, width = expit(scores), channel.ceiling - channel.floor
    seen = np.clip(channel.floor + width * chance, _EDGE, 1 - _EDGE)
    slope = width * chance * (1 - chance)
    trust = cells.counts * slope / (seen * (1 - seen))
    fit = cells.counts @ np.log(np.where(cells.targets, seen, 1 - seen))
    return fit, trust * (cells.targets - seen), trust * slope


def _weighted_sum(inputs: Sequence[Array], weights: Array, intercept: float | Array) -> Array:
    total = np.full(inputs[0].shape, intercept, dtype=inputs[0].dtype)
    for weight, values in zip(weights.astype(total.dtype), inputs, strict=True):
        total += weight * values
    return total


def _regress(
    cells: _Cells,
    start: Array,
    channel: Channel,
    *,
    least: float = 0.0,
    start_level: float = 0.0,
    pull_to_start: float = _STIFFNESS,
) -> tuple[Array, float, float]:
    """Return the weights, intercept and loss of a logistic regression through the channel."""
    values, n_cells = cells.values, len(cells.targets)
    if not n_cells:
        return start, start_level, 0.0
    centre = values.mean(axis=1)
    values = np.vstack([values - centre[:, None], np.ones(n_cells)])
    usual = np.r_[start, start @ centre + start_level]
    stiffness = np.r_[np.full(len(centre), pull_to_start), _SLACK]

    def derivatives(weights: Array) -> tuple[float, Array, Array]:
        fit, slopes, curvature = _likelihood(cells, weights @ values, channel)
        pull = stiffness * (weights - usual)
        return pull @ (weights - usual) / 2 - fit, pull - values @ slopes, curvature

    lowest = np.r_[np.where(start > 0, least, -np.inf), -np.inf]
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
