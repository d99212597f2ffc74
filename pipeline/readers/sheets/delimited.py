"""CSV and TSV files with a header row: read, and written back with only the edits changed."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_encoded_text, unpacked_name
from labelgap.pipeline.readers.limits import MAX_BYTES, check_cells, check_line, check_rows
from labelgap.pipeline.readers.sheets.cells import as_word
from labelgap.pipeline.readers.sheets.header import (
    HEADER_SEARCH_ROWS,
    count_expected,
    find_header,
    tidy_name,
)
from labelgap.pipeline.readers.sheets.sheet import Edits, Sheet, tidy_words
from labelgap.pipeline.readers.table import Part

if TYPE_CHECKING:
    from pandas import DataFrame

_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_CHARACTERS = 50_000
_BLOCK_CELLS = 500_000


class _Row(NamedTuple):
    lines: slice
    cells: list[str]


@dataclass(frozen=True, eq=False)
class _File:
    """The text, and the lines that hold the header and then each row."""

    lines: list[str]
    encoding: str
    delimiter: str
    spans: list[slice]
    width: int

    def frame(self) -> "DataFrame":
        import pandas as pd

        records = ("".join(self.lines[span]) for span in self.spans)
        names, *rows = (
            [_unquoted(cell) for cell in self._split(record.rstrip("\r\n"))[: self.width]]
            for record in records
        )
        return pd.DataFrame(rows, columns=names, dtype=object).replace("", None)

    def write_edited(self, edits: Edits, path: Path) -> None:
        mark = self._decimal_mark()
        added = [
            [name, *(_spelled(cell, mark) for cell in cells.tolist())]
            for name, cells in edits.added.items()
        ]
        lines = list(self.lines)
        for number, span in enumerate(self.spans):
            record = "".join(lines[span])
            body = record.rstrip("\r\n")
            # A lone column may hold commas, which are about to separate it from others.
            cells = self._split(body) if self.delimiter else [self._quoted(_unquoted(body))]
            for index, words in edits.changed.items():
                if number - 1 in words:
                    cells[index] = self._quoted(words[number - 1])
            cells[self.width :] = [self._quoted(column[number]) for column in added]
            edited = (self.delimiter or ",").join(cells) + record[len(body) :]
            lines[span] = [edited] + [""] * (span.stop - span.start - 1)
        text = "".join(lines)
        try:
            path.write_bytes(text.encode(self.encoding))
        except UnicodeEncodeError:  # A model's labels may be in another script than the file.
            path.write_bytes(text.encode("utf-8-sig"))

    def _split(self, record: str) -> list[str]:
        """Cut a record into its cells as they are spelled, with their quotes and spaces."""
        mark = self.delimiter or "\0"
        escaped = re.escape(mark)
        cell = f'( *"[^"]*(?:""[^"]*)*"[^{escaped}]*|[^{escaped}]*){escaped}'
        cells = re.findall(cell, record + mark) if '"' in record else record.split(mark)
        return cells + [""] * (self.width - len(cells))

    def _quoted(self, word: str) -> str:
        needs_quotes = (self.delimiter or ",") in word or '"' in word or "\n" in word
        return '"' + word.replace('"', '""') + '"' if needs_quotes else word

    def _decimal_mark(self) -> str:
        """Follow the file's own numbers, or else the places where semicolons are used."""
        decimal = r"(?m)(?:^|[;\t|])-?(?:\d+([.,])(?:\d\d?|\d{4,})|0([.,])\d+)(?=[;\t|]|\r?$)"
        marks = {"".join(found) for found in re.findall(decimal, "".join(self.lines[:1000]))}
        is_comma = marks == {","} or (not marks and self.delimiter == ";")
        return "," if is_comma and self.delimiter not in ("", ",") else "."


def read_delimited(path: Path, expected: Collection[str] = ()) -> Sheet:
    suffix = unpacked_name(path).suffix
    text, encoding = read_encoded_text(path)
    check_rows(path, max(text.count("\n"), text.count("\r")))
    lines = io.StringIO(text, newline="").readlines()
    check_line(path, max(map(len, lines), default=0))
    delimiter = _delimiter(lines, expected) or ("\t" if suffix == ".tsv" else "")
    check_cells(path, text.count(delimiter or "\0"))
    rows = _rows(lines, delimiter, path)
    first = list(islice(rows, HEADER_SEARCH_ROWS))
    header, names = find_header(
        [row.cells for row in first], expected, _part(path, [row.lines for row in first])
    )
    rows, spans, blocks = chain(first[header + 1 :], rows), [first[header].lines], []
    in_notes = False
    while block := list(islice(rows, _BLOCK_CELLS // len(names) + 1)):
        cells = []
        for span, row in block:
            # A note under the table needs no separators, once a blank line has set it apart.
            in_notes = len(row) == 1 and (in_notes or span.start > spans[-1].stop)
            if in_notes:
                row += [""] * (len(names) - 1)
            if len(row) < len(names) or "".join(row[len(names) :]).strip():
                raise InputError(
                    f"{path}, line {span.start + 1}: the row has {len(row)} cells, "
                    f"but the header has {len(names)}. Check its separators and quotes."
                )
            cells += row[: len(names)]
            spans.append(span)
        blocks.append(pa.array(cells, pa.large_string()))
    words: Any = pa.chunked_array(blocks, pa.large_string()).combine_chunks()
    columns = [
        tidy_words(words.take(np.arange(index, len(words), len(names))))
        for index in range(len(names))
    ]
    file = _File(lines, encoding, delimiter, spans, len(names))
    writers = {suffix: file.write_edited}
    return Sheet(names, columns, (_part(path, spans[1:]),), file.frame, writers, delimiter)


def _part(path: Path, spans: list[slice]) -> Part:
    return Part(path, np.array([span.start + 1 for span in spans]))


def _delimiter(lines: list[str], expected: Collection[str]) -> str:
    """Return what separates the cells, or "" if there is only one column."""
    filled = islice(filter(str.strip, lines), HEADER_SEARCH_ROWS)
    head = [line[:_SAMPLE_CHARACTERS] for line in filled]

    def count_names(mark: str) -> int:
        if not expected:
            return 0
        rows = (line.split(mark) if mark else [line] for line in head if mark in line)
        names = ([tidy_name(cell).strip('"') for cell in row] for row in rows)
        return max((count_expected(row, expected) for row in names), default=0)

    # Cells can hold other marks more evenly than the real one, but only that sets the names apart.
    counts = {mark: count_names(mark) for mark in _DELIMITERS}
    marks = [mark for mark, count in counts.items() if count == max(counts.values())]
    if len(marks) == 1:
        return marks[0]
    if not any(counts.values()) and count_names(""):
        return ""
    dialect = clevercsv.Sniffer().sniff("".join(head)[:_SAMPLE_CHARACTERS], delimiters=marks)
    return marks[0] if dialect is None else str(dialect.delimiter)


def _rows(lines: list[str], delimiter: str, path: Path) -> Iterator[_Row]:
    """Yield each row that is not blank."""
    csv.field_size_limit(MAX_BYTES)  # A cell may hold a whole document.
    reader = csv.reader(lines, delimiter=delimiter or "\0", skipinitialspace=True, strict=True)
    start = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield _Row(slice(start, reader.line_num), row)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1}: {error}. Check the row's quotes.") from error


def _unquoted(cell: str) -> str:
    inner = cell.strip(" ")
    return inner[1:-1].replace('""', '"') if inner.startswith('"') else cell


def _spelled(cell: object, decimal_mark: str) -> str:
    return cell if isinstance(cell, str) else as_word(cell).replace(".", decimal_mark)
