"""Parquet files and pandas data frames."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_bytes
from labelgap.pipeline.readers.limits import check_bytes, check_cells, check_sheet_columns
from labelgap.pipeline.readers.sheets.cells import (
    EXACT_INTEGERS,
    as_column,
    as_list,
    as_word,
    typed_cells,
    typed_words,
)
from labelgap.pipeline.readers.sheets.header import tidy_name
from labelgap.pipeline.readers.sheets.sheet import Edits, Sheet, tidy_words
from labelgap.pipeline.readers.table import Part

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_MIXED = (pa.ArrowException, OverflowError, TypeError)


def read_parquet(path: Path, expected: Collection[str] = ()) -> Sheet:
    content = pa.py_buffer(read_bytes(path))
    try:
        _check_size(path, content)
        table = pq.ParquetFile(content).read()
        table.validate(full=True)
        columns = [_from_arrow(column.combine_chunks()) for column in table.columns]
        # pandas stores its row labels as a column.
        names = [
            "" if name.startswith("__index_level_") else tidy_name(name)
            for name in table.column_names
        ]
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file: {error}") from error

    def frame() -> "DataFrame":
        import pandas as pd

        cells: DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
        return cells

    def write_edited(edits: Edits, out: Path) -> None:
        edited = to_arrow(_edit_frame(frame(), edits))
        pq.write_table(edited.replace_schema_metadata(table.schema.metadata), out)

    part = _numbered(path, table.num_rows)
    return Sheet(names, columns, (part,), frame, {".parquet": write_edited})


def read_frame(frame: "DataFrame") -> Sheet:
    columns = [_from_series(column) for _, column in frame.items()]
    names = [tidy_name(str(name)) for name in frame.columns]
    return Sheet(names, columns, (_numbered("The data frame", len(frame)),), frame.copy, {})


def edited_cells(sheet: Sheet, edits: Edits) -> "DataFrame":
    """Return the cells of a sheet's source, with the edits made."""
    assert sheet.original is not None
    return _edit_frame(sheet.original(), edits)


def _edit_frame(frame: "DataFrame", edits: Edits) -> "DataFrame":
    """Each column keeps its type if that can hold the new cells."""
    import pandas as pd

    for index, words in edits.changed.items():
        column = frame.iloc[:, index]
        cells = plain_cells(column)
        typed = typed_words(words.values(), cells)
        holds_lists = any(isinstance(cell, list | tuple | set | np.ndarray) for cell in cells)
        for row, word in words.items():
            cells[row] = as_list(word) if holds_lists else typed[word]
        # Fixed categories may lack a new word.
        dtype = "category" if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
        try:
            edited = pd.Series(cells, frame.index, dtype)
        except (TypeError, ValueError, pa.ArrowException):
            edited = pd.Series(cells, frame.index, object)
        frame.isetitem(index, edited)  # type: ignore[arg-type]
    added = {
        name: cells if cells.dtype.kind == "f" else typed_cells(cells)
        for name, cells in edits.added.items()
    }
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)


def plain_cells(column: "Series[Any]") -> list[object]:
    """Return a column's cells as Python objects, with None for every kind of missing value."""
    return [None if missing else cell for cell, missing in zip(column, column.isna(), strict=True)]


def to_arrow(frame: "DataFrame") -> Any:
    """A column whose cells are of several types becomes text."""
    columns = []
    for _, column in frame.items():
        try:
            columns.append(pa.array(column))
        except _MIXED:
            columns.append(pa.array(as_word(cell) or None for cell in plain_cells(column)))
    return pa.table(columns, names=list(map(str, frame.columns)))


def _numbered(source: Path | str, n_rows: int) -> Part:
    return Part(source, np.arange(1, n_rows + 1), "row")


def _from_series(column: "Series[Any]") -> Any:
    try:
        with suppress(*_MIXED):
            return _from_arrow(pa.table([pa.array(column)], [""])[0].combine_chunks())
        return as_column(plain_cells(column))
    except UnicodeError as error:
        raise InputError(f"The data frame, column {column.name!r}: {error}.") from error


def _from_arrow(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return tidy_words(cells.cast(pa.large_string()))
    if any(is_a(cells.type) for is_a in (pa.types.is_floating, pa.types.is_integer)):
        numbers = cells.cast(pa.float64(), safe=False)
        if (
            pa.types.is_floating(cells.type)
            or (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_INTEGERS
        ):
            return pc.if_else(pc.is_nan(numbers), None, numbers)
    return as_column(cells.to_pylist())


def _check_size(path: Path, content: Any) -> None:
    """Bound what the file unpacks to. One long text that every row repeats takes no space in it."""
    metadata = pq.ParquetFile(content).metadata
    check_sheet_columns(path, metadata.num_columns)
    check_cells(path, metadata.num_rows * metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    check_cells(path, sum(chunk.num_values for chunk in chunks))
    check_bytes(path, sum(chunk.total_uncompressed_size for chunk in chunks))
    texts = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    n_bytes = 0
    for column in pq.ParquetFile(content, read_dictionary=texts).read(texts).columns:
        for cells in column.chunks:
            while pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
                cells = cells.flatten()
            if pa.types.is_dictionary(cells.type):
                lengths = pc.binary_length(cells.dictionary).take(cells.indices)
                n_bytes += pc.sum(lengths, min_count=0).as_py()
    check_bytes(path, n_bytes)
