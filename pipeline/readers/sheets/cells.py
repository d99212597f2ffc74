"""Between the typed cells of workbooks and data frames, and the words of a sheet."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.sheet import tidy_words
from labelgap.pipeline.readers.words import as_number, meaning

# float64 rounds larger integers, and would merge distinct identifiers.
EXACT_INTEGERS = 2**53


def as_word(cell: object) -> str:
    """Return a cell as a CSV file would spell it. A list of tags is joined."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < EXACT_INTEGERS:
            return str(int(cell))
        return "" if np.isnan(cell) else repr(float(cell))
    if isinstance(cell, list | tuple | np.ndarray):
        return "; ".join(map(as_word, cell)) or "[]"
    if isinstance(cell, set | frozenset):
        return as_word(sorted(map(as_word, cell)))
    return "" if cell is None else str(cell)


def as_list(word: str) -> list[str]:
    """Undo `as_word` on a list of tags."""
    return [] if word == "[]" else word.split("; ")


def as_column(cells: Sequence[object]) -> Any:
    """Return cells of any type as a sheet's column. Blank ones are None or ""."""
    cells = [None if isinstance(cell, str) and not cell else cell for cell in cells]
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return pa.array(cells, pa.float64(), from_pandas=True)
    return tidy_words(pa.array(map(as_word, cells), pa.large_string()))


def typed_words(words: Iterable[str], neighbours: Iterable[object] = ()) -> dict[str, object]:
    """Return each word as a number or a truth value, unless its neighbours spell those as text."""
    kept = {cell for cell in neighbours if isinstance(cell, str)}
    as_text = any(meaning(cell) is not None for cell in kept)
    return {word: word if as_text else _typed(word) for word in set(words)}


def typed_cells(cells: Array) -> list[object]:
    """Return the cells of an added column, with None where one is empty."""
    if cells.dtype.kind == "f":
        return [None if cell != cell else cell for cell in cells.tolist()]
    typed = typed_words(cells.tolist())
    return [typed[word] if word else None for word in cells.tolist()]


def _typed(word: str) -> object:
    if (number := as_number(word)) in (0, 1):
        return int(number == 1)
    return {"true": True, "false": False}.get(word.lower(), word)
