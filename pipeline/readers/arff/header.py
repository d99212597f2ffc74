"""The declarations above an ARFF file's @data line."""

import re
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arff.syntax import QUOTED, from_word, split_words, unquoted
from labelgap.pipeline.readers.limits import MAX_COLUMNS, check_columns
from labelgap.pipeline.readers.table import Column, Kind

# Published files have quote marks inside bare names, and their XML spells them the same way.
_BARE_NAME = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*+"""
# A line, and a run of further attributes of its type as Weka writes them, to be split at once.
_LINES = re.compile(
    rf"(?:[ \t]*+(?ai:@attribute)[ \t]++({_BARE_NAME}|{QUOTED})|)(.*+)\n?+"
    rf"(?(1)((?:@attribute {_BARE_NAME}\2\n){{0,1000}}+))"
)
_MAX_LINES = MAX_COLUMNS + 100_000
_KINDS: dict[str, Kind] = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "string",
    "date": "date",
}


class Header(NamedTuple):
    relation: str
    columns: list[Column]
    end: int
    """The offset in the text at which the rows start."""


def read_header(text: str, path: Path) -> Header:
    relation = ""
    columns: list[Column] = []
    # Thousands of attributes often share one type, which is then parsed once.
    types: dict[str, tuple[Kind, tuple[str, ...]]] = {}
    line = 0
    for match in _LINES.finditer(text):
        line += 1
        if line > _MAX_LINES:
            raise InputError(f"{path} is too large: its header exceeds {_MAX_LINES:,} lines.")
        name, rest, run = match.groups()
        if name:
            if rest not in types:
                place = f"{path}, line {line}, attribute {unquoted(name)!r}"
                types[rest] = _parse_type(split_words(rest, path, line), place)
            kind, values = types[rest]
            columns.append(Column(unquoted(name), kind, values))
            if run:
                names = f"{rest}\n{run}@attribute ".split(f"{rest}\n@attribute ")[1:-1]
                # Twice as fast as calling Column, for a header with thousands of words.
                columns += map(
                    tuple.__new__, repeat(Column), zip(names, repeat(kind), repeat(values))
                )
                line += len(names)
            continue
        words = split_words(rest, path, line)
        if not words:
            continue
        keyword = words[0].lower()
        if keyword == "@relation":
            relation = " ".join(map(from_word, words[1:]))
        elif keyword == "@data" and columns:
            check_columns(path, len(columns))
            # Weka lets the first row follow on the same line.
            return Header(relation, columns, match.start() + rest.index(words[0]) + len(keyword))
        else:
            expected = "@attribute NAME TYPE" + (" or @data" if columns else "")
            raise InputError(f"{path}, line {line}: expected {expected}, not {rest[:40]!r}.")
    raise InputError(f"{path} ends before its @data line. Is the file cut short?")


def _parse_type(words: list[str], place: str) -> tuple[Kind, tuple[str, ...]]:
    if not words:
        raise InputError(f"{place}: the type is missing.")
    if words[0].lower() in _KINDS:
        return _KINDS[words[0].lower()], ()
    if words[0] != "{":
        raise InputError(
            f"{place}: the type {from_word(words[0])!r} cannot be read. Use numeric, string, date "
            "or {a,list,of,values}, and put quotes around a name with spaces."
        )
    inner = words[1:-1]
    if words[-1] != "}" or "{" in inner or "}" in inner:
        raise InputError(f"{place}: the list of values must end its line with one closing brace.")
    if len(set(inner)) < len(inner):
        raise InputError(f"{place}: the list of values names one of them twice.")
    if not inner:
        raise InputError(f"{place}: the list of values is empty.")
    return "nominal", tuple(map(from_word, inner))
