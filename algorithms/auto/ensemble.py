"""AutoLabeler's whole fit: scalings, members, their blend, and the context model on top."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.auto.blend import Blend, Cells, estimate_noise, fit_blend
from labelgap.algorithms.auto.channel import Channel, estimate_marked_share
from labelgap.algorithms.auto.context import Context, fit_context
from labelgap.algorithms.auto.dual import Loss, log_odds
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.forest import grow_forest
from labelgap.algorithms.auto.members import Effort, Member, Trained, train
from labelgap.algorithms.auto.scaling import Scaling, choose_scaling

Progress = Callable[[str, float], object]
"""Called with the name of the step that starts, and the share of the steps that are done."""

# Past this many rows, a model loses little by leaving out a larger fold.
_MANY_ROWS = 3000


@dataclass(frozen=True)
class Ensemble:
    """`scalings` holds the log-like one and the one by rank. Scores are log-odds of a true 1."""

    scalings: tuple[Scaling, ...]
    members: list[Member]
    prior: Array
    blend: Blend
    context: Context

    def scores(self, X: Matrix) -> Array:
        views = [scaling.apply(X) for scaling in self.scalings]
        opinions = [
            member.model.scores(views[member.by_rank]) if weight else np.zeros((X.shape[0], 1))
            for member, weight in zip(self.members, self.blend.weights, strict=False)
        ]
        shape = (X.shape[0], len(self.prior))
        return self.blend.scores([np.broadcast_to(part, shape) for part in (*opinions, self.prior)])


class Fit(NamedTuple):
    """The model, with log-odds of the training cells that have not seen those cells."""

    ensemble: Ensemble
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
    steps = ["scaling", *(recipe.name for recipe in effort.recipes)]
    steps += ["extra trees"] * bool(effort.n_trees) + ["blend", "other labels"]

    def begin(step: str) -> None:
        progress(step, steps.index(step) / len(steps))

    begin("scaling")
    rng = np.random.default_rng(seed)
    scalings = tuple(choose_scaling(X, by_rank=by_rank) for by_rank in (False, True))
    views = [scaling.apply(X) for scaling in scalings]
    n_folds = effort.n_folds if len(Y) <= _MANY_ROWS else max(effort.n_folds // 2, 3)
    folds, cells = Folds.cut(Y, n_folds, seed), Cells(Y, rng)
    prior, held_out_prior = log_odds(Loss(Y).rates), log_odds(folds.held_out_rates())

    trained: list[Trained] = []

    def opinions() -> tuple[list[Array], Array]:
        even = np.full(len(trained), 1 / len(trained))
        return [*(one.held_out for one in trained), held_out_prior], even

    noise = 0.0
    last_ridge = [recipe for recipe in effort.recipes if not recipe.logistic][-1]
    for recipe in effort.recipes:
        begin(recipe.name)
        landmarks = effort.landmarks(len(Y), rng)
        trained.append(train(recipe, views[recipe.by_rank], folds, landmarks, noise))
        # Flips only shift and shrink a least-squares fit, so those come first and reveal them.
        if recipe is last_ridge and not positives_only:
            noise = estimate_noise(cells, *opinions())
    if effort.n_trees:
        begin("extra trees")
        forest, scores = grow_forest(views[1], len(scalings[1].words), folds, effort.n_trees, rng)
        trained.append(Trained(Member("extra trees", True, None, forest), scores, scores))

    begin("blend")
    channel, (inputs, even) = Channel(noise, 1 - noise), opinions()
    blend = fit_blend(cells, inputs, even, channel)
    if positives_only:
        channel = Channel(0.0, marked_share or estimate_marked_share(Y, blend.scores(inputs)))
        blend = fit_blend(cells, inputs, even, channel)
    from_features = blend.scores(inputs)
    best = blend.scores([*(one.best for one in trained), np.where(np.isnan(Y), prior, inputs[-1])])
    members = [one.member for one in trained]
    trained.clear()
    inputs.clear()

    begin("other labels")
    context, in_context = fit_context(best, folds, cells, channel, effort.n_prototypes, rng)
    return Fit(Ensemble(scalings, members, prior, blend, context), from_features, in_context)
