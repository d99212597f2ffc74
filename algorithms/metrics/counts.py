"""Metrics of predictions, each defined as the mean of a fraction of counts."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.metrics.ranks import count, mean


class Counts(NamedTuple):
    """Numbers of known cells in each group: a row, a label or the whole matrix."""

    hits: Array
    predicted: Array
    positive: Array
    known: Array

    @property
    def wrong(self) -> Array:
        return np.asarray(self.predicted + self.positive - 2 * self.hits)


Fraction: TypeAlias = Callable[[Counts], tuple[Array, Array]]


class Definition(NamedTuple):
    axis: int | None
    """The axis that is counted along: 1 for each row, 0 for each label, None for all cells."""
    fraction: Fraction

    def values(self, counts: Counts, zero_division: float = 0.0) -> Array:
        above, below = self.fraction(counts)
        shape = np.broadcast(above, below).shape
        filled = np.full(shape, zero_division, dtype=np.float64)
        return np.asarray(np.divide(above, below, out=filled, where=below > 0))


def _define(prefix: str, axis: int | None, accuracy: Fraction) -> dict[str, Definition]:
    fractions: dict[str, Fraction] = {
        "accuracy": accuracy,
        "precision": lambda c: (c.hits, c.predicted),
        "recall": lambda c: (c.hits, c.positive),
        "f1": lambda c: (2 * c.hits, c.predicted + c.positive),
    }
    return {f"{prefix}_{name}": Definition(axis, value) for name, value in fractions.items()}


def _share_right(counts: Counts) -> tuple[Array, Array]:
    return counts.known - counts.wrong, counts.known


DEFINITIONS = {
    "subset_accuracy": Definition(1, lambda c: (c.wrong == 0, np.ones_like(c.known))),
    "hamming_loss": Definition(None, lambda c: (c.wrong, c.known)),
    **_define("example", 1, accuracy=lambda c: (c.hits, c.hits + c.wrong)),
    **_define("micro", None, accuracy=_share_right),
    **_define("macro", 0, accuracy=_share_right),
}


class Confusion:
    """Predictions set against the truth. Counts along an axis are made once."""

    def __init__(self, positive: Matrix, negative: Array | None, predicted: Matrix) -> None:
        """Take boolean matrices. Without `negative`, all cells are known and may be sparse."""
        self._known = None if negative is None else positive | negative
        if self._known is not None:
            predicted = predicted & self._known
        self._masks = (predicted * positive, predicted, positive)
        self._counts: dict[int | None, Counts] = {}

    def measure(self, name: str, zero_division: float = 0.0) -> float:
        """Average over the groups with a known cell. 0/0 is `zero_division`; NaN leaves it out."""
        if not isinstance(zero_division, int | float | np.number) or not (
            zero_division in (0, 1) or math.isnan(zero_division)
        ):
            raise ValueError(
                f"zero_division must be 0, 1 or NaN (leave out), but it is {zero_division!r}."
            )
        values = self.of_each_group(name, zero_division)
        return mean(values[~np.isnan(values)])

    def of_each_group(self, name: str, zero_division: float = 0.0) -> Array:
        """Return a value for each row or label that has a known cell."""
        definition = DEFINITIONS[name]
        return definition.values(self._along(definition.axis), zero_division)

    def _along(self, axis: int | None) -> Counts:
        if axis not in self._counts:
            hits, predicted, positive = (count(mask, axis) for mask in self._masks)
            if self._known is None:
                known = np.full(len(hits), math.prod(self._masks[0].shape) // len(hits))
            else:
                known = count(self._known, axis)
            self._counts[axis] = Counts(*(n[known > 0] for n in (hits, predicted, positive, known)))
        return self._counts[axis]
