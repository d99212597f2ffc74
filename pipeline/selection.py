"""The choice of parameters, from validation scores alone."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypeAlias

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.jobs import Outcome

Folds: TypeAlias = Sequence[Mapping[str, Outcome]]

# Means that agree to this many decimals are tied, so that rounding never decides a choice.
_DECIMALS = 10


def choose(points: Sequence[str], folds: Folds, metric: str) -> str:
    """Return the point with the best mean over the folds. The earliest wins a tie.

    A point that failed in any fold is out, because the mean of its other folds is not comparable.
    Raises LookupError, with the cause, if no point is left.
    """
    merits = _merits(points, folds, metric)
    best = max(points, key=merits.__getitem__)
    if merits[best] == -math.inf:
        errors = (fold[point].error for point in points for fold in folds)
        undefined = f"{metric} is undefined in every fold. Choose another select_by."
        raise LookupError(f"No grid point could be chosen: {next(filter(None, errors), undefined)}")
    return best


def survivors(points: Sequence[str], folds: Folds, metric: str, halving: int) -> list[str]:
    """Return the points that go on to the next fold, in their order."""
    merits = _merits(points, folds, metric)
    if max(merits.values()) == -math.inf:
        return list(points)  # These folds say nothing about which is better.
    ranked = sorted(points, key=merits.__getitem__, reverse=True)
    kept = set(ranked[: count_survivors(len(points), halving)])
    return [point for point in points if point in kept]


def count_survivors(n_points: int, halving: int) -> int:
    """Two always remain, so that the last choice rests on every fold."""
    return max(math.ceil(n_points / halving), 2)


def _merits(points: Sequence[str], folds: Folds, metric: str) -> dict[str, float]:
    sign = 1 if METRICS[metric].higher_is_better else -1
    merits = dict.fromkeys(points, -math.inf)
    for point in points:
        outcomes = [fold[point] for fold in folds]
        if not any(outcome.error for outcome in outcomes):
            values = [outcome.metrics[metric] for outcome in outcomes]
            if defined := [value for value in values if not math.isnan(value)]:
                merits[point] = round(sign * fmean(defined), _DECIMALS)
    return merits
