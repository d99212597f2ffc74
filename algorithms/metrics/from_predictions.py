"""Metrics of 0/1 predictions, over the known cells.

A row or label without a known cell is left out, and with nothing left a metric is NaN.
`zero_division` is the value of 0/0: 0, 1, or NaN to leave that row or label out too.
"""

from labelgap.algorithms.arrays import TableLike
from labelgap.algorithms.metrics.inputs import confusion
from labelgap.algorithms.metrics.registry import metric


@metric()
def subset_accuracy(Y_true: TableLike, predictions: TableLike) -> float:
    """Return the share of rows whose known cells are all predicted right."""
    return confusion(Y_true, predictions).measure("subset_accuracy")


@metric(higher_is_better=False)
def hamming_loss(Y_true: TableLike, predictions: TableLike) -> float:
    """Return the share of known cells that are predicted wrong."""
    return confusion(Y_true, predictions).measure("hamming_loss")


@metric()
def example_accuracy(
    Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0
) -> float:
    """Return the mean over rows of the Jaccard index, TP / (TP + FP + FN)."""
    return confusion(Y_true, predictions).measure("example_accuracy", zero_division)


@metric()
def example_precision(
    Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0
) -> float:
    """Return the mean over rows of TP / (TP + FP)."""
    return confusion(Y_true, predictions).measure("example_precision", zero_division)


@metric()
def example_recall(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return the mean over rows of TP / (TP + FN)."""
    return confusion(Y_true, predictions).measure("example_recall", zero_division)


@metric()
def example_f1(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return the mean over rows of 2 TP / (2 TP + FP + FN)."""
    return confusion(Y_true, predictions).measure("example_f1", zero_division)


@metric()
def micro_accuracy(Y_true: TableLike, predictions: TableLike) -> float:
    """Return the share of known cells that are predicted right."""
    return confusion(Y_true, predictions).measure("micro_accuracy")


@metric()
def micro_precision(
    Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0
) -> float:
    """Return TP / (TP + FP) over all known cells."""
    return confusion(Y_true, predictions).measure("micro_precision", zero_division)


@metric()
def micro_recall(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return TP / (TP + FN) over all known cells."""
    return confusion(Y_true, predictions).measure("micro_recall", zero_division)


@metric()
def micro_f1(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return 2 TP / (2 TP + FP + FN) over all known cells."""
    return confusion(Y_true, predictions).measure("micro_f1", zero_division)


@metric()
def macro_accuracy(Y_true: TableLike, predictions: TableLike) -> float:
    """Return the mean over labels of the share of known cells that are predicted right."""
    return confusion(Y_true, predictions).measure("macro_accuracy")


@metric()
def macro_precision(
    Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0
) -> float:
    """Return the mean over labels of TP / (TP + FP)."""
    return confusion(Y_true, predictions).measure("macro_precision", zero_division)


@metric()
def macro_recall(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return the mean over labels of TP / (TP + FN)."""
    return confusion(Y_true, predictions).measure("macro_recall", zero_division)


@metric()
def macro_f1(Y_true: TableLike, predictions: TableLike, *, zero_division: float = 0) -> float:
    """Return the mean over labels of 2 TP / (2 TP + FP + FN)."""
    return confusion(Y_true, predictions).measure("macro_f1", zero_division)
