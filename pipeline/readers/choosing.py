"""Find the columns that `labels`, `ignore` and `groups` name."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.sheets.header import tidy_name
from labelgap.pipeline.readers.table import DeclaredLabels, first_or_last

ADDED_COLUMN = re.compile(r"(.+)_(probability|score|predicted)(?:_\d+)?")
"""The name of a column that `fill` or `predict` has added, with that of its label."""


class Roles(NamedTuple):
    """Columns by their indices, in the file's order."""

    labels: list[int]
    features: list[int]
    groups: int | None
    hierarchy: tuple[tuple[str, str], ...]


def choose_columns(
    source: object,
    names: list[str],
    labels: int | Sequence[str] | None,
    ignore: Sequence[str],
    groups: str | None,
    find_labels: Callable[[], DeclaredLabels] | None = None,
) -> Roles:
    """Give each named column its role."""
    present = [name for name in names if name]
    grouping = _matching(source, present, [] if groups is None else [groups], "groups")
    removed = {*_matching(source, present, ignore, "ignore"), *grouping}
    if isinstance(labels, int):
        kept = [name for name in present if name not in removed]
        while kept and (added := ADDED_COLUMN.fullmatch(kept[-1])) and added[1] in kept:
            kept.pop()
        declared = DeclaredLabels(first_or_last(kept, labels, f"{source}: labels={labels}"))
    elif labels is not None:
        declared = DeclaredLabels(_matching(source, present, labels, "labels"))
        if both := sorted(removed.intersection(labels)):
            raise InputError(
                f"{source}: {both[0]!r} is in `labels` and also in `ignore` or `groups`."
            )
    elif find_labels is not None:
        declared = find_labels()
    else:
        raise InputError(
            f"{source} does not say which columns are labels. Give `labels`: their names, a "
            "pattern such as dx_*, n for the first n columns, or -n for the last n."
        )
    chosen = set(declared.names) - removed
    if not chosen:
        raise InputError(f"{source}: no label is left.")
    taken = {"", *removed, *chosen}
    return Roles(
        [index for index, name in enumerate(names) if name in chosen],
        [index for index, name in enumerate(names) if name not in taken],
        names.index(grouping[0]) if grouping else None,
        declared.hierarchy,
    )


def _matching(source: object, names: list[str], wanted: Sequence[str], option: str) -> list[str]:
    """A wanted name that no column has is tried as a pattern, and then in any letter case."""
    present, found = set(names), []
    for given in wanted:
        name = given if given in present else tidy_name(given)
        matches = [name] if name in present else [n for n in names if fnmatchcase(n, name)]
        matches = matches or [n for n in names if fnmatchcase(n.casefold(), name.casefold())]
        if not matches:
            spellings = {known.lower(): known for known in names}
            close = get_close_matches(name.lower(), spellings, n=1)
            advice = (
                f"Did you mean {spellings[close[0]]!r}?"
                if close
                else f"Its columns start with: {', '.join(known[:40] for known in names[:20])}."
            )
            raise InputError(f"{source} has no column {name!r} (in `{option}`). {advice}")
        # A pattern for labels skips what `fill` added for them. One in `ignore` drops it all.
        matched = set(matches) if option == "labels" else set()
        found += [
            match
            for match in matches
            if not ((added := ADDED_COLUMN.fullmatch(match)) and added[1] in matched)
        ]
    return found
