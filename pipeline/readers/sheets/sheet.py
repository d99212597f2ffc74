"""A spreadsheet's cells, before any column is given a meaning."""

import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.table import Part, check_shape, locate
from labelgap.pipeline.readers.words import as_number

if TYPE_CHECKING:
    from pandas import DataFrame

_UNKNOWN = pa.array(["?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", r"\n"])


class Edits(NamedTuple):
    """What a command changes in a sheet's source."""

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
    original: Callable[[], "DataFrame"] | None
    """Returns the cells as the source has them."""
    write_edited: Mapping[str, Callable[[Edits, Path], None]]
    """By suffix, the way to write a copy of the source that keeps its layout."""
    delimiter: str = ""
    asides: Mapping[int, str] = field(default_factory=dict)
    """The source's rows that are left out here, each with its place as a user would name it."""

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
        unknown = pc.is_in(pc.utf8_lower(cells), _UNKNOWN)
        return pc.if_else(unknown, None, cells) if unknown.true_count else cells

    def refuse(self, wrong: Array, index: int, cause: str) -> None:
        """Raise an error for the first wrong cell. `cause` follows its value in the sentence."""
        if not wrong.any():
            return
        first, *others = map(_shown, self.words(index).filter(wrong).unique().to_pylist())
        also = f" The same goes for {', '.join(others[:5])}{', ...' * (len(others) > 5)}."
        place = f"{locate(self.parts, int(wrong.argmax()))}, column {self.names[index]!r}"
        raise InputError(f"{place}: {first} {cause}{also if others else ''}")

    def without(self, aside: Array) -> "Sheet":
        """Leave out the rows that a mask marks."""
        masks = np.split(aside, np.cumsum([len(part.positions) for part in self.parts[:-1]]))
        pairs = list(zip(self.parts, masks, strict=True))
        places = [f"{part.unit} {place}" for part, mask in pairs for place in part.positions[mask]]
        return replace(
            self,
            columns=[column.filter(~aside) for column in self.columns],
            parts=tuple(part._replace(positions=part.positions[~mask]) for part, mask in pairs),
            asides=dict(zip(np.flatnonzero(aside).tolist(), places, strict=True)),
        )

    def edits(self, changed: Mapping[int, Mapping[int, str]], added: Mapping[str, Array]) -> Edits:
        """Place edits of these rows among the source's, and number the names that are taken."""
        n_rows = self.n_rows + len(self.asides)
        rows = np.delete(np.arange(n_rows), list(self.asides))
        columns = {}
        for name, cells in added.items():
            numbered = (f"{name}_{number}" if number > 1 else name for number in count(1))
            free = next(each for each in numbered if each not in self.names)
            columns[free] = np.full(n_rows, np.nan if cells.dtype.kind == "f" else "", cells.dtype)
            columns[free][rows] = cells
        moved = {
            index: dict(zip(rows[list(words)].tolist(), words.values(), strict=True))
            for index, words in changed.items()
        }
        return Edits(moved, columns)


def _shown(word: str | None) -> str:
    if word is None:
        return "an empty cell"
    return repr(word[:60]) if as_number(word) is None else word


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
