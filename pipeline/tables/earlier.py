"""What an earlier `fill` or `predict` has left in a table."""

import re
from collections import defaultdict
from itertools import takewhile

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.choosing import ADDED_COLUMN
from labelgap.pipeline.readers.sheets.sheet import Sheet
from labelgap.pipeline.tables.numerals import read_numbers

DIGITS = 4
"""The decimals of the chances that the commands write."""

_FEW, _CORRECTED = 3, 0.1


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
        # The chances after a column of predictions are about that column, not the label's own.
        columns = takewhile(
            lambda index: not re.search(r"_predicted(_\d+)?$", sheet.names[index]),
            added.get(name, []),
        )
        for index in reversed(list(columns)):
            found = read_numbers(sheet, index)[0]
            newest = np.where(np.isnan(chances[:, label]), found, np.nan)
            is_tag = name not in sheet.names  # Tags are filled or left blank a row at a time.
            if _is_from_fill(found) and (is_tag or _decided(newest, Y[:, label])):
                np.copyto(chances[:, label], newest, where=~np.isnan(newest))
    return np.asarray(~np.isnan(chances) & ((chances > 0.5) == Y))


def _is_from_fill(found: Array) -> bool:
    """Only `fill` writes rounded chances with gaps, beside the cells that were known."""
    given = found[~np.isnan(found)]
    are_chances = np.allclose(given, given.clip(0, 1).round(DIGITS), rtol=0, atol=1e-7)
    return are_chances and len(given) < len(found)


def _decided(chances: Array, y: Array) -> bool:
    """Tell whether a label's cells follow from the chances, but for a few corrections.

    A table's own scores only tend to agree with the label. Were they taken for `fill`'s, none but
    the cells that contradict them would be left to learn from.
    """
    sureness, agrees = np.abs(chances - 0.5), (chances > 0.5) == y
    agrees &= ~np.isnan(chances)
    # Cells below the least confidence were left blank.
    due = sureness >= sureness[agrees].min(initial=np.inf)
    says_yes = np.where(np.isnan(y), chances > 0.5, y == 1)
    sides = due & says_yes, due & ~says_yes  # Apart, since any low score agrees with a rare label.
    return all((side & ~agrees).sum() <= _FEW + _CORRECTED * side.sum() for side in sides)
