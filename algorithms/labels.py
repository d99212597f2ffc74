"""Label matrices: 1 is present, 0 is absent and NaN is unknown."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, TableLike, dense, row_blocks

# The processor's cache holds about this many times fewer cells than a block of `row_blocks`.
_CACHE_SHRINK = 64


def check_labels(Y: TableLike, name: str = "Y") -> Array:
    """Return Y as an n×q float64 array of 1, 0 and NaN, or raise an error that names a bad cell.

    A vector counts as one label. The result may share memory with Y, so do not write to it.
    """
    cells = as_numbers(Y, name)
    _compare_cells(cells, Y, name)
    return cells.astype(np.float64, copy=False)


def label_masks(Y: TableLike, name: str = "Y") -> tuple[Array, Array]:
    """Check Y as `check_labels` does, and return boolean matrices of its 1s and of its 0s."""
    if (ones := sparse_ones(Y)) is not None:
        positive = dense(ones)
        return positive, ~positive
    return _compare_cells(as_numbers(Y, name), Y, name)


def sparse_ones(Y: TableLike) -> Matrix | None:
    """Return Y as a boolean CSR matrix if it is sparse and stores only 1s, and else None."""
    if not sparse.issparse(Y) or Y.ndim != 2 or 0 in Y.shape:
        return None
    stored = sparse.csr_array(Y, copy=True)
    stored.sum_duplicates()
    return stored.astype(bool) if (stored.data == 1).all() else None


def cache_blocks(cells: Array) -> list[slice]:
    """Cut rows into runs so small that several passes over one read main memory only once."""
    return row_blocks(len(cells), _CACHE_SHRINK * cells.shape[1])


def from_signed(Y: TableLike) -> Array:
    """Map labels coded +1 (yes), -1 (no) and 0 (unknown) to 1, 0 and NaN.

    >>> from_signed([[1, -1, 0]])
    array([[ 1.,  0., nan]])
    """
    signed = as_numbers(Y, "Y").astype(np.float64)
    wrong = ~np.isin(signed, (-1, 0, 1)) & ~np.isnan(signed)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            "Signed labels must be +1, -1 or 0, "
            f"but {name_cell(Y, 'Y', row, column)} is {signed[row, column]:.10g}."
        )
    return np.where(signed == 0, np.nan, (signed + 1) / 2)


def column_names(Y: TableLike) -> list[str] | None:
    """Return a data frame's column names, or None for anything else."""
    return [str(name) for name in Y.columns] if hasattr(Y, "columns") else None


def table_like(original: TableLike, cells: Array, *, keep_index: bool = False) -> TableLike:
    """Return the cells under the original's column names if it is a pandas data frame."""
    if not (hasattr(original, "columns") and hasattr(original, "index")):
        return cells

    import pandas as pd

    index = original.index if keep_index else None
    return pd.DataFrame(cells, index=index, columns=original.columns)


def name_labels(indices: Sequence[int] | Array, names: list[str] | None) -> str:
    """List labels for a message: by name if they have names, and at most ten."""
    shown = [repr(names[j]) if names else str(j) for j in indices[:10]]
    return ", ".join(shown) + (f" and {len(indices) - 10} more" if len(indices) > 10 else "")


def name_cell(Y: TableLike, name: str, row: int, column: int) -> str:
    names = column_names(Y)
    return f"{name}[{row}, {column}]" + (f" (column {names[column]!r})" if names else "")


def as_numbers(Y: TableLike, name: str) -> Array:
    """Return a table as a dense matrix, in its own number type if it has one; gaps become NaN."""
    try:
        cells = dense(Y)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error
    if cells.ndim == 1:
        cells = cells[:, None]
    if cells.ndim != 2 or 0 in cells.shape:
        raise ValueError(
            f"{name} must have a row per sample and a column per label, "
            f"but its shape is {cells.shape}."
        )
    if cells.dtype.kind in "biuf":
        return np.where(Y.mask.reshape(cells.shape), np.nan, cells) if _masked(Y) else cells

    import pandas as pd  # Slow to import, and only mixed or nullable columns need it.

    # NumPy turns every cell of a list into text if one is; the original objects locate the fault.
    cells = np.asarray(Y, dtype=object).reshape(cells.shape)
    cells = np.where(pd.isna(cells), np.nan, cells)
    if not all(issubclass(kind, Real | np.bool_) for kind in set(map(type, cells.flat))):
        row, column = next(
            place for place, cell in np.ndenumerate(cells) if not isinstance(cell, Real | np.bool_)
        )
        raise ValueError(
            f"{name} must hold numbers or NaN (unknown), "
            f"but {name_cell(Y, name, row, column)} is {cells[row, column]!r}."
        )
    return cells.astype(np.float64)


def _compare_cells(cells: Array, Y: TableLike, name: str) -> tuple[Array, Array]:
    positive, negative = np.empty(cells.shape, dtype=bool), np.empty(cells.shape, dtype=bool)
    for rows in cache_blocks(cells):
        block = cells[rows]
        valid = np.equal(block, 1, out=positive[rows]) | np.equal(block, 0, out=negative[rows])
        if valid.all() or (valid := valid | np.isnan(block)).all():
            continue
        row, column = np.argwhere(~valid)[0]
        value = float(block[row, column])
        advice = (
            " If your labels are +1 (yes), -1 (no) and 0 (unknown), pass from_signed(Y)."
            if value == -1
            else ""
        )
        raise ValueError(
            f"{name} must hold 1, 0 or NaN (unknown), "
            f"but {name_cell(Y, name, rows.start + row, column)} is {value:.10g}.{advice}"
        )
    return positive, negative


def _masked(Y: TableLike) -> bool:
    return isinstance(Y, np.ma.MaskedArray) and bool(np.ma.is_masked(Y))
