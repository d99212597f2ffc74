"""Rows that are not records: a repeated header, totals, and notes under the table."""

import numpy as np
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.header import tidy_name
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct
from labelgap.pipeline.readers.words import as_number, matches
from labelgap.pipeline.tables.numerals import readings

_TOTAL = (
    r"(?:(?:grand |sub-?)?tota(?:ls?|le|al|ux)|sum|summe|somme|suma|gesamt\pL*|ergebnis|"
    r"average|mean|median|mittelwert|moyenne|count|итого|合计|总计|合計)"
)
_MAX_FIGURES = 50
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
    # A record may well hold the numbers that name a data frame's columns.
    can_tell = len(named) > 1 and any(as_number(name) is None for _, name in named)
    repeats = np.full(sheet.n_rows, can_tell)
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
    steps = np.diff(np.concatenate([part.positions for part in sheet.parts])[: row + 1])
    # Records may span lines or have blank ones between them, and a note starts at the margin.
    usual_step = steps[: start - 1][-_MAX_FOOTER_ROWS:].max(initial=1)
    is_set_apart = steps[start - 1 :].max() > usual_step and filled[row, filled.any(axis=0)][0]
    is_phrase = matches(sheet.words(int(filled[row].argmax())), r"(?s).*\pL.* .*")
    return bool(is_set_apart or (is_phrase[row] and not is_phrase[:start].any()))


def _worded_cells(sheet: Sheet, row: int, filled: Array) -> list[int]:
    """Return the first two columns in which the row holds something other than a number."""
    found: list[int] = []
    for index in np.flatnonzero(filled[row]).tolist():
        if len(found) < 2 and readings(sheet.known(index)[row : row + 1]).unreadable.any():
            found.append(index)
    return found


def _figures(sheet: Sheet, row: int, filled: Array) -> list[Array]:
    """Return the columns in which the row has a number other than 0, as far down as the row."""
    figures: list[Array] = []
    for index in np.flatnonzero(filled[row]).tolist():
        point, comma, _ = found = readings(sheet.known(index)[: row + 1])
        numbers = comma if found.marks == {","} else point
        if 0 < abs(numbers[-1]) < np.inf:
            figures.append(np.nan_to_num(numbers))
        if len(figures) == _MAX_FIGURES:
            break
    return figures


def _named_totals(sheet: Sheet, row: int, filled: Array, expected: Array) -> Array | None:
    """If the row is called a total and lacks what records have, return it and its subtotals."""
    if filled[row, expected].all() or len(worded := _worded_cells(sheet, row, filled)) != 1:
        return None
    names = sheet.words(worded[0])
    is_short = np.asarray(pc.count_substring(names, " ").fill_null(0)) < 4
    totals = matches(names, f"(?i:(?:.* )?{_TOTAL}(?:[ :].*)?)") & is_short
    totals &= (filled == filled[row]).all(axis=1)
    # Under a column of texts, a short one with no label yet may hold such a word.
    has_figures = filled[row].sum() > 1 or expected.sum() > 2
    names_records = names[row] in names.filter(filled[:, expected].all(axis=1)).unique()
    if not totals[row] or not has_figures or totals.mean() >= 0.5 or names_records:
        return None
    if matches(names[row : row + 1], f"(?i:{_TOTAL} ?:?)")[0]:
        return totals
    # "Total Recall" is a film, but "Total for Leeds" has figures beyond those of any record.
    records = ~totals[: row + 1]
    beyond = [each[-1] > each[records].max(initial=0) for each in _figures(sheet, row, filled)]
    return totals if 2 * sum(beyond) > len(beyond) else None


def _adds_up(sheet: Sheet, row: int, filled: Array) -> bool:
    if filled[row].all() or len(worded := _worded_cells(sheet, row, filled)) > 1:
        return False
    if filled[row, 0] and not worded:  # A total has its name, or nothing, in the first column.
        return False
    figures = _figures(sheet, row, filled)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [each for each in figures if np.isclose(each[:-1].sum(), each[-1], 1e-4, 0)]
    # Among many columns of counts, one is a sum by chance.
    is_telling = any((each > 0).sum() > _MIN_SUMMED and each[:-1].max() < each[-1] for each in sums)
    return is_telling and 2 * len(sums) >= len(figures)
