"""CSV and TSV files with a header row."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_text
from labelgap.pipeline.readers.limits import check_cells, check_columns
from labelgap.pipeline.readers.sheet import sheet_table
from labelgap.pipeline.readers.table import Part, Table
from labelgap.pipeline.readers.words import as_number

_SAMPLE_LINES = 30
_SAMPLE_CHARACTERS = 50_000
_BLOCK_CELLS = 500_000


def read_delimited(path: Path) -> Table:
    # An accent can be stored in two ways, and names must match what the user types.
    text = unicodedata.normalize("NFC", read_text(path))
    delimiter = _delimiter(text, path)
    rows = _rows(text, delimiter, path)
    names = _header(rows, path)
    blocks: list[Any] = []
    lines: list[int] = []
    while block := list(islice(rows, _BLOCK_CELLS // len(names) + 1)):
        cells = []
        for line, row in block:
            if len(row) < len(names) or "".join(row[len(names) :]).strip():
                raise InputError(
                    f"{path}, line {line}: the row has {len(row)} cells, "
                    f"but the header has {len(names)}."
                )
            cells += row[: len(names)]
            lines.append(line)
        check_cells(path, len(lines) * len(names))
        blocks.append(pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())))
    words = pa.chunked_array(blocks, pa.large_string()).combine_chunks()
    columns = [words.take(np.arange(j, len(words), len(names))) for j in range(len(names))]
    return sheet_table(names, columns, Part(path, np.array(lines)), delimiter == ";")


def _delimiter(text: str, path: Path) -> str:
    lines = filter(str.strip, io.StringIO(text[:_SAMPLE_CHARACTERS]))
    sample = "".join(islice(lines, _SAMPLE_LINES))
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None or not dialect.delimiter:
        raise InputError(
            f"{path}: cannot tell what separates the columns. Use commas, semicolons or tabs, "
            "and the same number in every row."
        )
    return str(dialect.delimiter)


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the row's quotes.") from error


def _header(rows: Iterator[tuple[int, list[str]]], path: Path) -> list[str]:
    """Return the first row with two names or more. Rows above it are titles."""
    for line, row in rows:
        names = [name.strip() for name in row]
        given = [name for name in names if name]
        if len(given) < 2:
            continue
        check_columns(path, len(names))
        is_numbering = given == [str(number) for number in range(len(given))]
        if not is_numbering and all(as_number(name) is not None for name in given):
            raise InputError(f"{path}, line {line}: expected the columns' names, not numbers.")
        return names
    raise InputError(f"{path} has no header row that names a feature and a label.")
