"""Measure an .xlsx file before it is read. A few cells can stand for billions."""

import io
import re
import zipfile
from pathlib import Path

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_archive, check_bytes, check_workbook_cells
from labelgap.pipeline.readers.sheets.workbook_edits import column_number

_OPENS = rb"<(?:\w+:)?"
_PLACE = rb"""\sr\s*=\s*["']"""
_SHARED_TEXT = rb"""\st=["']s["'][^<]*""" + _OPENS + rb"v>(\d{1,12})"


def check_workbook(path: Path, content: bytes) -> None:
    """The reader holds each sheet as a full rectangle, with a copy of a text for each use."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_archive(path, archive)
        members = {name: archive.read(name) for name in archive.namelist()}
    shared = next((xml for name, xml in members.items() if "sharedstrings" in name.lower()), b"")
    lengths = dict(enumerate(map(len, re.split(_OPENS + rb"si[\s/>]", shared)[1:])))
    n_cells = n_bytes = 0
    for name, xml in members.items():
        if b"<!ENTITY" in xml:
            raise InputError(f"{path} is refused, because {name} declares XML entities.")
        if b"sheetData" in xml:
            n_cells += _count_cells(xml)
            check_workbook_cells(path, n_cells)
            n_bytes += sum(lengths.get(int(use[1]), 0) for use in re.finditer(_SHARED_TEXT, xml))
            check_bytes(path, n_bytes)


def _count_cells(xml: bytes) -> int:
    letters = {found[1] for found in re.finditer(_PLACE + rb"([A-Za-z]{1,8})", xml)}
    numbers = (int(found[1]) for found in re.finditer(_PLACE + rb"[A-Za-z]*(\d{1,12})", xml))
    width = max((column_number(each.decode()) for each in letters), default=0)
    # A row or a cell that does not state its place follows the one before.
    n_unplaced_rows = in_row = most_in_a_row = 0
    for found in re.finditer(_OPENS + rb"(row|c(?![^<>]*" + _PLACE + rb"))(?=[\s/>])([^<>]*)", xml):
        is_row = found[1] == b"row"
        n_unplaced_rows += is_row and not re.search(_PLACE, found[2])
        in_row = 0 if is_row else in_row + 1
        most_in_a_row = max(most_in_a_row, in_row)
    return (width + most_in_a_row) * (max(numbers, default=0) + n_unplaced_rows)
