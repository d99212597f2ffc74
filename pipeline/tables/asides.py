"""Rows that are not records: a repeated header, totals, and notes under the table."""

import numpy as np
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.header import tidy_name
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct
from labelgap.pipeline.readers.words import matches
from labelgap.pipeline.tables.numerals import readings

_TOTAL = (
    r"(?i:(?:.* )?(?:(?:sub-?)?tota(?:ls?|le|al|ux)|sum|summe|somme|suma|gesamt\pL*|ergebnis|"
    r"average|mean|median|mittelwert|moyenne|count|итого|合计|总计|合計)(?:[ :].*)?)"
)
_MAX_FOOTER_ROWS = 10
# With fewer numbers, one can equal the sum of the others by chance.
_MIN_SUMMED = 5
_USUALLY_FILLED = 0.9


def without_asides(sheet: Sheet) -> Sheet:
    """Return the sheet's records. Its other rows are still written back."""
    aside = _repeats_header(sheet)
    filled = np.column_stack([np.asarray(column.is_valid()) for column in sheet.columns])
    first = max(sheet.n_rows - _MAX_FOOTER_ROWS, 2)
    # What every record has. A column of a few words may be a label, which a record can lack.
    expected = filled[:first].mean(axis=0) >= _USUALLY_FILLED
    expected &= [len(column[: min(first, 1000)].unique()) > 4 for column in sheet.columns]
    for row in reversed(range(first, sheet.n_rows)):
        if _is_note(sheet, row, filled, expected) or _adds_up(sheet, row, filled):
            aside[row] = True
        elif (totals := _named_totals(sheet, row, filled, expected)) is not None:
            aside |= totals
        elif not aside[row]:
            break
    return sheet.without(aside) if aside.any() else sheet


def _repeats_header(sheet: Sheet) -> Array:
    named = [(index, name) for index, name in enumerate(sheet.names) if name]
    repeats = np.full(sheet.n_rows, len(named) > 1)
    for index, name in named:
        if repeats.any():
            words, codes = distinct(sheet.columns[index].filter(repeats))
            repeats[repeats] = np.array([*(tidy_name(word) == name for word in words), 0])[codes]
    return repeats


def _is_note(sheet: Sheet, row: int, filled: Array, expected: Array) -> bool:
    """A note is a lone cell. So is a text with no label yet, unless records have more features."""
    if filled[row].sum() != 1 or (expected & ~filled[row]).sum() < 2:
        return False
    start = int(np.flatnonzero(filled[:row].sum(axis=1) > 1).max(initial=0)) + 1
    steps = np.diff(np.concatenate([part.positions for part in sheet.parts])[start - 1 : row + 1])
    is_phrase = matches(sheet.words(int(filled[row].argmax())), r"(?s).*\pL.* .*")
    return bool(steps.max() > 1 or (is_phrase[row] and not is_phrase[:start].any()))


def _worded_cells(sheet: Sheet, row: int, filled: Array) -> list[int]:
    """Return the first two columns in which the row holds something other than a number."""
    found: list[int] = []
    for index in np.flatnonzero(filled[row]).tolist():
        if len(found) < 2 and readings(sheet.known(index)[row : row + 1]).unreadable.any():
            found.append(index)
    return found


def _named_totals(sheet: Sheet, row: int, filled: Array, expected: Array) -> Array | None:
    """If the row is called a total and lacks what records have, return it and its subtotals."""
    if filled[row, expected].all() or len(worded := _worded_cells(sheet, row, filled)) != 1:
        return None
    names = sheet.words(worded[0])
    is_short = np.asarray(pc.count_substring(names, " ").fill_null(0)) < 4
    totals = matches(names, _TOTAL) & is_short & (filled == filled[row]).all(axis=1)
    # Under a column of texts, a short one with no label yet may hold such a word.
    has_figures = filled[row].sum() > 1 or expected.sum() > 2
    return totals if totals[row] and has_figures and totals.mean() < 0.5 else None


def _adds_up(sheet: Sheet, row: int, filled: Array) -> bool:
    if filled[row].all() or len(worded := _worded_cells(sheet, row, filled)) > 1:
        return False
    if filled[row, 0] and not worded:  # A total has its name, or nothing, in the first column.
        return False
    for index in np.flatnonzero(filled[row]).tolist():
        for numbers in readings(sheet.known(index)[: row + 1])[:2]:
            above, last = np.nan_to_num(numbers[:-1]), numbers[-1]
            is_largest = (above > 0).sum() >= _MIN_SUMMED and above.max() < last < np.inf
            if is_largest and np.isclose((above / last).sum(), 1, rtol=1e-4):
                return True
    return False
