"""Many metrics at once, sharing their checks and sorts."""

import math

import numpy as np

from labelgap.algorithms.arrays import Array, TableLike
from labelgap.algorithms.metrics.counts import Confusion
from labelgap.algorithms.metrics.from_scores import DEFAULT_K
from labelgap.algorithms.metrics.inputs import Truth
from labelgap.algorithms.metrics.ranks import Ranking
from labelgap.algorithms.metrics.registry import METRICS


def evaluate(
    Y_true: TableLike, scores: TableLike, predictions: TableLike, k: int = DEFAULT_K
) -> dict[str, float]:
    """Return every metric with its default options, in the order of `METRICS`."""
    truth = Truth(Y_true)
    rows = Ranking(truth.positive, truth.negative, truth.check_scores(scores))
    confusion = Confusion(truth.positive, truth.negative, truth.check_binary(predictions))
    return {
        name: metric.function(
            Y_true,
            rows if metric.takes_scores else confusion,
            **({"k": k} if metric.takes_k else {}),
        )
        for name, metric in METRICS.items()
    }


def per_label(Y_true: TableLike, scores: TableLike, predictions: TableLike) -> dict[str, Array]:
    """Return each label's `auc` and `f1`, with NaN where one is undefined."""
    truth = Truth(Y_true)
    labels = Ranking(truth.positive, truth.negative, truth.check_scores(scores)).by_label()
    confusion = Confusion(truth.positive, truth.negative, truth.check_binary(predictions))
    is_known = (truth.positive | truth.negative).any(axis=0)
    f1 = np.full(truth.positive.shape[1], np.nan)
    f1[is_known] = confusion.of_each_group("macro_f1", math.nan)
    return {"auc": labels.auc_of_each_row(), "f1": f1}


def recovery(Y_true: TableLike, estimates: TableLike, cells: TableLike) -> dict[str, float]:
    """Score estimates in [0, 1] on the known cells that the boolean mask `cells` selects, pooled.

    `recovery_auprc` is the area under the precision-recall curve, NaN unless the cells hold both
    classes. `recovery_f1` takes estimates above 0.5 as positive, and is NaN where it is 0/0.
    """
    truth = Truth(Y_true)
    values, chosen = truth.check_scores(estimates, "estimates"), truth.check_binary(cells, "cells")
    positive, negative, values = (
        matrix[chosen][None] for matrix in (truth.positive, truth.negative, values)
    )
    return {
        "recovery_auprc": Ranking(positive, negative, values).average_precision(),
        "recovery_f1": Confusion(positive, negative, values > 0.5).measure("micro_f1", math.nan),
    }
