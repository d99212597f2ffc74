"""Sizes past which a file is refused, before it can exhaust memory."""

from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from labelgap.pipeline.errors import InputError

MAX_BYTES = 2**30
MAX_COLUMNS = 2_000_000
MAX_SHEET_COLUMNS = 100_000
MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 50_000_000
MAX_LINE_CHARACTERS = 50_000_000
MAX_VARIABLES = 10_000
MAX_STRUCT_DEPTH = 4
MAX_CHUNKS = 100_000


def _check(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{source} is too large: it exceeds the limit of {limit:,} {unit}.")


def check_cells(source: object, count: int) -> None:
    _check(source, count, MAX_CELLS, "cells in memory")


def check_workbook_cells(source: object, count: int) -> None:
    _check(source, count, MAX_WORKBOOK_CELLS, "cells, up to each sheet's last row and column")


def check_columns(source: object, count: int) -> None:
    _check(source, count, MAX_COLUMNS, "columns")


def check_sheet_columns(source: object, count: int) -> None:
    _check(source, count, MAX_SHEET_COLUMNS, "columns in a table")


def check_rows(source: object, count: int) -> None:
    _check(source, count, MAX_ROWS, "rows")


def check_matrices(source: object, n_rows: int, n_features: int, n_labels: int) -> None:
    """Labels are held densely, even where the features are sparse."""
    check_columns(source, n_features + n_labels)
    check_rows(source, n_rows)
    check_cells(source, n_rows * n_labels)


def check_line(source: object, count: int) -> None:
    _check(source, count, MAX_LINE_CHARACTERS, "characters on a line")


def check_variables(source: object, count: int) -> None:
    _check(source, count, MAX_VARIABLES, "variables")


def check_chunks(source: object, count: int) -> None:
    _check(source, count, MAX_CHUNKS, "HDF5 chunks in an array")


def check_bytes(source: object, count: int) -> None:
    _check(source, count, MAX_BYTES, "bytes, once unpacked")


def check_archive(source: object, archive: ZipFile) -> None:
    """zipfile stops at a member's declared size, but only under the two usual methods."""
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in archive.infolist()):
        raise InputError(f"{source} is packed by a method other than deflate. Zip it again.")
    check_bytes(source, sum(member.file_size for member in archive.infolist()))
