"""What an earlier `fill` or `predict` has left in a table."""

from collections import defaultdict

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.choosing import ADDED_COLUMN
from labelgap.pipeline.readers.sheets.sheet import Sheet
from labelgap.pipeline.tables.numerals import read_numbers


def added_columns(sheet: Sheet, label_columns: list[int], names: list[str]) -> dict[str, list[int]]:
    """Return the columns that were added for each label, oldest first.

    A score to the left of the labels is the table's own, like `risk_score` before `risk`.
    """
    labels = {*names, *(sheet.names[index] for index in label_columns)}
    found = defaultdict(list)
    for index, name in enumerate(sheet.names):
        added = ADDED_COLUMN.fullmatch(name)
        if added and added[1] in labels and (added[2] != "score" or index > min(label_columns)):
            found[added[1]].append(index)
    return dict(found)


def model_labelled(sheet: Sheet, label_columns: list[int], names: list[str], Y: Array) -> Array:
    """Mark the cells that `fill` has filled, unless somebody has changed them since."""
    chances, added = np.full(Y.shape, np.nan), added_columns(sheet, label_columns, names)
    for label, name in enumerate(names):
        for index in added.get(name, []):
            if "_predicted" in sheet.names[index].removeprefix(name):
                break  # The chances that follow are about that column, not the label's own.
            found = read_numbers(sheet, index)[0]
            # Only `fill` leaves gaps, beside the cells that were known.
            if np.isnan(found).any() and not (np.abs(found - 0.5) > 0.5).any():
                np.copyto(chances[:, label], found, where=~np.isnan(found))
    return np.asarray(~np.isnan(chances) & ((chances > 0.5) == Y))
