"""What a row's other labels say about each of its cells. A cell's own value is never an input."""

from dataclasses import dataclass

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.blend import Blend, fit_blend
from labelgap.algorithms.auto.channel import Channel
from labelgap.algorithms.auto.dual import LogisticLoss, Loss, log_odds
from labelgap.algorithms.auto.folds import Folds, Maps
from labelgap.algorithms.auto.prototypes import Prototypes, choose_prototypes

_C = 0.7
# The links only correct a good start, and further steps gain nothing.
_MAX_ITER = 8
_MOST_COPIES = 2000
# Twice a blend's usual, since the copies show it the same cells again.
_STIFFNESS = 20.0
# The starting weights of the features' opinion, the linked opinion and the prototypes' opinion.
_USUAL_WEIGHTS = np.array([0.3, 0.5, 0.2])


@dataclass(frozen=True)
class Context:
    """Turns log-odds from the features into log-odds given the row's other known labels too.

    Three things are blended: a logistic model per label on the other labels' surprises (`links`),
    the labels of like rows (`prototypes`), and counts of what else is on or may be.
    """

    channel: Channel
    centre: Array
    links: Array
    prototypes: Prototypes | None
    prior: Array
    blend: Blend

    def scores(self, base: Array, Y: Array) -> Array:
        chances = self.channel.recorded(base)
        opinions = [base, base + (_surprises(chances, Y) - self.centre) @ self.links]
        if self.prototypes:
            opinions.append(log_odds(self.prototypes.chances(chances, Y)))
        scores = self.blend.scores([*opinions, *_counts(chances, Y), self.prior])
        return np.where(_is_informed(Y), scores, base)


def fit_context(
    base: Array,
    folds: Folds,
    channel: Channel,
    n_prototypes: int,
    rng: np.random.Generator,
) -> tuple[Context, Array]:
    """Return the model, and log-odds for every training cell that have not seen that cell."""
    n_rows, prior = len(base), log_odds(Loss(folds.Y).rates)
    rows, Y = _with_thinned_copies(folds.Y, rng)
    base, folds = base[rows], Folds(folds.Y[rows], folds.of_row[rows])
    chances, unknown = channel.recorded(base).astype(np.float32), np.isnan(folds.Y)
    space = _LinkSpace(chances, Y)
    # Stratified folds mirror each other's chance co-occurrences, which would pass for skill.
    at_random = Folds(folds.Y, rng.permutation(n_rows)[rows] % folds.count)
    fit = at_random.fit(space, LogisticLoss, _C, offsets=log_odds(chances), max_iter=_MAX_ITER)
    opinions = [base, base + np.where(unknown, fit.from_all, fit.held_out)]
    prototypes, centre, links = None, space.centre, fit.coefficients
    del space, fit
    if n_prototypes:
        prototypes, own = choose_prototypes(chances[:n_rows], Y[:n_rows], n_prototypes, rng)
        opinions.append(log_odds(prototypes.chances(chances, Y, own[rows])))
    priors = np.where(unknown, prior, log_odds(folds.held_out_rates()))
    inputs, usual = [*opinions, *_counts(chances, Y), priors], _USUAL_WEIGHTS[: len(opinions)]
    start = np.pad(usual / usual.sum(), (0, len(inputs) - len(usual)))
    targets = np.where(_is_informed(Y), folds.Y, np.nan)
    blend = fit_blend(targets, inputs, start, channel, stiffness=_STIFFNESS)
    context = Context(channel, centre, links, prototypes, prior, blend)
    return context, np.where(_is_informed(Y), blend.scores(inputs), base)[:n_rows]


def _with_thinned_copies(Y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the numbers and labels of all rows, and then of some again with fewer known cells.

    New rows may have far fewer known cells than the training rows, and must be judged as well.
    """
    copied = rng.permutation(len(Y))[:_MOST_COPIES]
    kept = rng.random((len(copied), Y.shape[1])) < rng.random((len(copied), 1))
    return np.r_[: len(Y), copied], np.vstack([Y, np.where(kept, Y[copied], np.nan)])


def _is_informed(Y: Array) -> Array:
    """Where no other label is known, the blend has nothing to add and may be far off."""
    known = ~np.isnan(Y)
    return np.asarray(known.sum(axis=1, keepdims=True) > known)


class _LinkSpace:
    """Linear functions of the other labels' surprises, favouring those that vary with the label."""

    def __init__(self, chances: Array, Y: Array) -> None:
        surprises = _surprises(chances, Y)
        self._errors, self.centre = surprises[:, : Y.shape[1]], surprises.mean(axis=0)
        self._inputs, self._variances = surprises - self.centre, chances * (1 - chances)
        self._squares, self.n_coefficients = self._inputs**2, surprises.shape[1]

    def for_columns(self, loss: Loss, labels: Array) -> Maps:
        inputs, n_labels = self._inputs, self._errors.shape[1]
        errors, variances = (
            part[:, labels] * loss.known for part in (self._errors, self._variances)
        )
        prior = np.abs(inputs.T @ errors) / np.sqrt(self._squares.T @ variances + 1)
        prior[np.arange(len(prior))[:, None] % n_labels == labels] = 0
        return Maps(lambda weights: prior * (inputs.T @ weights), inputs.__matmul__)


def _surprises(chances: Array, Y: Array) -> Array:
    """Return how far each known cell is from its chance, beside half of each cell's best guess."""
    guesses = np.where(np.isnan(Y), chances, Y)
    return np.hstack([guesses - chances, guesses / 2])


def _counts(chances: Array, Y: Array) -> list[Array]:
    """Describe how many other labels are on, and how many were and still are to be expected."""

    def among_others(values: Array) -> Array:
        return np.asarray(np.maximum(values.sum(axis=1, keepdims=True) - values, 0))

    open_chances = np.where(np.isnan(Y), chances, 0)
    on = among_others((Y == 1).astype(chances.dtype))
    none_open = np.exp(-among_others(-np.log1p(-np.minimum(open_chances, 0.999))))
    return [
        np.log1p(on),
        (on == 0).astype(chances.dtype),
        np.log(among_others(open_chances) + 0.02),
        np.log(among_others(chances - open_chances) + 0.02),
        (on == 0) * np.log(1.005 - none_open),
    ]
