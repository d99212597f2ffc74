"""Give each cell of a table a chance of a yes, from a model that was not shown the cell."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.label_statistics import positive_shares
from labelgap.algorithms.learners import AutoLabeler
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.tables.duplicates import without_copies
from labelgap.pipeline.tables.remoteness import Remoteness, find_remoteness
from labelgap.pipeline.tables.training import Progress, check_labels, fit_labels, learning

_FOLDS = 5
_NEARLY_ALL = 0.8
_FEWEST_ROWS = 30


class Judgement(NamedTuple):
    chances: Array
    checks: Array
    """For known cells that stand in for the blank ones, the chance as if blank. Otherwise NaN."""


def judge_cells(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Judgement:
    check_labels(data, only_positive)
    data, places = without_copies(data)
    known = ~np.isnan(data.Y)
    with learning():
        remoteness = None if only_positive.any() else find_remoteness(data)
        part = 1 if remoteness is None else 0.5
        chances = _chances(data, learner, only_positive, lambda share: progress(part * share))
        chances[:, ~known.any(axis=0)] = np.nan
        checks = np.where(known & ~only_positive, chances, np.nan)
        if remoteness is not None:
            chances, checks = _allow_for(remoteness, data, learner, chances, progress)
    return Judgement(chances[places], checks[places])


def _chances(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Array:
    trained, Y = fit_labels(data, learner, only_positive, progress), data.Y
    chances = trained.learners.complete(trained.X, Y)
    if isinstance(learner, AutoLabeler):
        for labels, member in trained.learners.groups:
            rows, columns, errors = member.suspect_cells(trained.X, Y[:, labels])
            chances[rows, labels[columns]] = np.abs(Y[rows, labels[columns]] - errors)
        return chances
    folds = np.random.default_rng(0).integers(_FOLDS, size=Y.shape)
    for fold in range(_FOLDS):
        progress((1 + fold) / (1 + _FOLDS))
        held_out = (folds == fold) & ~np.isnan(Y)
        rest, model = np.where(held_out, np.nan, Y), clone(learner, safe=False)
        model.fit(trained.X, rest)
        chances[held_out] = model.complete(trained.X, rest)[held_out]
    return chances


def _allow_for(
    remoteness: Remoteness, data: Dataset, learner: Any, chances: Array, progress: Progress
) -> Judgement:
    """Hold rows out with their surroundings, and make blank cells only as sure as those prove."""
    Y, known = data.Y, ~np.isnan(data.Y)
    if not (hold_outs := list(remoteness.hold_outs())):
        return Judgement(chances, np.where(known, chances, np.nan))
    warnings.warn(
        "Labelled rows are more like each other than like the blank ones, so each is checked "
        "without its closest neighbours.",
        stacklevel=1,
    )

    def estimate(rows: Array, given: Array) -> Array:
        """Learn from some rows alone, and estimate the cells that are not given."""
        taught, neither = np.full(Y.shape, np.nan), np.zeros(Y.shape[1], dtype=bool)
        taught[rows] = Y[rows]
        trained = fit_labels(replace(data, Y=taught), learner, neither, lambda share: None)
        return trained.learners.complete(trained.X, given)

    def check(rows: Array) -> Array:
        checks = np.full(Y.shape, np.nan)
        for hidden, alone in hold_outs:
            checks[alone] = estimate(np.setdiff1d(rows, hidden), np.full(Y.shape, np.nan))[alone]
        return np.where(known, checks, np.nan)

    checks = check(remoteness.labelled)
    progress(0.8)
    if remoteness.share < _NEARLY_ALL:
        # A plain seed would repeat the draws of a user who blanked rows with it.
        as_usual = np.random.default_rng([0, 1]).random((len(Y), 1)) > remoteness.share
        checks = np.where(as_usual & ~np.isnan(checks), chances, checks)
    elif (
        _FEWEST_ROWS <= len(few := remoteness.spread_out()) < _NEARLY_ALL * len(remoteness.labelled)
    ):
        # A learner that tunes itself on close rows learns to look them up, which helps no blank.
        thinned = check(few)
        if np.nansum((thinned - Y) ** 2) < np.nansum((checks - Y) ** 2):
            checks, chances = thinned, np.where(known, chances, estimate(few, Y))
    rates = np.where(known.any(axis=0), positive_shares(Y), np.nan)
    claimed = checks - rates
    trust = np.clip(np.nansum(claimed * (Y - rates)) / (np.nansum(claimed**2) or 1), 0, 1)
    shrunk = rates + trust * (chances - rates)
    return Judgement(np.where(known, chances, shrunk), rates + trust * claimed)
