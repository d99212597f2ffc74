"""Metrics of scores. Only known cells are ranked, and ties count against the model.

A row without a known positive is left out. So is a row without a known negative, which any scores
would get right, except in `coverage`. With nothing left, a metric is NaN.
"""

from typing import Literal, overload

import numpy as np

from labelgap.algorithms.arrays import Array, TableLike
from labelgap.algorithms.metrics.inputs import ranking
from labelgap.algorithms.metrics.registry import metric
from labelgap.algorithms.parameters import check_choice

DEFAULT_K = 3


@metric(higher_is_better=False)
def one_error(Y_true: TableLike, scores: TableLike) -> float:
    """Return the share of rows in which a negative has the top score, or ties for it."""
    return ranking(Y_true, scores, top=1).one_error()


@metric(higher_is_better=False)
def coverage(Y_true: TableLike, scores: TableLike, *, normalize: bool = False) -> float:
    """Return the mean rank of a row's deepest positive, less 1 (scikit-learn does not subtract 1).

    `normalize` divides each row's value by its number of known labels.

    >>> coverage([[0, 1, 0, 1]], [[0.9, 0.8, 0.1, 0.3]])
    2.0
    """
    return ranking(Y_true, scores).coverage(normalize)


@metric(higher_is_better=False)
def ranking_loss(Y_true: TableLike, scores: TableLike) -> float:
    """Return the mean share of a row's (positive, negative) pairs that are reversed or tied."""
    return ranking(Y_true, scores).ranking_loss()


@metric()
def average_precision(Y_true: TableLike, scores: TableLike) -> float:
    """Return the share of positives among the labels that score at least as high as a positive.

    The share is averaged over each row's positives, and then over rows.
    """
    return ranking(Y_true, scores).average_precision()


@metric()
def micro_auc(Y_true: TableLike, scores: TableLike, *, ties: str = "against") -> float:
    """Return the area under the ROC curve of all known cells, pooled.

    A tied pair earns nothing, or half with `ties="half"`, as in scikit-learn.
    """
    return ranking(Y_true, scores).pooled().auc(_is_half_credit(ties))


@overload
def macro_auc(
    Y_true: TableLike, scores: TableLike, *, ties: str = ..., return_skipped: Literal[False] = ...
) -> float: ...
@overload
def macro_auc(
    Y_true: TableLike, scores: TableLike, *, ties: str = ..., return_skipped: Literal[True]
) -> tuple[float, Array]: ...
@metric()
def macro_auc(
    Y_true: TableLike, scores: TableLike, *, ties: str = "against", return_skipped: bool = False
) -> float | tuple[float, Array]:
    """Return the mean area under the ROC curve of the labels whose known cells hold both classes.

    `ties` is as in `micro_auc`. With `return_skipped`, the other labels' indices are returned too.
    """
    labels = ranking(Y_true, scores).by_label()
    area = labels.auc(_is_half_credit(ties))
    return (area, np.flatnonzero(~labels.defined)) if return_skipped else area


@metric()
def precision_at_k(Y_true: TableLike, scores: TableLike, k: int = DEFAULT_K) -> float:
    """Return the mean share of positives in a row's k best known labels, or in all if fewer."""
    return ranking(Y_true, scores, top=k).precision_at_k(k)


@metric()
def ndcg_at_k(Y_true: TableLike, scores: TableLike, k: int = DEFAULT_K) -> float:
    """Return the mean gain of a row's k best known labels, as a share of the best possible gain.

    A positive at rank r gains 1 / log2(r + 1).
    """
    return ranking(Y_true, scores, top=k).ndcg_at_k(k)


def _is_half_credit(ties: str) -> bool:
    check_choice("ties", ties, ("against", "half"))
    return ties == "half"
