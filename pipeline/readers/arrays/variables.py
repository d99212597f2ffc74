"""The named arrays of a MATLAB or NumPy file, known by their size before any is unpacked."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError

DENSE, SPARSE = "an array of numbers", "a sparse matrix"
TEXT, CELLS, COMPLEX = "text", "a cell array", "complex"


class Variable(NamedTuple):
    kind: str
    """What it is, worded for a message."""
    shape: tuple[int, ...] = ()
    load: Callable[[], Any] = list
    """Returns the array if it holds numbers, its strings if it holds only those, and else []."""

    @property
    def is_matrix(self) -> bool:
        return self.kind in (DENSE, SPARSE) and len(self.shape) == 2 and min(self.shape) > 0

    @property
    def size(self) -> str:
        return "×".join(map(str, self.shape))

    def __str__(self) -> str:
        return f"{self.kind} of size {self.size}" if self.shape else self.kind


@contextmanager
def reporting_damage(source: object, expected: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Binary readers fail through a dozen unrelated exception types.
        raise InputError(f"{source} is damaged or is not {expected} ({error}).") from error


def compressed_rows(values: Array, indices: Array, starts: Array, shape: tuple[int, ...]) -> Matrix:
    """Return a CSR matrix, checked in full, since SciPy's routines crash on an invalid one."""
    indices, starts = (array.astype(np.int64, casting="same_kind") for array in (indices, starts))
    # SciPy's own check passes over the row starts of a matrix with no entries.
    if (starts < 0).any() or (np.diff(starts) < 0).any():
        raise ValueError("the offsets of a sparse matrix do not ascend")
    # MATLAB stores a matrix's spare room too.
    used = slice(starts[-1])
    matrix = sparse.csr_matrix((as_floats(values[used]), indices[used], starts), shape=shape)
    matrix.check_format()
    return matrix


def as_floats(matrix: Matrix) -> Matrix:
    with np.errstate(invalid="ignore", over="ignore"):
        return matrix.astype(np.float64, copy=False)


def character_rows(codes: Array, n_rows: int) -> list[str]:
    """Return the rows of a MATLAB character matrix, from its codes in column order."""
    if not codes.size:
        return []
    return [
        row.astype("<u4").tobytes().decode("utf-32-le", "replace")
        for row in codes.reshape(-1, n_rows).T
    ]


def strings_in(cells: Iterable[Variable]) -> list[str]:
    """Return the strings of a cell array, or [] unless each cell holds one."""
    strings = []
    for cell in cells:
        if cell.kind != TEXT or cell.shape[0] != 1:
            return []
        strings += cell.load()
    return strings
