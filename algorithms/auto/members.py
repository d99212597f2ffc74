"""The models that score labels from features alone, and how many of them each effort affords."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.auto.dual import LogisticLoss, Loss
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.forest import Forest
from labelgap.algorithms.auto.spaces import KernelSpace, LinearSpace
from labelgap.algorithms.solvers.kernels import Kernel, KernelExpansion

# A least-squares score is read as a probability, with its ends bent over this many of the
# label's standard deviations.
_BEND, _LEAST_BEND = 0.3, 0.005
_LANDMARK_CELLS = 200_000_000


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

    def landmarks(self, n_rows: int, rng: np.random.Generator) -> Array:
        if n_rows <= self.exact_rows:
            return np.arange(n_rows)
        return np.sort(rng.permutation(n_rows)[: min(self.n_landmarks, _LANDMARK_CELLS // n_rows)])


EFFORTS = {
    1: Effort((_FOCUSED_RIDGE, _WIDE_RIDGE), 3, 0, 1500, 500, 0),
    2: Effort(_USUAL, 5, 100, 5000, 2000, 3000),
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

    name: str
    by_rank: bool
    C: float | None
    model: Penalised | Forest


class Trained(NamedTuple):
    """A member with its scores of the training rows: without each row's fold, and at their best.

    The `best` score of an unknown cell comes from the model on all rows, which has not seen it.
    """

    member: Member
    held_out: Array
    best: Array


def train(recipe: Recipe, X: Matrix, folds: Folds, landmarks: Array, noise: float) -> Trained:
    space = (
        KernelSpace(X, recipe.sharpness, landmarks)
        if recipe.sharpness
        else LinearSpace(X, recipe.prior)
    )
    make_loss = partial(LogisticLoss, noise=noise) if recipe.logistic else Loss
    C = folds.choose_C(space, make_loss, recipe.lowest_C)
    fit = folds.fit(space, make_loss, C)
    if isinstance(space, KernelSpace):
        expansion = KernelExpansion(space.kernel, X[landmarks], fit.coefficients)
    else:
        expansion = KernelExpansion(Kernel("linear"), eye_array(X.shape[1]), fit.coefficients)
    held_out, refitted, rates = fit.held_out, fit.refitted, None
    if not recipe.logistic:
        rates = Loss(folds.Y).rates
        held_out = _as_log_odds(held_out, folds.held_out_rates())
        refitted = _as_log_odds(refitted, rates)
    member = Member(recipe.name, recipe.by_rank, C, Penalised(expansion, fit.intercept, rates))
    return Trained(member, held_out, np.where(np.isnan(folds.Y), refitted, held_out))


def _as_log_odds(scores: Array, rates: Array) -> Array:
    bend = _BEND * np.sqrt(rates * (1 - rates)) + _LEAST_BEND
    above, below = (np.clip(side / bend, -20, 80) for side in (scores, 1 - scores))
    return np.asarray(np.log(np.log1p(np.exp(above)) / np.log1p(np.exp(below))))
