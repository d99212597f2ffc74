"""The options that the commands on tables share, and their checks. Imports nothing slow."""

import csv
import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from labelgap.pipeline.errors import InputError

Table = Annotated[str, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        help="The label columns: A,B,C, a pattern such as 'dx_*', one column of tags, n for the "
        "first n columns, or -n for the last n.",
    ),
]
Ignore = Annotated[
    list[str] | None, typer.Option(help="Columns not to learn from: A,B,C or a pattern.")
]
Unmarked = Annotated[
    str | None,
    typer.Option(
        metavar="no|by-row|unknown",
        help="What an unmarked cell means among tags, or in a column that only marks yes. by-row "
        "is no in a row that has some label, and unknown in a row that has none.",
    ),
]
Learner = Annotated[str, typer.Option(help="A built-in learner's name, or module:Class.")]
Params = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="A parameter of the learner, such as effort=1."),
]


def parse_names(given: list[str] | None) -> list[str]:
    """Split at commas, except inside double quotes.

    >>> parse_names(['a, "b,c"', "d"])
    ['a', 'b,c', 'd']
    """
    rows = csv.reader((" ".join(text.splitlines()) for text in given or []), skipinitialspace=True)
    return [name for row in rows for name in row if name.strip()]


def parse_labels(given: list[str] | None) -> int | list[str] | None:
    if given and len(given) == 1 and re.fullmatch(r"[-+]?[0-9]{1,9}", given[0]):
        return int(given[0])
    return parse_names(given) if given else None


def parse_params(given: list[str] | None) -> dict[str, object]:
    params: dict[str, object] = {}
    for text in given or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {text!r}.")
        try:
            params[name] = json.loads({"none": "null"}.get(value.lower(), value.lower()))
        except ValueError:
            params[name] = value
    return params


def check_output(out: Path, *inputs: str | Path) -> None:
    """Refuse, before any work, a file that cannot or must not be written."""
    for source in (Path(each).expanduser() for each in inputs):
        files = source.iterdir() if source.is_dir() else [source]
        if out.exists() and any(file.exists() and out.samefile(file) for file in files):
            raise InputError(
                f"{out} is an input, which is never overwritten. Choose another --out."
            )
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a file. Give --out a file's name.")
    if not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(
            f"{out} cannot be written: {out.parent} is not a folder that you can write to."
        )
