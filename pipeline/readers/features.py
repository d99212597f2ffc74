"""Turn a table's feature columns into a matrix of numbers."""

import warnings
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.labels import name_labels
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_cells, check_columns
from labelgap.pipeline.readers.table import Table
from labelgap.pipeline.readers.words import as_number, meaning

# An identifier has at least this many values, and nearly one for each row.
_IDENTIFIER_VALUES = 10
_IDENTIFIER_SHARE = 0.9


class Features(NamedTuple):
    X: Matrix
    names: list[str]
    nominal: tuple[tuple[int, ...], ...]


def encode_features(table: Table, candidates: list[int]) -> Features:
    """Keep numbers, and give each nominal column one 0/1 column, or one for each value."""
    names: list[str] = []
    nominal: list[tuple[int, ...]] = []
    # Output column j is 1 where table column origin[j] has the code marked[j]; -1 copies a number.
    origin: list[int] = []
    marked: list[int] = []
    for values, run in _usable_runs(table, candidates):
        codes, suffixes = zip(*(indicators(values) if values else [(-1, "")]), strict=True)
        start, width = len(names), len(codes)
        names += [
            name + suffix for name in map(table.names.__getitem__, run) for suffix in suffixes
        ]
        origin += run if width == 1 else np.repeat(run, width).tolist()
        marked += codes * len(run)
        if values:
            nominal += zip(
                *(range(start + j, len(names), width) for j in range(width)), strict=True
            )
    check_columns(table.source, len(names))
    encode = _encode_sparse if sparse.issparse(table.cells) else _encode_dense
    X = encode(table, origin, np.array(marked))
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        rows, columns = (abs(X) == np.inf).nonzero()
        cause = "is not a finite number. Correct it, or mark it as unknown."
        raise table.fault(rows[0], origin[columns[0]], cause)
    return Features(X, names, tuple(nominal))


@lru_cache(maxsize=64)
def indicators(values: tuple[str, ...]) -> tuple[tuple[int, str], ...]:
    """Return, for each output column, the code that makes it 1 and the end of its name."""
    meanings = [meaning(value) for value in values]
    if meanings in ([0, 1], [1, 0], [1]):
        return ((meanings.index(1), ""),)
    if meanings == [0]:
        return ((len(values), ""),)
    codes = list(range(len(values)))
    if len(values) == 2:
        first, second = map(as_number, values)
        codes = [int(first is None or second is None or second > first)]
    return tuple((code, f"={values[code]}") for code in codes)


def _indicate(cells: Array, marked: Array) -> Array:
    """Overwrite nominal codes with 1 where they are the marked ones, and 0 elsewhere."""
    np.copyto(cells, cells == marked, where=(marked >= 0) & ~np.isnan(cells))
    return cells


def _encode_dense(table: Table, origin: list[int], marked: Array) -> Matrix:
    cells = table.block(origin)
    return _indicate(cells, marked) if (marked >= 0).any() else cells


def _encode_sparse(table: Table, origin: list[int], marked: Array) -> Matrix:
    # An omitted cell has code 0, so the columns that mark that code must be filled in.
    filled = np.flatnonzero(marked == 0)
    if len(filled):  # Only a column with several indicators can grow, and it marks code 0.
        stored = np.bincount(table.cells.indices, minlength=len(table.columns))[origin].sum()
        check_cells(table.source, stored + len(filled) * table.cells.shape[0])
    X = table.select(origin)
    if (marked >= 0).any():
        _indicate(X.data, marked[X.indices])
    if len(filled):
        X.data[marked[X.indices] == 0] = 0
        block = _indicate(table.block([origin[j] for j in filled]), marked[filled])
        rows, columns = block.nonzero()
        X += sparse.csr_matrix((block[rows, columns], (rows, filled[columns])), shape=X.shape)
    X.eliminate_zeros()
    X.sum_duplicates()
    return X


def _usable_runs(table: Table, candidates: list[int]) -> list[tuple[tuple[str, ...], list[int]]]:
    """Group neighbours that have the same values, since thousands of columns often do."""
    usable, left_out = [], []
    types = map(itemgetter(1, 2), map(table.columns.__getitem__, candidates))
    for (kind, values), pairs in groupby(zip(types, candidates, strict=True), itemgetter(0)):
        run = list(map(itemgetter(1), pairs))
        if kind in ("string", "date"):
            left_out += run
        elif len(values) < _IDENTIFIER_VALUES:
            usable.append((values, run))
        else:
            for index in run:
                if _holds_identifiers(table, index):
                    left_out.append(index)
                else:
                    usable.append((values, [index]))
    if not usable:
        raise InputError(
            f"{table.source} has no column of numbers or categories left to use as a feature."
        )
    if left_out:
        warnings.warn(
            f"{table.source}: identifiers, free text and dates are not used as features: "
            f"{name_labels(left_out, table.names)}.",
            stacklevel=1,
        )
    return usable


def is_identifier(n_values: int, n_filled: int) -> bool:
    return n_values >= max(_IDENTIFIER_VALUES, _IDENTIFIER_SHARE * n_filled)


def _holds_identifiers(table: Table, index: int) -> bool:
    codes = table.block([index])
    known = codes[~np.isnan(codes)]
    return is_identifier(len(np.unique(known)), len(known))
