"""The choice of parameters, from validation scores alone."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.jobs import Outcome

# Means that agree to this many decimals are tied, so that rounding never decides a choice.
_DECIMALS = 10


def choose(points: Sequence[str], folds: Sequence[Mapping[str, Outcome]], metric: str) -> str:
    """Return the point with the best mean over the folds. The earliest wins a tie.

    A point that failed in any fold is out, because the mean of its other folds is not comparable.
    Raises LookupError, with the cause, if no point is left.
    """
    sign = 1 if METRICS[metric].higher_is_better else -1
    means: dict[str, float] = {}
    cause = f"{metric} is undefined in every fold. Choose another select_by."
    for point in points:
        outcomes = [fold[point] for fold in folds]
        if error := next((outcome.error for outcome in outcomes if outcome.error), None):
            cause = error
            continue
        values = [outcome.metrics[metric] for outcome in outcomes]
        if defined := [value for value in values if not math.isnan(value)]:
            means[point] = round(sign * fmean(defined), _DECIMALS)
    if not means:
        raise LookupError(f"No grid point could be chosen: {cause}")
    return max(means, key=means.__getitem__)
