"""Excel workbooks: one sheet is read, and the whole book is written back around the edits."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.cells import as_column, as_word, typed_words
from labelgap.pipeline.readers.files import read_bytes, unpacked_name
from labelgap.pipeline.readers.limits import check_archive, check_workbook_cells
from labelgap.pipeline.readers.sheet import (
    HEADER_SEARCH_ROWS,
    Edits,
    Sheet,
    count_expected,
    find_header,
    tidy_name,
)
from labelgap.pipeline.readers.table import Part

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_TEXT = 32_767
_MAX_COLUMNS = 16_384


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
        import openpyxl

        with _reading(self.path):
            has_macros = unpacked_name(self.path).suffix == ".xlsm"
            book = openpyxl.load_workbook(
                io.BytesIO(self.content), keep_vba=has_macros, rich_text=True
            )
        sheet, width = book[self.title], len(self.rows[0])
        if width + len(edits.added) > _MAX_COLUMNS:
            raise InputError(f"Excel holds {_MAX_COLUMNS:,} columns. Write a .csv file instead.")
        with _reading(self.path):
            for index, words in edits.changed.items():
                typed = typed_words(words.values(), (row[index] for row in self.rows[1:]))
                for row, word in words.items():
                    set_cell(sheet.cell(self.numbers[row + 1], index + 1), typed[word])
            for column, (name, cells) in enumerate(edits.added.items(), width + 1):
                for number, cell in zip(self.numbers, [name, *typed_cells(cells)], strict=True):
                    if cell is not None:
                        set_cell(sheet.cell(number, column), cell)
        book.save(path)


def typed_cells(cells: Any) -> list[object]:
    """Return an added column's cells as a workbook or a data frame should hold them."""
    if cells.dtype.kind == "f":
        return list(np.where(np.isnan(cells), None, cells))  # type: ignore[call-overload]
    typed = typed_words(cells.tolist())
    return [typed[word] for word in cells.tolist()]


def set_cell(cell: Any, value: object) -> Any:
    """Give an openpyxl cell a value. Text stays text, even if it starts with "="."""
    if isinstance(value, str):
        if len(value) > _MAX_TEXT or re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f]", value):
            raise InputError(
                f"Excel cannot hold the text that starts {value[:40]!r}: it is too long, or has "
                "control characters. Write a .csv file instead."
            )
        cell.value, cell.data_type = value, "s"
    else:
        cell.value = value
    return cell


def read_workbook(path: Path, expected: Collection[str] = ()) -> Sheet:
    """Read the first visible sheet among those that have the most of the `expected` names."""
    content = read_bytes(path)
    with _reading(path):
        if content.startswith(b"PK"):
            _check_extent(path, content)
        books = list(_sheets(path, content))
    if not books:
        raise InputError(f"{path} has no visible sheet with a header and rows.")
    book = max(books, key=lambda book: _count_names(book, expected))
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
            grid = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            filled = {
                number: row
                for number, row in enumerate(grid, 1)
                if any(not isinstance(cell, str) or cell.strip() for cell in row)
            }
            if len(filled) > 1:
                yield _Book(path, content, sheet.name, list(filled), list(filled.values()))


def _first_words(book: _Book) -> list[list[str]]:
    return [list(map(as_word, row)) for row in book.rows[:HEADER_SEARCH_ROWS]]


def _count_names(book: _Book, expected: Collection[str]) -> int:
    return max(count_expected(list(map(tidy_name, row)), expected) for row in _first_words(book))


def _check_extent(path: Path, content: bytes) -> None:
    """The reader holds each sheet as a full rectangle, so one far cell could exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_archive(path, archive)
        n_cells = 0
        for name in archive.namelist():
            text = archive.read(name)
            if b"<!ENTITY" in text:
                raise InputError(f"{path} is refused, because {name} declares XML entities.")
            letters = set(re.findall(rb"""\sr\s*=\s*["']([A-Za-z]+)""", text))
            rows = set(re.findall(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,12})""", text))
            width = max(map(_column_number, letters), default=1)
            n_cells += width * max(map(int, rows), default=0)
        check_workbook_cells(path, n_cells)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Workbook contains no default style")
            yield
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic in calamine's Rust code is not an Exception.
        raise InputError(
            f"{path} cannot be used as an Excel workbook: {error}. Save it again as .xlsx or .csv."
        ) from error
