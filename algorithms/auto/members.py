"""The models that score labels from features alone, and how many of them each effort affords."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.auto.boosting import Boosted, Cuts, Trees, boost
from labelgap.algorithms.auto.dual import LogisticLoss, Loss
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.forest import Forest, grow_groves
from labelgap.algorithms.auto.spaces import KernelSpace, LinearSpace
from labelgap.algorithms.solvers.kernels import Kernel, KernelExpansion

# A least-squares score is read as a probability, with its ends bent over this many of the
# label's standard deviations.
_BEND, _LEAST_BEND = 0.3, 0.005
# Bounds on the size of a kernel, and on the work of one product with it.
_LANDMARK_CELLS, _LANDMARK_PRODUCTS, _FEWEST_LANDMARKS = 150_000_000, 10**10, 300
# Among flips, the held-out error can hardly tell a weak signal from none, and picks too low a C.
_BOLDER_WITH_NOISE = 2.5
FOREST, BOOSTING = "extra trees", "boosted trees"


class Recipe(NamedTuple):
    """A penalised model: a Gaussian kernel if it has a `sharpness`, else linear with a `prior`."""

    name: str
    by_rank: bool
    logistic: bool
    lowest_C: float
    sharpness: float = 0.0
    prior: str = "even"


_FOCUSED_RIDGE = Recipe("focused ridge", True, False, 0.01, prior="focused")
_WIDE_RIDGE = Recipe("wide kernel ridge", True, False, 0.1, sharpness=0.5)
_NARROW_RIDGE = Recipe("narrow kernel ridge", False, False, 0.3, sharpness=1.5)
_LOGISTIC = Recipe("logistic", False, True, 0.1)
_SPARSE_LOGISTIC = Recipe("sparse logistic", True, True, 0.1, prior="sparse")
_WIDE_LOGISTIC = Recipe("wide kernel logistic", False, True, 1.0, sharpness=0.5)
_USUAL = (_FOCUSED_RIDGE, _WIDE_RIDGE, _NARROW_RIDGE, _LOGISTIC, _SPARSE_LOGISTIC)


class Effort(NamedTuple):
    """Up to `exact_rows` rows, kernels are exact; past it they have `n_landmarks`."""

    recipes: tuple[Recipe, ...]
    n_folds: int
    n_trees: int
    exact_rows: int
    n_landmarks: int
    n_prototypes: int

    def recipes_for(self, n_rows: int) -> tuple[Recipe, ...]:
        """With no landmarks to afford, logistic regression takes a kernel's place."""
        if self.n_landmarks or n_rows <= self.exact_rows:
            return self.recipes
        return tuple(_LOGISTIC if recipe.sharpness else recipe for recipe in self.recipes)

    def landmarks(self, n_rows: int, n_labels: int, rng: np.random.Generator) -> Array:
        if n_rows <= self.exact_rows:
            return np.arange(n_rows)
        affordable = min(_LANDMARK_CELLS, _LANDMARK_PRODUCTS // n_labels) // n_rows
        count = min(self.n_landmarks, max(affordable, _FEWEST_LANDMARKS))
        return np.sort(rng.permutation(n_rows)[:count])


EFFORTS = {
    1: Effort((_FOCUSED_RIDGE, _WIDE_RIDGE), 3, 0, 1500, 0, 0),
    2: Effort(_USUAL, 5, 75, 5000, 2000, 3000),
    3: Effort((*_USUAL, _WIDE_LOGISTIC), 10, 400, 14_000, 6000, 8000),
}


@dataclass(frozen=True)
class Penalised:
    """A fitted recipe. One fitted by least squares has the labels' base `rates`."""

    expansion: KernelExpansion
    intercept: Array
    rates: Array | None

    def scores(self, X: Matrix) -> Array:
        scores = self.expansion.scores(X) + self.intercept
        return scores if self.rates is None else _as_log_odds(scores, self.rates)


@dataclass(frozen=True)
class Member:
    """A model that gives log-odds, from the features under one of the two scalings."""

    by_rank: bool
    model: Penalised | Forest | Boosted


class Candidate(NamedTuple):
    """A model's log-odds of the training rows, and how to fit it for good to filled-in labels.

    `held_out` is without each row's fold. So is `best` for known cells; for an unknown one it
    comes from all rows, since no model has seen that cell.
    """

    name: str
    C: float | None
    held_out: Array
    best: Array
    finish: Callable[[Array], Member]


def try_recipe(
    recipe: Recipe, X: Matrix, folds: Folds, landmarks: Array, noise: float
) -> Candidate:
    space: KernelSpace | LinearSpace
    if recipe.sharpness:
        space = KernelSpace(X, recipe.sharpness, landmarks)
        kernel, rows = space.kernel, X[landmarks]
    else:
        space = LinearSpace(X, recipe.prior)
        kernel, rows = Kernel("linear"), eye_array(X.shape[1])
    make_loss = partial(LogisticLoss, noise=noise) if recipe.logistic else Loss
    C = folds.choose_C(space, make_loss, recipe.lowest_C)
    if noise:
        C *= _BOLDER_WITH_NOISE
    held_out, from_all, *_ = folds.fit(space, make_loss, C)
    rates = None if recipe.logistic else Loss(folds.Y).rates
    if rates is not None:
        held_out = _as_log_odds(held_out, folds.held_out_rates())
        from_all = _as_log_odds(from_all, rates)

    def finish(filled: Array) -> Member:
        # Filled cells add to the loss but little to what is known, so the penalty grows with them.
        share = float(np.sum(~np.isnan(folds.Y)) + 1) / float(np.sum(~np.isnan(filled)) + 1)
        fit = Folds.none(filled).fit(space, make_loss, folds.for_all_rows(C) * share**0.5)
        expansion = KernelExpansion(kernel, rows, fit.coefficients)
        return Member(recipe.by_rank, Penalised(expansion, fit.intercept, rates))

    best = np.where(np.isnan(folds.Y), from_all, held_out)
    return Candidate(recipe.name, C, held_out, best, finish)


def try_forest(
    X: Matrix, n_words: int, folds: Folds, n_trees: int, rng: np.random.Generator
) -> Candidate:
    groves, scores = grow_groves(X, n_words, folds, n_trees, rng)

    def finish(filled: Array) -> Member:
        return Member(True, Forest(groves, filled.astype(np.float16), n_words))

    return Candidate(FOREST, None, scores, scores, finish)


def try_boosting(
    X: Matrix,
    cuts: Cuts,
    folds: Folds,
    noise: float,
    rng: np.random.Generator,
    helps: Callable[[Array, Array], bool],
) -> Candidate | None:
    """Give up after the first batch of labels, unless it `helps(labels, held_out)` on those."""
    held_out, best = np.empty_like(folds.Y), np.empty_like(folds.Y)
    batches: list[Trees] = []
    rows = np.arange(len(folds.Y))
    for trees, by_fold in boost(X, cuts, folds, noise, rng):
        labels = trees.labels
        held_out[:, labels], best[:, labels] = by_fold[folds.of_row, rows], by_fold.mean(axis=0)
        is_probe = not batches and len(labels) < folds.Y.shape[1]
        if is_probe and not helps(labels, held_out[:, labels]):
            return None
        batches.append(trees)
    np.copyto(best, held_out, where=~np.isnan(folds.Y))
    return Candidate(BOOSTING, None, held_out, best, lambda _: Member(True, Boosted(batches)))


def _as_log_odds(scores: Array, rates: Array) -> Array:
    bend = _BEND * np.sqrt(rates * (1 - rates)) + _LEAST_BEND
    above, below = (np.clip(side / bend, -20, 80) for side in (scores, 1 - scores))
    return np.asarray(np.log(np.log1p(np.exp(above)) / np.log1p(np.exp(below))))
