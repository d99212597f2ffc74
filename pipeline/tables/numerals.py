"""Numbers as spreadsheets show them: 1.5, 1,5, $1,200.50, 1 200, (12), 15%, 70 kg or <5."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.sheet import Sheet
from labelgap.pipeline.readers.words import matches

_DRESSED = (
    r"^(?P<before>(?:[-+−–('<>≤≥~ \p{Sc}]|USD|EUR|GBP|CHF|R\$)*)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?)"  # noqa: RUF001
    r" ?(?P<unit>[%°\p{Sc}]?\pL{0,6}(?:/\pL{1,3})?)(?P<after>[-)]?)$"
)
_GROUPING = "['’ ]"  # noqa: RUF001
PLACEHOLDER = r"(?i:[-–—.?]+|none|nil|unknown|missing|pending|tb[acd]|n\.?d\.?|#[\pL/0]+[!?])"
"""Among numbers or dates, these stand for a cell with none."""
# Excel's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = r"^(\p{Sc} *-|- *\p{Sc})$"
_THOUSANDS_OR_DECIMALS = r"[+-]?(?:\d+|[1-9]\d{0,2}\.\d{3})"


class Readings(NamedTuple):
    """Each cell's value under either decimal mark, with NaN where that mark does not fit."""

    point: Array
    comma: Array
    filled: Array

    @property
    def unreadable(self) -> Array:
        return np.asarray(self.filled & np.isnan(self.point) & np.isnan(self.comma))

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return {mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()}


def readings(cells: Any) -> Readings:
    if (plain := _plain(cells)) is not None:
        filled = ~np.isnan(plain)
        is_text = not pa.types.is_floating(cells.type)
        return Readings(plain, np.where(is_text & (plain != plain.round()), np.nan, plain), filled)
    filled = np.asarray(cells.is_valid()) & ~matches(cells, PLACEHOLDER)
    parts = pc.extract_regex(pc.replace_substring_regex(cells, _ACCOUNTING_ZERO, "0"), _DRESSED)
    before, digits, unit, after = parts.flatten()
    scale = np.where(matches(before, ".*[-−–(].*") | matches(after, "-"), -1.0, 1.0)
    scale[matches(unit, "%")] /= 100
    # One unit can be dropped, but 5 kg and 5 lb differ, and 1.O is a slip of the pen.
    has_unit = matches(unit, r".*\pL.*")
    if has_unit.any():
        units = pc.utf8_lower(unit.filter(has_unit)).unique()
        if len(units) > 1 or has_unit.sum() < filled.sum() / 2:
            scale[has_unit] = np.nan
    return Readings(scale * _parse(digits, ".", ","), scale * _parse(digits, ",", "."), filled)


def read_numbers(
    sheet: Sheet, index: int, usual_mark: str | None = None
) -> tuple[Array, str | None]:
    """Return a column's numbers, and its decimal mark if the cells needed one other than plain.

    A cell such as 1,200 is read like the column's other cells, or else like the other columns,
    or else by `usual_mark`, or else as files with this delimiter usually are. A word gives NaN.
    """
    found = readings(sheet.known(index))
    doubtful = (found.point < found.comma) | (found.point > found.comma)
    mark = "," if found.marks == {","} else None
    if doubtful.any():
        marks = found.marks or _marks_of_sheet(sheet)
        mark = min(marks) if len(marks) == 1 else usual_mark or _guess(sheet, found, doubtful)
        if mark is None:
            sheet.refuse(
                doubtful,
                index,
                "has a mark that may separate thousands or decimals. Save the file with one "
                "decimal mark and no thousands separators, or `ignore` the column.",
            )
    first, second = (found.comma, found.point) if mark == "," else (found.point, found.comma)
    numbers = np.where(np.isnan(first), second, first)
    cause = "is not a finite number. Correct it, or empty the cell."
    sheet.refuse(np.isinf(numbers), index, cause)
    return numbers, mark


def _guess(sheet: Sheet, found: Readings, doubtful: Array) -> str | None:
    has_commas = (np.abs(found.point) > np.abs(found.comma)).any()
    if found.marks or (has_commas and (np.abs(found.point) < np.abs(found.comma)).any()):
        return None
    if has_commas:
        return {",": ".", ";": ","}.get(sheet.delimiter)
    # Among whole numbers, 1.200 may well be 1200: with semicolons, or because of its last zero.
    is_odd = sheet.delimiter == ";" or (found.comma[doubtful] % 10 == 0).any()
    return None if is_odd and (found.filled > doubtful).any() else "."


@lru_cache(maxsize=1)
def _marks_of_sheet(sheet: Sheet) -> set[str]:
    columns = (readings(sheet.known(index)) for index in range(len(sheet.names)))
    return {mark for column in columns if not column.unreadable.any() for mark in column.marks}


def _plain(cells: Any) -> Array | None:
    """Return the numbers if Arrow can read them, and their points cannot separate thousands."""
    try:
        numbers: Array = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    # A value such as 0.5 settles it, and spares the slower look at how the cells are written.
    if pa.types.is_floating(cells.type) or ((np.abs(numbers) < 1) & (numbers != 0)).any():
        return numbers
    if not pc.any(pc.match_substring(cells, ".")).as_py():
        return numbers
    written = cells.drop_null()
    doubtful = all(matches(part, _THOUSANDS_OR_DECIMALS).all() for part in (written[:50], written))
    return None if doubtful else numbers


def _parse(digits: Any, decimal: str, thousands: str) -> Array:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    pattern = rf"(?:{whole}|\d{{1,3}}(?:{_GROUPING}\d{{3}})+)(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    digits = pc.if_else(matches(digits, pattern), digits, None)
    digits = pc.replace_substring_regex(digits, f"[{thousands}]|{_GROUPING}", "")
    numbers = pc.replace_substring(digits, decimal, ".").cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))
