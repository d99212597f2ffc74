"""How a column becomes features. A coding is plain data, so a model file holds it as JSON."""

import re
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.features import indicators
from labelgap.pipeline.readers.limits import check_cells
from labelgap.pipeline.readers.sheets.sheet import Sheet, as_text, distinct
from labelgap.pipeline.readers.words import matches, meaning
from labelgap.pipeline.tables.dates import DATE_FEATURES, TIME_FEATURES, date_features, read_dates
from labelgap.pipeline.tables.numerals import PLACEHOLDER, read_numbers
from labelgap.pipeline.tables.text import N_BUCKETS, count_words


class _Coding(BaseModel, frozen=True):
    column: str
    stray_cause: ClassVar[str] = ""
    """If a cell that gives no value is refused, the reason."""

    @property
    def names(self) -> list[str]:
        return [self.column]


class Numbers(_Coding, frozen=True):
    kind: Literal["numbers"] = "numbers"
    decimal_mark: str | None = None
    stray_cause = "is not a plain number, in a column of numbers. Write it like 1234.5"

    def encode(self, sheet: Sheet, index: int) -> Array:
        return read_numbers(sheet, index, self.decimal_mark)[0][:, None]

    def __str__(self) -> str:
        return "numbers with decimal commas" if self.decimal_mark == "," else "numbers"


class YesNo(_Coding, frozen=True):
    kind: Literal["yes/no"] = "yes/no"
    blank_is_no: bool = False

    def encode(self, sheet: Sheet, index: int) -> Array:
        words, codes = distinct(sheet.known(index))
        values = [found if (found := meaning(word)) in (0, 1) else np.nan for word in words]
        return np.array([*values, 0 if self.blank_is_no else np.nan], dtype=float)[codes, None]

    def __str__(self) -> str:
        return "marked or blank" if self.blank_is_no else "yes or no"


class Categories(_Coding, frozen=True):
    """A 0/1 feature for each value, or a single one for two values."""

    kind: Literal["categories"] = "categories"
    values: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [self.column + suffix for _, suffix in indicators(self.values)]

    def encode(self, sheet: Sheet, index: int) -> Array:
        words, codes = distinct(sheet.known(index))
        seen = {category_key(value): code for code, value in enumerate(self.values)}
        # With a single feature, 0 would make an unseen value the other one of the two.
        unseen = np.nan if len(self.values) == 2 else -1
        blank = -1 if len(self.values) == 1 else np.nan
        found = np.array([*(seen.get(category_key(word), unseen) for word in words), blank])
        found = found[codes, None]
        marked = [code for code, _ in indicators(self.values)]
        return np.where(np.isnan(found), np.nan, found == marked)

    def __str__(self) -> str:
        return "categories"


class Dates(_Coding, frozen=True):
    kind: Literal["dates"] = "dates"
    day_first: bool | None = None
    has_times: bool = False
    first_year: int | None = None
    """The first of the hundred years that two digits can mean."""
    stray_cause = "is not a date, in a column of dates. Write it like 2024-01-31"

    @property
    def names(self) -> list[str]:
        parts = DATE_FEATURES + (TIME_FEATURES if self.has_times else ())
        return [f"{self.column}:{part}" for part in parts]

    def encode(self, sheet: Sheet, index: int) -> Array:
        days = read_dates(sheet, index, self.day_first, self.first_year).days
        return date_features(days)[:, : len(self.names)]

    def __str__(self) -> str:
        order = {None: "", True: ", day first", False: ", month first"}[self.day_first]
        return ("dates and times" if self.has_times else "dates") + order


class Text(_Coding, frozen=True):
    """Only the hash buckets that the table uses are kept, since the others would hold zeros."""

    kind: Literal["text"] = "text"
    buckets: list[Annotated[int, Field(ge=0, lt=N_BUCKETS)]]

    @property
    def names(self) -> list[str]:
        return [f"{self.column}#{bucket}" for bucket in self.buckets]

    def encode(self, sheet: Sheet, index: int) -> Matrix:
        words, codes = distinct(sheet.known(index))
        return count_words([*words, ""])[:, self.buckets][codes]

    def __str__(self) -> str:
        return "text"


Coding = Annotated[Numbers | YesNo | Categories | Dates | Text, Field(discriminator="kind")]


def category_key(word: str) -> str:
    """Spellings that a spreadsheet or a typist swaps, such as 007 and 7.0, are one category."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", " ".join(word.casefold().removesuffix(".").split()))


def find_columns(sheet: Sheet, names: Iterable[str]) -> list[int | None]:
    """Return the column with each name, or else one whose name differs from it in case."""
    exact = {name: index for index, name in enumerate(sheet.names)}
    alike = {name.casefold(): index for name, index in exact.items()}
    return [exact.get(name, alike.get(name.casefold())) for name in names]


def encode_columns(sheet: Sheet, codings: list[Coding]) -> Matrix:
    """Return the features of a sheet's rows. Columns are found by name, and others do not count."""
    found = list(zip(codings, find_columns(sheet, (each.column for each in codings)), strict=True))
    if missing := [repr(coding.column) for coding, index in found if index is None]:
        raise InputError(
            f"{sheet.source} lacks columns that the model learned from: {', '.join(missing[:20])}. "
            "Add them; their cells may be blank."
        )
    width = sum(len(coding.names) for coding in codings if not isinstance(coding, Text))
    check_cells(sheet.source, sheet.n_rows * width)
    return join_blocks([_encode(sheet, index, each) for each, index in found if index is not None])


def _encode(sheet: Sheet, index: int, coding: Coding) -> Matrix:
    block = coding.encode(sheet, index)
    if coding.stray_cause and (stray := np.isnan(block[:, 0])).any():
        cells = sheet.known(index)
        stray &= np.asarray(cells.is_valid())
        stray[stray] = ~matches(as_text(cells.filter(stray)), PLACEHOLDER)
        cause = f"{coding.stray_cause}, or empty the cell, or `ignore` the column."
        sheet.refuse(stray, index, cause)
    return block


def join_blocks(blocks: list[Matrix]) -> Matrix:
    if not any(map(sparse.issparse, blocks)):
        return np.hstack(blocks)
    return sparse.hstack(list(map(sparse.csr_matrix, blocks)), format="csr").sorted_indices()
