"""Load a dataset by its registered name or its path."""

import os
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from labelgap.algorithms.labels import name_labels
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.assembly import assemble
from labelgap.pipeline.readers.formats import SHEET_READERS, read_file, read_folder
from labelgap.pipeline.readers.sheets.frames import read_frame
from labelgap.pipeline.readers.sheets.sheet import Sheet
from labelgap.pipeline.readers.table import Table
from labelgap.pipeline.registry import registered_datasets
from labelgap.pipeline.tables.asides import without_asides
from labelgap.pipeline.tables.reading import Reading, read_columns

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = "str | os.PathLike[str] | DataFrame"

_DEMO = "digit_pairs"


def load_dataset(
    name_or_path: Source,
    labels: int | Iterable[str] | None = None,
    *,
    ignore: Iterable[str] = (),
    groups: str | None = None,
    unmarked: str | None = None,
) -> Dataset:
    """Read a multi-label dataset from a file, a folder or a data frame.

    Parameters
    ----------
    name_or_path : str, path or data frame
        A registered name, which is downloaded once; a file; or a folder with a train and a test
        file. Write ``./enron`` for a folder that has a registered name.
    labels : list of str, or int, optional
        The label columns: their names, patterns such as ``dx_*``, n for the first n or -n for the
        last n, not counting `ignore` and `groups`. By default, those that the file declares. They
        keep the file's order. One column of separated tags gives a label for each tag.
    ignore : list of str
        Columns to drop: names or patterns.
    groups : str, optional
        A column that becomes `Dataset.groups` instead of a feature.
    unmarked : {"no", "by-row", "unknown"}, optional
        What an unmarked cell means in a column of tags, or in one that only marks positives.
        "by-row" is no in a row that has some label, and unknown in a row that has none.

    Raises
    ------
    InputError
        If a file or an argument is wrong. The message names the file, the place and the cause.
    """
    found = read_source(name_or_path, labels, ignore, groups, unmarked)
    if isinstance(found, Dataset):
        return found
    if unused := found.unused:
        warnings.warn(
            f"{found.sheet.source}: identifiers, empty columns and those with no name are not used "
            f"as features: {name_labels(list(range(len(unused))), unused)}.",
            stacklevel=2,
        )
    return found.data


def read_source(
    source: Source,
    labels: int | Iterable[str] | None,
    ignore: Iterable[str] = (),
    groups: str | None = None,
    unmarked: str | None = None,
) -> Dataset | Reading:
    """Do as `load_dataset` does, but keep a spreadsheet beside what was made of it."""
    if not isinstance(groups, str | None):
        raise InputError(f"`groups` must be a column's name, not {groups!r}.")
    ignored = _names(ignore, "`ignore` must be a list of column names")
    chosen: int | list[str] | None = None
    if isinstance(labels, Integral) and not isinstance(labels, bool):
        chosen = int(labels)
    elif labels is not None:
        chosen = _names(labels, "`labels` must be a count or a list of column names")

    name = source if isinstance(source, str) else ""
    if name == _DEMO:
        if chosen is not None or ignored or groups:
            raise InputError(f"{_DEMO} takes no `labels`, `ignore` or `groups`.")
        from labelgap.pipeline.digit_pairs import digit_pairs  # Loads scikit-learn.

        return digit_pairs()
    above_zero: Collection[str] = ()
    if entry := registered_datasets().get(name):
        if chosen is None and entry.label_columns:
            chosen = [name for name in entry.label_columns if name not in (*ignored, groups)]
        ignored, above_zero = [*entry.ignore, *ignored], entry.positive_above_zero
        cells = read_folder(entry.folder, entry.fetch())
    else:
        cells = read_cells(source, [*ignored, *(chosen if isinstance(chosen, list) else [])])
    if isinstance(cells, Sheet):
        return read_columns(cells, chosen, ignored, groups, unmarked, above_zero)
    return assemble(cells, chosen, ignored, groups)


def read_table(
    source: Source, labels: int | Iterable[str] | None, ignore: Iterable[str], unmarked: str | None
) -> Reading:
    """Read a spreadsheet or a data frame, and refuse other formats."""
    found = read_source(source, labels, ignore, unmarked=unmarked)
    if isinstance(found, Dataset) or len(found.sheet.parts) > 1:
        raise InputError(f"{source} is not a table, whose name ends in {', '.join(SHEET_READERS)}.")
    return found


def is_known_by_name(name: str) -> bool:
    return name == _DEMO or name in registered_datasets()


def _names(given: object, expectation: str) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{expectation}, not {given!r}.")
    return [str(name) for name in names]


def read_cells(source: Source, expected: Collection[str]) -> Table | Sheet:
    if isinstance(source, str | os.PathLike) and source != "":
        cells = _read_path(Path(source), expected)
    else:
        cells = read_frame(_as_frame(source))
    if isinstance(cells, Sheet) and (cells := without_asides(cells)).asides:
        places = list(cells.asides.values())
        warnings.warn(
            f"{cells.source}: totals, notes and repeated headers are not read as records: "
            f"{', '.join(places[:10])}{', ...' * (len(places) > 10)}.",
            stacklevel=1,
        )
    return cells


def _as_frame(source: object) -> "DataFrame":
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Expected a dataset's name, a path or a data frame, not {source!r:.200}.")
    return source


def _read_path(path: Path, expected: Collection[str]) -> Table | Sheet:
    try:
        path = path.expanduser()
        exists = path.exists()
        files = [file for file in path.iterdir() if file.is_file()] if path.is_dir() else None
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    if not exists:
        raise InputError(f"{path} is not a file, a folder or a registered dataset. {_advice(path)}")
    return read_file(path, expected) if files is None else read_folder(path, files, expected)


def _advice(path: Path) -> str:
    neighbours = {file.name.lower(): str(file) for file in path.parent.glob("*")}
    candidates = neighbours | {name: name for name in registered_datasets()}
    if close := get_close_matches(path.name.lower(), candidates):
        return f"Did you mean {' or '.join(repr(candidates[name]) for name in close)}?"
    return f"The registered ones are {', '.join(registered_datasets())}."
