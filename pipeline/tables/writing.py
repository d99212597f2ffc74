"""Write a table in the format that its name asks for, in one step."""

import csv
import datetime
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.folder import replacing
from labelgap.pipeline.readers.sheets.cells import as_word
from labelgap.pipeline.readers.sheets.frames import edited_cells, plain_cells, to_arrow
from labelgap.pipeline.readers.sheets.sheet import Edits, Sheet
from labelgap.pipeline.readers.sheets.workbook import check_fits_excel
from labelgap.pipeline.readers.sheets.workbook_edits import fitting_width
from labelgap.pipeline.readers.words import as_number

if TYPE_CHECKING:
    from pandas import DataFrame

_EXCEL_DIGITS = 15
_SIZING_ROWS = 1000


def check_format(out: Path, sheet: Sheet | None = None) -> None:
    suffixes = {**_WRITERS, **(sheet.write_edited if sheet else {})}
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out} cannot be written. Its name must end in {', '.join(suffixes)}.")


def write_sheet(sheet: Sheet, edits: Edits, out: Path) -> None:
    """In the sheet's own format, all but the edits stays as it is. Others get the cells alone."""
    if write_edited := sheet.write_edited.get(out.suffix.lower()):
        with replacing(out) as draft:
            write_edited(edits, draft)
    else:
        write_frame(edited_cells(sheet, edits), out)


def write_frame(frame: "DataFrame", out: Path) -> None:
    with replacing(out) as draft:
        _WRITERS[out.suffix.lower()](frame, draft)


def _rows(frame: "DataFrame") -> list[tuple[object, ...]]:
    columns = (plain_cells(column) for _, column in frame.items())
    return [tuple(frame.columns), *zip(*columns, strict=True)]


def _write_text(frame: "DataFrame", path: Path, delimiter: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=delimiter).writerows(map(as_word, row) for row in _rows(frame))


def _write_workbook(frame: "DataFrame", path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    rows = [[_for_excel(cell) for cell in row] for row in _rows(frame)]
    check_fits_excel(len(rows), len(frame.columns), (cell for row in rows for cell in row))
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    for number, column in enumerate(zip(*rows[:_SIZING_ROWS], strict=True), 1):
        width = fitting_width(map(as_word, column))
        sheet.column_dimensions[get_column_letter(number)].width = width
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]  # type: ignore[arg-type]
        for cell in cells:
            if isinstance(cell.value, str):  # Text that starts with "=" would become a formula.
                cell.data_type = "s"
        sheet.append(cells)
    book.save(path)


def _for_excel(cell: object) -> object:
    """Return a number or a date where Excel keeps all of it, and otherwise text."""
    if cell is None or isinstance(cell, bool):
        return cell
    if isinstance(cell, datetime.date | datetime.time) and not getattr(cell, "tzinfo", None):
        return cell
    word = as_word(cell)
    number = as_number(word)
    if number is None or not math.isfinite(number):
        return word
    is_exact = as_word(number) == word and len(word) <= _EXCEL_DIGITS
    return number if is_exact or isinstance(cell, float) else word


_WRITERS: dict[str, Callable[["DataFrame", Path], None]] = {
    ".csv": lambda frame, path: _write_text(frame, path, ","),
    ".tsv": lambda frame, path: _write_text(frame, path, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": lambda frame, path: pq.write_table(to_arrow(frame), path),
}
