"""Label columns and tag columns, and the words in which they say yes and no."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

import numpy as np
from pydantic import BaseModel

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_cells
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct
from labelgap.pipeline.readers.words import label_meaning, not_a_label, opposite
from labelgap.pipeline.tables.earlier import model_labelled

Unmarked = Literal["no", "unknown", "by-row"]

_QUESTION = (
    "Say what an unmarked cell means, with --unmarked (or `unmarked` in Python and in a spec):\n"
    "  no       it is no; only ? and NA are unknown\n"
    "  by-row   it is no in a row that has some label, and unknown in a row that has none\n"
    "  unknown  it may be yes or no"
)
_TAG_SEPARATOR = r"\s*[;|,、\n]\s*"
_NO_TAGS = {"-", "none", "[]"}
_CROSSES = ("x", "X")
_DOUBTFUL_MARK = (
    "may mean yes, no or unknown beside the column's other words. Write yes or no, or empty it."
)
_MAX_TAGS = 10_000


class Spelling(BaseModel, frozen=True):
    """How a table writes its labels: a no and a yes for each, or as tags in one column."""

    words: list[tuple[str, str]] = []
    tag_column: str | None = None
    separator: str = "; "
    no_tags: str = ""
    quote: str | None = None
    """What surrounds each tag, if they are written as a list in square brackets."""

    def join_tags(self, chosen: Array, names: list[str]) -> Array:
        """Return a cell for each row of a mask."""
        if self.quote is None:
            tags = np.array(names, dtype=object)
            cells = [self.separator.join(tags[row]) or self.no_tags for row in chosen]
        else:
            tags = np.array([f"{self.quote}{name}{self.quote}" for name in names], dtype=object)
            cells = [f"[{self.separator.join(tags[row])}]" for row in chosen]
        return np.array(cells, dtype=object)


class Labels(NamedTuple):
    Y: Array
    names: list[str]
    spelling: Spelling
    only_positive: Array
    """For each label, whether its unmarked cells are unknown and no cell says no."""
    model_labelled: Array
    """The cells that an earlier `fill` has filled. They are unknown in Y."""


def read_labels(
    sheet: Sheet, columns: list[int], unmarked: str | None, above_zero: Collection[str] = ()
) -> Labels:
    """Read columns of yes and no, or one column of tags."""
    if unmarked not in (None, *get_args(Unmarked)):
        raise InputError(f"{unmarked!r} is not a choice. {_QUESTION}")
    if len(columns) == 1 and _holds_tags(sheet, columns[0]):
        return _read_tags(sheet, columns[0], unmarked)
    names = [sheet.names[index] for index in columns]
    values, words = zip(*(_read_column(sheet, i, above_zero) for i in columns), strict=True)
    Y = np.column_stack(values)
    blank = np.column_stack([np.asarray(sheet.columns[index].is_null()) for index in columns])
    earlier = model_labelled(sheet, columns, names, Y)
    Y[earlier] = np.nan
    marks_only = (Y == 1).any(axis=0) & ~(Y == 0).any(axis=0) & (blank | earlier).any(axis=0)
    if marks_only.any() and unmarked is None:
        listed = ", ".join(repr(names[label]) for label in np.flatnonzero(marks_only)[:10])
        raise InputError(f"{sheet.source} has only marks for yes in {listed}. {_QUESTION}")
    if unmarked != "unknown":
        rows = ~np.isnan(Y).all(axis=1, keepdims=True) if unmarked == "by-row" else True
        Y[blank & marks_only & rows] = 0
    only_positive = marks_only & (unmarked == "unknown")
    return Labels(Y, names, Spelling(words=list(words)), only_positive, earlier)


def _read_column(
    sheet: Sheet, index: int, above_zero: Collection[str]
) -> tuple[Array, tuple[str, str]]:
    words, codes = distinct(sheet.known(index))
    meanings = _meanings(words)
    if sheet.names[index] in above_zero:
        meanings = np.sign(meanings)
    values = np.append(meanings, np.nan)[codes]
    wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    if wrong.any():
        is_mark = words[codes[wrong.argmax()]] in (*_CROSSES, "-")
        sheet.refuse(wrong, index, _DOUBTFUL_MARK if is_mark else not_a_label(values[wrong][0]))
    by_count = np.argsort(np.bincount(codes, minlength=len(words))[: len(words)], kind="stable")
    commonest = {meanings[code]: words[code] for code in by_count}
    yes = commonest.get(1) or opposite(commonest.get(0, "0"))
    return values, (commonest.get(0) or ("no" if yes in (*_CROSSES, "+") else opposite(yes)), yes)


def _meanings(words: list[str]) -> Array:
    meanings = np.array(list(map(label_meaning, words)))
    if 1 not in meanings:  # Beside another word for yes, an x may mean anything.
        marks = {"+": 1, "-": 0} if "+" in words else dict.fromkeys(_CROSSES, 1)
        meanings = np.array([marks.get(*pair) for pair in zip(words, meanings, strict=True)], float)
    return meanings


def _holds_tags(sheet: Sheet, index: int) -> bool:
    words, codes = distinct(sheet.known(index))
    is_odd = np.append(np.isinf(_meanings(words)) & ~np.isin(words, _CROSSES), False)
    return bool(is_odd[codes].sum() > (codes < len(words)).sum() / 2)


def _read_tags(sheet: Sheet, index: int, unmarked: str | None) -> Labels:
    column = sheet.names[index]
    cells, codes = distinct(sheet.known(index))
    separator = _separator(cells)
    tags = [split_tags(cell, separator) for cell in cells]
    uses = Counter(tag for listed in tags for tag in listed)
    commonest = {tag.casefold(): tag for tag, _ in reversed(uses.most_common())}
    position = {key: label for label, key in enumerate(sorted(commonest))}
    names = [commonest[key] for key in position]
    if not 0 < len(names) <= _MAX_TAGS:
        raise InputError(
            f"{sheet.source}: {column!r} has {len(names):,} tags, not 1 to {_MAX_TAGS:,}. "
            "Check that this column holds labels."
        )
    if unmarked is None:
        raise InputError(
            f"{sheet.source}: {column!r} is read as a column of {len(names):,} tags "
            f"({', '.join(name[:30] for name in names[:5])}{', ...' * (len(names) > 5)}), "
            f"and a row marks only those that it lists. {_QUESTION}"
        )
    check_cells(sheet.source, sheet.n_rows * len(names))
    values = np.full((len(cells) + 1, len(names)), np.nan if unmarked == "unknown" else 0.0)
    values[-1] = np.nan
    for code, listed in enumerate(tags):
        values[code, [position[tag.casefold()] for tag in listed]] = 1
    Y = values[codes]
    if unmarked == "no":
        Y[np.asarray(sheet.columns[index].is_null())] = 0
    earlier = model_labelled(sheet, [index], names, Y)
    Y[earlier] = np.nan
    lists = [cell for cell in cells if cell.startswith("[") and cell.endswith("]") and cell != "[]"]
    spelling = Spelling(
        tag_column=column,
        separator=separator,
        no_tags=next((cell for cell in cells if cell.casefold() in _NO_TAGS), ""),
        quote=(lists[0][1] if lists[0][1] in "'\"" else "")
        if len(lists) > len(cells) / 2
        else None,
    )
    return Labels(Y, names, spelling, np.full(len(names), unmarked == "unknown"), earlier)


def split_tags(cell: str, separator: str) -> list[str]:
    if cell.casefold() in _NO_TAGS:
        return []
    if cell.startswith("[") and cell.endswith("]"):
        cell = re.sub("['\"]", "", cell[1:-1])
    pattern = r"\s+" if separator == " " else _TAG_SEPARATOR
    return [" ".join(tag.split()) for tag in re.split(pattern, cell) if tag.strip()]


def _separator(cells: list[str]) -> str:
    if found := Counter(mark for cell in cells for mark in re.findall(_TAG_SEPARATOR, cell)):
        return str(found.most_common(1)[0][0])
    # Spaces separate tags if a few words combine in many ways, unlike those of "heart failure".
    words = {word for cell in cells for word in cell.casefold().split()}
    return " " if len(words) < len({cell.casefold() for cell in cells}) else "; "
