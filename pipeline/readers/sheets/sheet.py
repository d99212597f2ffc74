"""A spreadsheet's cells, before any column is given a meaning."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_sheet_columns
from labelgap.pipeline.readers.table import Part, check_shape, locate
from labelgap.pipeline.readers.words import as_number

if TYPE_CHECKING:
    from pandas import DataFrame

HEADER_SEARCH_ROWS = 30

_UNKNOWN = pa.array(["?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", r"\n"])


class Edits(NamedTuple):
    """What a command changes in a sheet."""

    changed: Mapping[int, Mapping[int, str]]
    """The new word, by column and then by row."""
    added: Mapping[str, Array]
    """New columns: words, or numbers with NaN for an empty cell."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Each column is an Arrow array of trimmed text or of float64, with null where blank."""

    names: list[str]
    """A column that has no name has ""."""
    columns: list[Any]
    parts: tuple[Part, ...]
    original: Callable[[], "DataFrame"]
    """Returns the cells as the source has them."""
    write_edited: Mapping[str, Callable[[Edits, Path], None]]
    """By suffix, the way to write a copy of the source that keeps its layout."""
    delimiter: str = ""

    def __post_init__(self) -> None:
        check_shape(self.source, self.n_rows, [name for name in self.names if name])

    @property
    def source(self) -> Path | str:
        return self.parts[0].source

    @property
    def n_rows(self) -> int:
        return sum(len(part.positions) for part in self.parts)

    def words(self, index: int) -> Any:
        """Return a column as text, whatever it holds."""
        return as_text(self.columns[index])

    def known(self, index: int) -> Any:
        """Return a column with null also where it says ?, NA or the like."""
        cells = self.columns[index]
        if pa.types.is_floating(cells.type):
            return cells
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), _UNKNOWN), None, cells)

    def fault(self, row: SupportsInt, index: int, cause: str) -> InputError:
        """Return the error for one cell. `cause` follows the cell's value in the sentence."""
        word = self.words(index)[int(row)].as_py()
        if word is None:
            word = "an empty cell"
        elif as_number(word) is None:
            word = repr(word[:60])
        return InputError(
            f"{locate(self.parts, int(row))}, column {self.names[index]!r}: {word} {cause}"
        )


def as_text(cells: Any) -> Any:
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):  # As floats, long whole numbers would get an exponent.
            cells = cells.cast(pa.int64())
    return cells.cast(pa.large_string())


def distinct(cells: Any) -> tuple[list[str], Array]:
    """Return a column's words, and each cell's index among them. A null has the last index + 1."""
    coded = as_text(cells).dictionary_encode()
    words: list[str] = coded.dictionary.to_pylist()
    return words, np.asarray(coded.indices.fill_null(len(words)))


def tidy_words(words: Any) -> Any:
    """Trim an Arrow array, and spell accents, wide digits and odd spaces in one way."""
    if not pc.all(pc.string_is_ascii(words), min_count=0).as_py():
        values, codes = distinct(words)
        plain = [unicodedata.normalize("NFKC", value) for value in values]
        words = pa.array([*plain, None], pa.large_string()).take(codes)
        words = pc.replace_substring_regex(words, r"[\x{200b}\x{200e}\x{200f}\x{feff}]", "")
    words = pc.utf8_trim_whitespace(words)
    return pc.if_else(pc.equal(words, ""), None, words)


def tidy_name(name: str) -> str:
    """Spell a column's name as a user would type it."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def count_expected(names: Sequence[str], expected: Collection[str]) -> int:
    """Count the names that are among the expected ones, or match one as a pattern."""
    wanted = {name.casefold() for name in expected}
    patterns = [name for name in wanted if "*" in name or "?" in name]
    return sum(
        name in wanted or any(fnmatchcase(name, pattern) for pattern in patterns)
        for name in {name.casefold() for name in names if name}
    )


def find_header(
    rows: Sequence[Sequence[str]], expected: Collection[str], part: Part
) -> tuple[int, list[str]]:
    """Return the header's index among a sheet's first rows that are not blank, and its names.

    It is the first row that is more than half as wide as the widest. A later row takes its place
    if that has more of the `expected` names, as it does under a wide title.
    """
    if not rows:
        raise InputError(f"{part.source} has no header row that names its columns.")
    check_sheet_columns(part.source, max(map(len, rows)))
    tidy = [[tidy_name(cell) for cell in row] for row in rows]
    widths = [sum(map(bool, row)) for row in tidy]
    wide = [index for index, width in enumerate(widths) if width > max(widths) / 2]
    index = max(wide, key=lambda index: count_expected(tidy[index], expected))
    given = [name for name in tidy[index] if name]
    is_numbering = given == [str(number) for number in range(len(given))]
    if not is_numbering and all(as_number(name) is not None for name in given):
        raise InputError(f"{locate([part], index)}: expected the columns' names, not numbers.")
    return index, tidy[index]


def join_sheets(train: Sheet, test: Sheet) -> Sheet:
    """Put the test rows below the training rows."""
    if train.names != test.names:
        raise InputError(f"The columns of {train.source} and {test.source} differ.")
    columns = [
        pa.concat_arrays(
            [ours, theirs] if ours.type == theirs.type else [train.words(index), test.words(index)]
        )
        for index, (ours, theirs) in enumerate(zip(train.columns, test.columns, strict=True))
    ]
    return replace(train, columns=columns, parts=train.parts + test.parts)
