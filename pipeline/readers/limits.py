"""Sizes past which a file is refused, before it can exhaust memory."""

from zipfile import ZipFile

from labelgap.pipeline.errors import InputError

MAX_BYTES = 2**30
MAX_COLUMNS = 2_000_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 50_000_000


def _check(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{source} is too large: it exceeds the limit of {limit:,} {unit}.")


def check_cells(source: object, count: int) -> None:
    _check(source, count, MAX_CELLS, "cells in memory")


def check_workbook_cells(source: object, count: int) -> None:
    _check(source, count, MAX_WORKBOOK_CELLS, "cells, up to each sheet's last row and column")


def check_columns(source: object, count: int) -> None:
    _check(source, count, MAX_COLUMNS, "columns")


def check_bytes(source: object, count: int) -> None:
    _check(source, count, MAX_BYTES, "bytes, once unpacked")


def check_archive(source: object, archive: ZipFile) -> None:
    """zipfile never unpacks more than a member declares, so the declared sizes are a bound."""
    check_bytes(source, sum(member.file_size for member in archive.infolist()))
