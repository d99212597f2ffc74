"""Load a dataset by its registered name or its path."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path

from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.assembly import assemble
from labelgap.pipeline.readers.formats import read_file, read_folder
from labelgap.pipeline.readers.table import Table
from labelgap.pipeline.registry import registered_datasets

_DEMO = "digit_pairs"


def load_dataset(
    name_or_path: str | os.PathLike[str],
    labels: int | Iterable[str] | None = None,
    *,
    ignore: Iterable[str] = (),
    groups: str | None = None,
) -> Dataset:
    """Read a multi-label dataset from ARFF, MATLAB or CSV files.

    Parameters
    ----------
    name_or_path : str or path
        A registered name, which is downloaded once; a file; or a folder with a train and a test
        file. Write ``./enron`` for a folder that has a registered name.
    labels : list of str, or int, optional
        The label columns: their names, n for the first n or -n for the last n, not counting
        `ignore` and `groups`. By default, those that the file declares. They keep the file's order.
    ignore : list of str
        Columns to drop.
    groups : str, optional
        A column that becomes `Dataset.groups` instead of a feature.

    Raises
    ------
    InputError
        If a file or an argument is wrong. The message names the file, the place and the cause.
    """
    if not isinstance(name_or_path, str | os.PathLike) or name_or_path == "":
        raise InputError(f"Expected a dataset's name or path, not {name_or_path!r}.")
    if not isinstance(groups, str | None):
        raise InputError(f"`groups` must be a column's name, not {groups!r}.")
    ignored = _names(ignore, "`ignore` must be a list of column names")
    chosen: int | list[str] | None = None
    if isinstance(labels, Integral) and not isinstance(labels, bool):
        chosen = int(labels)
    elif labels is not None:
        chosen = _names(labels, "`labels` must be a count or a list of column names")

    if name_or_path == _DEMO:
        if chosen is not None or ignored or groups:
            raise InputError(f"{_DEMO} takes no `labels`, `ignore` or `groups`.")
        from labelgap.pipeline.digit_pairs import digit_pairs  # Loads scikit-learn.

        return digit_pairs()
    entry = registered_datasets().get(name_or_path) if isinstance(name_or_path, str) else None
    if entry is None:
        return assemble(_read_path(Path(name_or_path)), chosen, ignored, groups)
    if chosen is None and entry.label_columns:
        chosen = [name for name in entry.label_columns if name not in (*ignored, groups)]
    table = read_folder(entry.folder, entry.fetch())
    return assemble(table, chosen, [*entry.ignore, *ignored], groups, entry.positive_above_zero)


def is_known_by_name(name: str) -> bool:
    return name == _DEMO or name in registered_datasets()


def _names(given: object, expectation: str) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{expectation}, not {given!r}.")
    return [str(name) for name in names]


def _read_path(path: Path) -> Table:
    try:
        path = path.expanduser()
        exists = path.exists()
        files = [file for file in path.iterdir() if file.is_file()] if path.is_dir() else None
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    if not exists:
        raise InputError(f"{path} is not a file, a folder or a registered dataset. {_advice(path)}")
    return read_file(path) if files is None else read_folder(path, files)


def _advice(path: Path) -> str:
    neighbours = {file.name.lower(): str(file) for file in path.parent.glob("*")}
    candidates = neighbours | {name: name for name in registered_datasets()}
    if close := get_close_matches(path.name.lower(), candidates):
        return f"Did you mean {' or '.join(repr(candidates[name]) for name in close)}?"
    return f"The registered ones are {', '.join(registered_datasets())}."
