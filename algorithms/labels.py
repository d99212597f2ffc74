"""Label matrices: 1 is present, 0 is absent and NaN is unknown."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from labelgap.algorithms.arrays import Array, TableLike, dense


def check_labels(Y: TableLike, name: str = "Y") -> Array:
    """Return Y as an n×q float64 array of 1, 0 and NaN, or raise an error that names a bad cell.

    A vector counts as one label. The result may share memory with Y, so do not write to it.
    """
    labels = _as_numbers(Y, name)
    wrong = (labels != 0) & (labels != 1) & ~np.isnan(labels)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        value = labels[row, column]
        advice = (
            " If your labels are +1 (yes), -1 (no) and 0 (unknown), pass from_signed(Y)."
            if value == -1
            else ""
        )
        raise ValueError(
            f"{name} must hold 1, 0 or NaN (unknown), "
            f"but {_cell(Y, name, row, column)} is {value:.10g}.{advice}"
        )
    return labels


def from_signed(Y: TableLike) -> Array:
    """Map labels coded +1 (yes), -1 (no) and 0 (unknown) to 1, 0 and NaN.

    >>> from_signed([[1, -1, 0]])
    array([[ 1.,  0., nan]])
    """
    signed = _as_numbers(Y, "Y")
    wrong = ~np.isin(signed, (-1, 0, 1)) & ~np.isnan(signed)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            "Signed labels must be +1, -1 or 0, "
            f"but {_cell(Y, 'Y', row, column)} is {signed[row, column]:.10g}."
        )
    return np.where(signed == 0, np.nan, (signed + 1) / 2)


def column_names(Y: TableLike) -> list[str] | None:
    """Return a data frame's column names, or None for anything else."""
    return [str(name) for name in Y.columns] if hasattr(Y, "columns") else None


def name_labels(indices: Sequence[int] | Array, names: list[str] | None) -> str:
    """List labels for a message: by name if they have names, and at most ten."""
    shown = [repr(names[j]) if names else str(j) for j in indices[:10]]
    return ", ".join(shown) + (f" and {len(indices) - 10} more" if len(indices) > 10 else "")


def _cell(Y: TableLike, name: str, row: int, column: int) -> str:
    names = column_names(Y)
    return f"{name}[{row}, {column}]" + (f" (column {names[column]!r})" if names else "")


def _as_numbers(Y: TableLike, name: str) -> Array:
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
        numbers = cells.astype(np.float64, copy=False)
        return np.where(Y.mask.reshape(cells.shape), np.nan, numbers) if _masked(Y) else numbers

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
            f"but {_cell(Y, name, row, column)} is {cells[row, column]!r}."
        )
    return cells.astype(np.float64)


def _masked(Y: TableLike) -> bool:
    return isinstance(Y, np.ma.MaskedArray) and bool(np.ma.is_masked(Y))
