"""Set cells in an .xlsx file, and copy all else as it is.

Libraries that load and save a whole workbook drop its charts and its formulas' results.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.sax.saxutils import XMLGenerator

from defusedxml import ElementTree, sax

from labelgap.pipeline.errors import InputError

_WORKBOOK = "xl/workbook.xml"


class Changes(NamedTuple):
    """New cells by row and then column, both from 1. Columns past `width` are new too."""

    cells: Mapping[int, dict[int, object]]
    header_row: int = 0
    width: int = 0


def set_cells(source: Path, content: bytes, title: str, changes: Changes, path: Path) -> None:
    """Write a copy in which one sheet has new cells."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        edited = {_member(old, title): changes, _WORKBOOK: Changes({})}
        for name in old.namelist():
            if name in edited:
                text = io.BytesIO()
                sax.parse(old.open(name), _Copier(text, source, edited[name]))
                new.writestr(name, text.getvalue())
            else:
                new.writestr(name, old.read(name))


def fitting_width(words: Iterable[str]) -> int:
    """Return a column's width in characters. A date that does not fit would show as ####."""
    return min(max(map(len, words)), 60) + 3


def column_number(letters: str) -> int:
    """Return 1 for A, and 28 for AB."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _column_letters(number: int) -> str:
    return _column_letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""


def _member(archive: zipfile.ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind(".//{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.get("Target") for each in links if each.get("Id") == link)
    return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}").filename


class _Copier(XMLGenerator):
    def __init__(self, out: IO[bytes], source: Path, changes: Changes) -> None:
        super().__init__(out, "utf-8", short_empty_elements=True)
        self._source, self._cells, self._header_row = source, changes.cells, changes.header_row
        self._header_style: str | None = None
        self._new_names = {
            column: str(name)
            for column, name in self._cells.get(changes.header_row, {}).items()
            if column > changes.width
        }
        self._width = changes.width
        self._last_sized: int | None = None
        self._row = self._column = 0
        self._waiting: list[tuple[int, object]] = []
        self._prefix = ""
        self._in_rows = self._replacing = False

    def startElement(self, name: str, attrs: Any) -> None:
        tag, attrs = name.rpartition(":")[2], dict(attrs)
        if self._replacing:
            if tag == "f":
                raise InputError(
                    f"{self._source}: cell {_column_letters(self._column)}{self._row} holds a "
                    "formula, which is not overwritten. Paste the column as values first."
                )
            return
        if tag == "col" and "max" in attrs:  # The anchor of a control has a col too.
            self._last_sized = max(self._last_sized or 0, int(attrs["max"]))
        elif tag == "sheetData":
            self._in_rows, self._prefix = True, name.removesuffix(tag)
            if self._last_sized is None and self._new_names:
                self._start(self._prefix + "cols", {})
                self.endElement(self._prefix + "cols")
        elif tag == "row" and self._in_rows:
            self._row, self._column = int(attrs.get("r", self._row + 1)), 0
            self._waiting = sorted(self._cells.get(self._row, {}).items(), reverse=True)
            attrs.pop("spans", None)
        elif tag == "c" and self._in_rows:
            self._column = (
                column_number(attrs.get("r", "").rstrip("0123456789")) or self._column + 1
            )
            self._replacing = self._column in self._cells.get(self._row, ())
            if self._row == self._header_row and self._column <= self._width:
                self._header_style = attrs.get("s")
            self._write_waiting(self._column - 1)
            if self._replacing:
                self._write_waiting(self._column, attrs.get("s"))
                return
        elif tag == "dimension" and self._cells:
            attrs["ref"] = self._widened(attrs["ref"])
        elif tag == "calcPr":  # Formulas may depend on the new cells.
            attrs["fullCalcOnLoad"] = "1"
        super().startElement(name, attrs)

    def endElement(self, name: str) -> None:
        tag = name.rpartition(":")[2]
        if self._replacing:
            self._replacing = tag != "c"
            return
        if tag == "row":
            self._write_waiting(float("inf"))
        elif tag == "cols":
            self._size_new_columns(name.removesuffix("s"))
        self._in_rows &= tag != "sheetData"
        super().endElement(name)

    def characters(self, content: str) -> None:
        if not self._replacing:
            super().characters(content)

    def _start(self, name: str, attrs: Any) -> None:
        super().startElement(name, attrs)

    def _size_new_columns(self, element: str) -> None:
        for column, name in self._new_names.items():
            if column > (self._last_sized or 0):  # Excel refuses a column that is sized twice.
                span = {"min": str(column), "max": str(column)}
                self._start(
                    element, span | {"width": str(fitting_width([name])), "customWidth": "1"}
                )
                super().endElement(element)

    def _widened(self, extent: str) -> str:
        letters, row = re.findall(r"([A-Za-z]+)\$?(\d+)", extent)[-1]
        width = max(column_number(letters), *(max(row, default=0) for row in self._cells.values()))
        return f"A1:{_column_letters(width)}{max(int(row), *self._cells)}"

    def _write_waiting(self, last_column: float, style: str | None = None) -> None:
        while self._waiting and self._waiting[-1][0] <= last_column:
            column, value = self._waiting.pop()
            if self._row == self._header_row:
                style = self._header_style
            attrs = {"r": f"{_column_letters(column)}{self._row}"} | ({"s": style} if style else {})
            # An inline string is never read as a formula.
            if isinstance(value, str):
                self._write_nested(["c", "is", "t"], attrs | {"t": "inlineStr"}, value)
            elif isinstance(value, bool):
                self._write_nested(["c", "v"], attrs | {"t": "b"}, str(int(value)))
            else:
                self._write_nested(["c", "v"], attrs, str(value))

    def _write_nested(self, tags: list[str], attrs: Any, text: str) -> None:
        for tag in tags:
            self._start(self._prefix + tag, attrs if tag == "c" else {})
        super().characters(text)
        for tag in reversed(tags):
            super().endElement(self._prefix + tag)
