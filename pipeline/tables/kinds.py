"""Tell from its cells what a column holds. No label has a say."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.features import is_identifier
from labelgap.pipeline.readers.sheets.sheet import Sheet, as_text, distinct
from labelgap.pipeline.readers.words import matches, meaning
from labelgap.pipeline.tables.codings import (
    Categories,
    Coding,
    Dates,
    Numbers,
    Text,
    YesNo,
    category_key,
)
from labelgap.pipeline.tables.dates import date_parts, read_dates
from labelgap.pipeline.tables.numerals import PLACEHOLDER, Readings, read_numbers, readings
from labelgap.pipeline.tables.text import UNSPACED, count_words, shape_of, split_words

EMPTY = "not used: empty"
IDENTIFIER = "not used: identifiers"

_SAMPLE_CELLS = 200
_MAX_CATEGORIES = 100
# A column of numbers with more kinds of odd cell than this holds codes, not slips.
_MAX_SLIPS = 5
_MIN_SERIAL_ROWS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$|编号$")
_SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|num|number|key|index|row|code|mrn)\.?$|#$|序号$")


def choose_coding(sheet: Sheet, index: int, usual: Coding | None = None) -> Coding | str:
    """Return the column's coding, or the reason why it is not used.

    If these are only some of a file's rows, its `usual` coding shows how the file spells values.
    """
    name, cells = sheet.names[index], sheet.known(index)
    filled = cells.drop_null()
    if not len(filled):
        return EMPTY
    if _ID_NAME.search(name):
        # A few ids that each recur often, such as those of shops, are categories.
        is_key = len(filled.unique()) >= max(10, len(filled) / 10)
        return IDENTIFIER if is_key else _for_words(name, cells, usual)
    found = readings(cells)
    if _holds_dates(filled, are_numbers=not found.unreadable.any()):
        return _for_dates(sheet, index, usual)
    if not _holds_numbers(cells, found):
        return _for_words(name, cells, usual)
    usual_mark = usual.decimal_mark if isinstance(usual, Numbers) else None
    numbers, decimal_mark = read_numbers(sheet, index, usual_mark)
    known = numbers[~np.isnan(numbers)]
    if _is_serial(name, known, is_first=not any(sheet.names[:index])):
        return IDENTIFIER
    if (known == 1).all() and not found.unreadable.any() and len(known) < len(numbers):
        return YesNo(column=name, blank_is_no=True)
    return Numbers(column=name, decimal_mark=usual_mark or decimal_mark)


def _holds_dates(filled: Any, *, are_numbers: bool) -> bool:
    if not are_numbers:
        filled = filled.filter(~matches(filled, PLACEHOLDER))
    rows = np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLE_CELLS), dtype=int)
    dated = (date_parts(word) is not None for word in as_text(filled.take(rows)).to_pylist())
    # Some amounts look like 20240131, so such a column must have no other kind of number.
    return all(dated) if are_numbers else sum(dated) > 0.8 * len(rows)


def _for_dates(sheet: Sheet, index: int, usual: Coding | None) -> Dates:
    usual_order = usual.day_first if isinstance(usual, Dates) else None
    days, day_first, first_year = read_dates(sheet, index, usual_order)
    return Dates(
        column=sheet.names[index],
        day_first=day_first if usual_order is None else usual_order,
        has_times=bool((days % 1 > 0).any()),
        first_year=usual.first_year if isinstance(usual, Dates) else first_year,
    )


def _holds_numbers(cells: Any, found: Readings) -> bool:
    """A typing slip must not turn numbers into categories, and codes are not amounts."""
    if pa.types.is_floating(cells.type):
        return True
    n_odd, n_filled = found.unreadable.sum(), found.filled.sum()
    if not n_filled or n_odd > n_filled / 2:
        return False
    if not n_odd:
        all_digits = pc.ascii_is_decimal(cells).true_count == n_filled
        return not (all_digits and matches(cells, r"0\d{2,}|\d{16,}").any())
    odd_values = len(cells.filter(found.unreadable).unique())
    is_scale = n_odd > odd_values and len(cells.unique()) <= 12  # Such as 0, 1, 2 and 3+.
    return odd_values <= _MAX_SLIPS and not is_scale


def _is_serial(name: str, numbers: Array, *, is_first: bool) -> bool:
    """Tell whether whole numbers count or name the rows, rather than measure something."""
    if (numbers != numbers.round()).any() or not is_identifier(len(set(numbers)), len(numbers)):
        return False
    if _SERIAL_NAME.search(name):
        return True
    if len(numbers) < _MIN_SERIAL_ROWS or numbers.min() < 0:
        return False
    steps = np.diff(numbers)
    counts_up = np.ptp(steps) == 0 or (is_first and steps.min() > 0)
    is_unbroken = np.ptp(numbers) < 1.2 * len(numbers)
    digits = np.log10(numbers.clip(1)).astype(int) + 1
    return bool(counts_up or is_unbroken or digits.min() == digits.max() >= 8)


def _for_words(name: str, cells: Any, usual: Coding | None) -> Coding | str:
    words, codes = distinct(cells)
    counts = np.bincount(codes, minlength=len(words))[: len(words)]
    # The commonest spelling names a category.
    spellings = {category_key(word): word for _, word in sorted(zip(counts, words, strict=True))}
    n_values, n_filled = len(spellings), int(counts.sum())
    meanings = {meaning(word) for word in words}
    if meanings == {0, 1} or (n_values == 1 and meanings < {0, 1}):
        return YesNo(column=name, blank_is_no=meanings == {1})
    sample = words[:: len(words) // _SAMPLE_CELLS + 1]
    if is_identifier(n_values, n_filled) and _look_like_keys(sample):
        return IDENTIFIER
    length = np.mean([len(text) for text in split_words(sample)])
    is_prose = length >= 2 and (n_values > max(n_filled / 2, 2) or (length >= 4 and n_values > 5))
    if is_prose or n_values > _MAX_CATEGORIES:
        if isinstance(usual, Text):
            return usual
        buckets = np.unique(count_words(words).indices).tolist()
        return Text(column=name, buckets=buckets) if buckets else EMPTY
    return Categories(column=name, values=tuple(spellings[key] for key in sorted(spellings)))


def _look_like_keys(words: list[str]) -> bool:
    is_phrase = matches(pa.array(words), rf"(?s).*(?:[\s;|,]|{UNSPACED}).*")
    shapes = {shape_of(word) for word in words}
    is_template = len(shapes) <= 3 and max(len(shape.split()) for shape in shapes) <= 4
    return bool(is_phrase.mean() < 0.2) or is_template
