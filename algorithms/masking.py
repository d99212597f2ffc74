"""Hiding or corrupting known labels on purpose, to measure how a method copes."""

import numpy as np

from labelgap.algorithms.arrays import Array, TableLike
from labelgap.algorithms.labels import check_labels, table_like
from labelgap.algorithms.parameters import check_choice

PATTERNS = ("random", "positives", "rows", "per_label", "flip")


def hide_labels(
    Y: TableLike,
    rate: float | TableLike,
    pattern: str = "random",
    random_state: int | np.random.Generator | None = None,
) -> TableLike:
    """Return a copy of Y with cells hidden: a data frame for a data frame, else an array.

    Cells are drawn without a look at their values, and for one seed a higher rate draws every cell
    that a lower one does. Unknown cells stay unknown.

    Parameters
    ----------
    Y : table of shape (n_rows, n_labels), holding 1, 0 or NaN
    rate : float from 0 to 1
        The chance that a cell is drawn. "per_label" also takes one rate for each label.
    pattern : str, default="random"
        "random" turns drawn cells into NaN. "rows" draws whole rows. "per_label" deals out to the
        labels different rates whose mean is `rate`. "positives" turns drawn cells into 0, so that
        a hidden positive looks like a negative. "flip" swaps 0 and 1 in drawn cells.
    random_state : int, Generator or None, default=None

    Examples
    --------
    >>> hide_labels([[1, 0, 1], [0, 1, 1]], 0.2, random_state=0)
    array([[ 1.,  0., nan],
           [nan,  1.,  1.]])
    """
    check_choice("pattern", pattern, PATTERNS)
    labels = check_labels(Y)
    n_rows, n_labels = labels.shape
    rates = _check_rate(rate, n_labels if pattern == "per_label" else None)
    rng = np.random.default_rng(random_state)
    draws = rng.random((n_rows, 1 if pattern == "rows" else n_labels))
    if pattern == "per_label" and rates.ndim == 0:
        rates = _spread(float(rates), n_labels, rng)
    blank = 0.0 if pattern == "positives" else np.nan
    replacement = 1 - labels if pattern == "flip" else blank
    hidden = np.where((draws < rates) & ~np.isnan(labels), replacement, labels)
    return table_like(Y, hidden, keep_index=True)


def _spread(rate: float, n_labels: int, rng: np.random.Generator) -> Array:
    """Return evenly spaced rates in random order. Each grows with `rate`, which is their mean."""
    offsets = np.linspace(-1, 1, n_labels + 2)[1:-1]
    return np.asarray(rate + min(rate, 1 - rate) * rng.permutation(offsets))


def _check_rate(rate: object, n_labels: int | None) -> Array:
    rates = np.asarray(rate)
    if (
        rates.dtype.kind not in "iuf"
        or rates.shape not in ((), (n_labels,))
        or not ((rates >= 0) & (rates <= 1)).all()
    ):
        vector = f", or {n_labels} such numbers, one per label" if n_labels else ""
        raise ValueError(f"rate must be a number from 0 to 1{vector}, but it is {rate!r}.")
    return rates
