"""Checks of what is compared with the truth: scores, predictions and cell masks."""

import numpy as np

from labelgap.algorithms.arrays import Array, TableLike
from labelgap.algorithms.labels import as_numbers, column_names, label_masks, name_cell, sparse_ones
from labelgap.algorithms.metrics.counts import Confusion
from labelgap.algorithms.metrics.ranks import Ranking


class Truth:
    """Checked true labels, as boolean matrices. An unknown cell is in neither."""

    def __init__(self, Y_true: TableLike) -> None:
        self.positive, self.negative = label_masks(Y_true, "Y_true")
        self._names = column_names(Y_true)

    def check_scores(self, scores: TableLike, name: str = "scores") -> Array:
        """Return the scores as finite floats."""
        cells = as_numbers(scores, name)
        self._require_same_layout(cells, scores, name)
        if cells.dtype not in (np.float32, np.float64):
            cells = cells.astype(np.float64)
        # One product finds NaN and infinity at the speed of memory; overflow is told apart below.
        flat = cells.ravel(order="K")
        with np.errstate(all="ignore"):
            if not np.isfinite(flat @ flat):
                _require(np.isfinite(cells), scores, name, "be finite")
        return cells

    def check_binary(self, table: TableLike, name: str = "predictions") -> Array:
        """Return a table of 0 and 1 as booleans."""
        try:
            ones, zeros = label_masks(table, name)
            is_binary = np.count_nonzero(ones) + np.count_nonzero(zeros) == ones.size
        except ValueError:
            is_binary = False  # Its message would allow NaN, so the fault is described below.
        if not is_binary:
            _require(np.isin(as_numbers(table, name), (0, 1)), table, name, "hold only 0 and 1")
        self._require_same_layout(ones, table, name)
        return ones

    def _require_same_layout(self, cells: Array, table: TableLike, name: str) -> None:
        if cells.shape != self.positive.shape:
            raise ValueError(
                f"{name} must have the shape of Y_true, {self.positive.shape}, "
                f"but the shape is {cells.shape}."
            )
        names = column_names(table)
        if names and self._names and names != self._names and set(names) == set(self._names):
            raise ValueError(
                f"{name} must have the columns of Y_true in their order, {self._names}, "
                f"but the order is {names}."
            )


def ranking(Y_true: TableLike, scores: TableLike, top: int | None = None) -> Ranking:
    """Check and rank the scores, unless `evaluate` has done so."""
    if isinstance(scores, Ranking):
        return scores
    truth = Truth(Y_true)
    return Ranking(truth.positive, truth.negative, truth.check_scores(scores), top)


def confusion(Y_true: TableLike, predictions: TableLike) -> Confusion:
    """Check and count the predictions, unless `evaluate` has done so."""
    if isinstance(predictions, Confusion):
        return predictions
    positive, predicted = sparse_ones(Y_true), sparse_ones(predictions)
    if positive is not None and predicted is not None and positive.shape == predicted.shape:
        return Confusion(positive, None, predicted)
    truth = Truth(Y_true)
    return Confusion(truth.positive, truth.negative, truth.check_binary(predictions))


def _require(valid: Array, table: TableLike, name: str, demand: str) -> None:
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        value = float(as_numbers(table, name)[row, column])
        raise ValueError(
            f"{name} must {demand}, but {name_cell(table, name, row, column)} is {value:.10g}."
        ) from None
