"""AutoLabeler's whole fit: scalings, members, their blend, and the context model on top."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.auto.blend import Blend, estimate_noise, fit_blend, gain_from
from labelgap.algorithms.auto.boosting import Cuts
from labelgap.algorithms.auto.channel import Channel, estimate_marked_share
from labelgap.algorithms.auto.context import Context, fit_context
from labelgap.algorithms.auto.dual import Loss, log_odds
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.members import (
    BOOSTING,
    FOREST,
    Candidate,
    Effort,
    Member,
    try_boosting,
    try_forest,
    try_recipe,
)
from labelgap.algorithms.auto.scaling import Scaling, choose_scaling

Progress = Callable[[str, float], object]
"""Called with the name of the step that starts, and the share of the steps that are done."""

# Past this many rows, a model loses little by leaving out a larger fold.
_MANY_ROWS = 3000
# Past this many sparse rows, kernels take most of the time, and their landmarks miss most words.
_MOST_KERNEL_TEXTS = 40_000
# The share of the loss that boosting must remove on some labels, to be run on the rest.
_WORTH_BOOSTING = 0.003
# The mean of penalised models keeps too near the base rates, by about this factor.
_BOLDNESS = 1.7


@dataclass(frozen=True)
class Ensemble:
    """`scalings` holds the log-like one and the one by rank. A member with no weight is None."""

    scalings: tuple[Scaling, ...]
    members: list[Member | None]
    prior: Array
    blend: Blend
    context: Context

    def scores(self, X: Matrix) -> Array:
        """Return the log-odds of a true 1, from raw features."""
        views = [scaling.apply(X) for scaling in self.scalings]
        opinions = [
            member.model.scores(views[member.by_rank]) if member else np.zeros((X.shape[0], 1))
            for member in self.members
        ]
        shape = (X.shape[0], len(self.prior))
        return self.blend.scores([np.broadcast_to(part, shape) for part in (*opinions, self.prior)])


class Fit(NamedTuple):
    """The model, with log-odds of the training cells that have not seen those cells."""

    ensemble: Ensemble
    penalties: dict[str, float | None]
    from_features: Array
    in_context: Array


def fit_ensemble(
    X: Matrix,
    Y: Array,
    effort: Effort,
    seed: int,
    progress: Progress,
    *,
    positives_only: bool,
    marked_share: float | None,
) -> Fit:
    is_large_text = len(Y) > _MOST_KERNEL_TEXTS and sparse.issparse(X)
    affordable = effort.recipes_for(len(Y))
    recipes = [recipe for recipe in affordable if not (recipe.sharpness and is_large_text)]
    steps = ["scaling", *(recipe.name for recipe in recipes)]
    steps += [FOREST, BOOSTING] * bool(effort.n_trees) + ["blend", "other labels", "refit"]

    def begin(step: str) -> None:
        progress(step, steps.index(step) / len(steps))

    begin("scaling")
    rng = np.random.default_rng(seed)
    scalings = tuple(choose_scaling(X, by_rank=by_rank) for by_rank in (False, True))
    views = [scaling.apply(X) for scaling in scalings]
    n_folds = effort.n_folds if len(Y) <= _MANY_ROWS else max(effort.n_folds // 2, 3)
    folds = Folds.cut(Y, n_folds, seed)
    panel, noise = _Panel(folds), 0.0
    last_ridge = [recipe for recipe in recipes if not recipe.logistic][-1]
    for recipe in recipes:
        begin(recipe.name)
        landmarks = effort.landmarks(len(Y), Y.shape[1], rng)
        panel.add(try_recipe(recipe, views[recipe.by_rank], folds, landmarks, noise))
        # Flips only shift and shrink a least-squares fit, so those come first and reveal them.
        if recipe is last_ridge and not positives_only:
            noise = panel.noise()
    if effort.n_trees:
        begin(FOREST)
        panel.add(try_forest(views[1], len(scalings[1].words), folds, effort.n_trees, rng))
        begin(BOOSTING)
        cuts = Cuts(*scalings[1].cuts())
        panel.add(try_boosting(views[1], cuts, folds, noise, rng, partial(panel.gains_from, noise)))

    begin("blend")
    if noise:  # What looked like flips may have been the first models' own mistakes.
        noise = panel.noise()
    blend, from_features = panel.blend(channel := Channel(noise, 1 - noise))
    if positives_only:
        channel = Channel(0.0, marked_share or estimate_marked_share(Y, from_features))
        blend, from_features = panel.blend(channel)
    prior = log_odds(Loss(Y).rates)
    best = blend.scores(
        [*(one.best for one in panel.tried), np.where(np.isnan(Y), prior, panel.prior)]
    )
    penalties = {one.name: one.C for one in panel.tried}
    finishers = [one.finish for one in panel.tried]
    del panel

    begin("other labels")
    context, in_context = fit_context(best, folds, channel, effort.n_prototypes, rng)

    begin("refit")
    # Guesses made from flipped labels are too poor to learn from.
    filled = folds.Y if noise else np.where(np.isnan(Y), expit(in_context), folds.Y)
    pairs = zip(finishers, blend.weights, strict=False)
    members = [finish(filled) if weight.any() else None for finish, weight in pairs]
    ensemble = Ensemble(scalings, members, prior, blend, context)
    return Fit(ensemble, penalties, from_features, in_context)


class _Panel:
    """The models that have been tried, with their held-out opinions beside the base rates'."""

    def __init__(self, folds: Folds) -> None:
        self._Y, self.prior = folds.Y, log_odds(folds.held_out_rates())
        self.tried: list[Candidate] = []

    def add(self, candidate: Candidate | None) -> None:
        if candidate:
            self.tried.append(candidate)

    def noise(self) -> float:
        return estimate_noise(self._Y, *self._opinions())

    def gains_from(self, noise: float, labels: Array, held_out: Array) -> bool:
        inputs, start = self._opinions()
        theirs, channel = [part[:, labels] for part in inputs], Channel(noise, 1 - noise)
        return gain_from(held_out, self._Y[:, labels], theirs, start, channel) > _WORTH_BOOSTING

    def blend(self, channel: Channel) -> tuple[Blend, Array]:
        """Return the blend, and its held-out log-odds."""
        inputs, start = self._opinions()
        blend = fit_blend(self._Y, inputs, start, channel, by_label=True)
        return blend, blend.scores(inputs)

    def _opinions(self) -> tuple[list[Array], Array]:
        start = np.r_[np.full(len(self.tried), _BOLDNESS / len(self.tried)), 1 - _BOLDNESS]
        return [*(one.held_out for one in self.tried), self.prior], start
