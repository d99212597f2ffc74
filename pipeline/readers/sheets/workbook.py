"""Excel workbooks: one sheet is read, and the whole book is written back around the edits."""

import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_bytes, unpacked_name
from labelgap.pipeline.readers.limits import check_workbook_cells
from labelgap.pipeline.readers.sheets.cells import as_column, as_word, typed_cells, typed_words
from labelgap.pipeline.readers.sheets.header import (
    HEADER_SEARCH_ROWS,
    count_expected,
    find_header,
    tidy_name,
)
from labelgap.pipeline.readers.sheets.sheet import Edits, Sheet
from labelgap.pipeline.readers.sheets.workbook_edits import Changes, set_cells
from labelgap.pipeline.readers.sheets.workbook_size import check_workbook
from labelgap.pipeline.readers.table import Part

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_TEXT = 32_767
_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384
_Cell = tuple[int, int]
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True, eq=False)
class _Book:
    """The file, and one sheet's header and rows with their numbers."""

    path: Path
    content: bytes
    title: str
    numbers: list[int]
    rows: list[list[Any]]

    def frame(self) -> "DataFrame":
        import pandas as pd

        names, *rows = self.rows
        cells = pd.DataFrame(rows, columns=list(map(as_word, names)), dtype=object)
        return cells.replace("", None)

    def write_edited(self, edits: Edits, path: Path) -> None:
        width = len(self.rows[0])
        check_fits_excel(0, width + len(edits.added), edits.added)
        cells: dict[int, dict[int, object]] = {number: {} for number in self.numbers}
        for index, words in edits.changed.items():
            typed = typed_words(words.values(), (row[index] for row in self.rows[1:]))
            for row, word in words.items():
                cells[self.numbers[row + 1]][index + 1] = typed[word]
        for column, (name, added) in enumerate(edits.added.items(), width + 1):
            for number, cell in zip(self.numbers, [name, *typed_cells(added)], strict=True):
                if cell is not None:
                    cells[number][column] = cell
        with _reading(self.path):
            set_cells(
                self.path, self.content, self.title, Changes(cells, self.numbers[0], width), path
            )


def check_fits_excel(n_rows: int, n_columns: int, cells: Iterable[object]) -> None:
    if n_rows > _MAX_ROWS or n_columns > _MAX_COLUMNS:
        raise InputError(
            f"Excel holds {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns. Write a .csv file."
        )
    for cell in cells:
        if isinstance(cell, str) and (len(cell) > _MAX_TEXT or _CONTROL.search(cell)):
            raise InputError(
                f"Excel cannot hold the text that starts {cell[:40]!r}: it is too long, or has "
                "control characters. Write a .csv file."
            )


def read_workbook(path: Path, expected: Collection[str] = ()) -> Sheet:
    """Read the first visible sheet among those that have the most of the `expected` names."""
    content = read_bytes(path)
    with _reading(path):
        if content.startswith(b"PK"):
            check_workbook(path, content)
        books = list(_sheets(path, content))
    if not books:
        raise InputError(f"{path} has no visible sheet with a header and rows.")
    counts = [_count_names(book, expected) for book in books]
    most = max(counts)
    book, *alike = [each for each, n in zip(books, counts, strict=True) if n == most]
    if alike and most:
        warnings.warn(
            f"{path}: only sheet {book.title!r} is read, although {alike[0].title!r} has these "
            "columns too. Move the sheet that you want to the front, or put all rows on one.",
            stacklevel=1,
        )
    source = f"{path}, sheet {book.title!r}" if len(books) > 1 else path
    header, names = find_header(
        _first_words(book), expected, Part(source, np.array(book.numbers), "row")
    )
    book = _Book(path, content, book.title, book.numbers[header:], book.rows[header:])
    columns = [as_column(cells[1:]) for cells in zip(*book.rows, strict=True)]
    suffix = unpacked_name(path).suffix
    writers = {} if suffix == ".xls" else {suffix: book.write_edited}
    part = Part(source, np.array(book.numbers[1:]), "row")
    return Sheet(names, columns, (part,), book.frame, writers)


def _sheets(path: Path, content: bytes) -> Iterator[_Book]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in workbook.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
            grid: list[list[Any]] = cells.to_python(skip_empty_area=False, preserve_errors=True)
            filled = {
                number: [cell.value if isinstance(cell, CellError) else cell for cell in row]
                for number, row in enumerate(grid, 1)
                if any(not isinstance(cell, str) or cell.strip() for cell in row)
            }
            _fill_merged(filled, len(grid), cells.merged_cell_ranges or [], path)
            if len(filled) > 1:
                yield _Book(path, content, sheet.name, list(filled), list(filled.values()))


def _fill_merged(
    rows: dict[int, list[Any]], height: int, merged: list[tuple[_Cell, _Cell]], path: Path
) -> None:
    """A cell that is merged downwards is stored in its first row, but belongs to each."""
    runs = [
        (left, range(top + 1, min(bottom + 1, height) + 1)) for (top, left), (bottom, _) in merged
    ]
    check_workbook_cells(path, sum(len(numbers) for _, numbers in runs))
    for column, numbers in runs:
        for value in rows.get(numbers.start, [])[column : column + 1]:
            for number in filter(rows.__contains__, numbers):
                rows[number][column] = value


def _first_words(book: _Book) -> list[list[str]]:
    return [list(map(as_word, row)) for row in book.rows[:HEADER_SEARCH_ROWS]]


def _count_names(book: _Book, expected: Collection[str]) -> int:
    return max(count_expected(list(map(tidy_name, row)), expected) for row in _first_words(book))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in calamine's Rust code is not an Exception.
        raise InputError(
            f"{path} cannot be used as an Excel workbook: {error}. Save it again as .xlsx or .csv."
        ) from error
