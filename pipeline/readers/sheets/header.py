"""Find the row that names a sheet's columns."""

import unicodedata
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_sheet_columns
from labelgap.pipeline.readers.table import Part, locate
from labelgap.pipeline.readers.words import as_number

HEADER_SEARCH_ROWS = 30


def tidy_name(name: str) -> str:
    """Spell a column's name as a user would type it."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split())


def count_expected(names: Sequence[str], expected: Collection[str]) -> int:
    """Count the names that are among the expected ones, or match one as a pattern."""
    wanted = {name.casefold() for name in expected}
    if not wanted:
        return 0
    patterns = [name for name in wanted if "*" in name or "?" in name]
    return sum(
        name in wanted or any(fnmatchcase(name, pattern) for pattern in patterns)
        for name in {name.casefold() for name in names if name}
    )


def find_header(
    rows: Sequence[Sequence[str]], expected: Collection[str], part: Part
) -> tuple[int, list[str]]:
    """Return the header's index among a sheet's first rows that are not blank, and its names.

    It is the first row that is more than half as wide as the widest. A later row takes its place
    if that has more of the `expected` names, as it does under a wide title.
    """
    if not rows:
        raise InputError(f"{part.source} has no header row that names its columns.")
    check_sheet_columns(part.source, max(map(len, rows)))
    tidy = [[tidy_name(cell) for cell in row] for row in rows]
    widths = [sum(map(bool, row)) for row in tidy]
    wide = [index for index, width in enumerate(widths) if width > max(widths) / 2]
    index = max(wide, key=lambda index: count_expected(tidy[index], expected))
    given = [name for name in tidy[index] if name]
    is_numbering = given == [str(number) for number in range(len(given))]
    if not is_numbering and all(as_number(name) is not None for name in given):
        raise InputError(f"{locate([part], index)}: expected the columns' names, not numbers.")
    return index, tidy[index]
