"""Give types to a spreadsheet's columns, whose cells arrive as text."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.table import Column, Part, Table
from labelgap.pipeline.readers.words import NUMBER, matches, meaning

_EMPTY = ["", "?", "na", "n/a", "#n/a", "nan", "null"]
_COMMA_NUMBER = NUMBER.replace(r"\.", ",")
# float64 would round these, and so merge distinct identifiers.
_LONG_INTEGER = r"[0-9]{16,}"


def sheet_table(names: list[str], texts: list[Any], part: Part, expect_commas: bool) -> Table:
    """Build a table from Arrow arrays of trimmed text.

    `expect_commas` tells that the file comes from a place where 1,234 is less than two.
    """
    named = {}
    for index, (name, words) in enumerate(zip(names, texts, strict=True)):
        words = pc.if_else(pc.is_in(pc.utf8_lower(words), pa.array(_EMPTY)), None, words)
        if name:
            named[index] = words
        elif words.null_count < len(words):
            message = f"{part.source}: column {index + 1} has no name and is not used."
            warnings.warn(message, stacklevel=1)
    numbers = {index: _numbers(words) for index, words in named.items()}
    with_commas = [i for i, words in named.items() if numbers[i] is None and _has_commas(words)]
    if with_commas and (expect_commas or not all(_is_grouped(named[i], ",") for i in with_commas)):
        for index, words in named.items():
            if index in with_commas:
                numbers[index] = _numbers(pc.replace_substring(words, ",", "."))
            elif numbers[index] is not None:
                _check_no_thousands(words, names[index], part)
    columns, cells = [], np.empty((len(part.positions), len(named)))
    for position, (index, words) in enumerate(named.items()):
        if (found := numbers[index]) is None:
            values, found = _categories(words)
            columns.append(Column(names[index], "text", values))
        else:
            columns.append(Column(names[index]))
        cells[:, position] = found
    return Table(columns, cells, (part,))


def _numbers(words: Any) -> Array | None:
    try:
        numbers: Array = words.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    rounded = (np.abs(numbers) >= 2**53).any() and _all_match(words, _LONG_INTEGER)
    return None if rounded else numbers


def _all_match(words: Any, pattern: str) -> bool:
    return bool(matches(words.drop_null(), pattern).all())


def _has_commas(words: Any) -> bool:
    return _all_match(words, _COMMA_NUMBER) and not _all_match(words, NUMBER)


def _is_grouped(words: Any, mark: str) -> bool:
    """Tell whether every mark in the column could be a thousands separator."""
    return _all_match(words, rf"[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}})")


def _check_no_thousands(words: Any, name: str, part: Part) -> None:
    dotted = matches(words, r".*\..*")
    if dotted.any() and _is_grouped(words, "."):
        row = int(dotted.argmax())
        raise InputError(
            f"{part.source}, {part.unit} {part.positions[row]}, column {name!r}: the point in "
            f"{words[row]} may separate thousands, since other columns have decimal commas. "
            "Save the file with one decimal mark and no thousands separators."
        )


def _categories(words: Any) -> tuple[tuple[str, ...], Array]:
    """Return the sorted values and each cell's code, so that the order of rows has no effect."""
    if all(meaning(value) in (0, 1) for value in words.drop_null().unique().to_pylist()):
        # Yes, YES and yes are one answer.
        words = pc.utf8_lower(words)
    values = words.drop_null().unique().sort()
    codes = pc.index_in(words, values).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return tuple(values.to_pylist()), codes
