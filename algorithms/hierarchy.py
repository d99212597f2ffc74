"""A label hierarchy: a row that has a label has all of that label's ancestors."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import TypeAlias

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix

LabelPairs: TypeAlias = Sequence[Sequence[int]] | Array | None
"""What users pass: (parent, child) label indices."""


@dataclass(frozen=True)
class Hierarchy:
    """(parent, child) edges, in an order that has each label's edges after its descendants'."""

    edges: tuple[tuple[int, int], ...]

    def raise_parents(self, values: Array) -> Array:
        """Lift each parent's column to its descendants' values, in place, and return the array."""
        for parent, child in self.edges:
            np.maximum(values[:, parent], values[:, child], out=values[:, parent])
        return values

    def implied_positives(self, Y: Array) -> Array:
        """Return Y with 1 for every ancestor of a positive, even one that Y calls absent."""
        return np.where(self.raise_parents(Y == 1), 1.0, Y)

    def implied_labels(self, Y: Array) -> Array:
        """Return `implied_positives`, with 0 also for every descendant of a negative."""
        implied = self.implied_positives(Y)
        for parent, child in reversed(self.edges):
            implied[implied[:, parent] == 0, child] = 0
        return implied

    def incidence(self, n_labels: int) -> Matrix:
        """Return the labels × edges matrix that has +1 at each parent and −1 at each child."""
        labels = np.array(self.edges, dtype=np.intp).ravel()
        signs, edges = np.tile([1.0, -1.0], len(self.edges)), np.arange(len(labels)) // 2
        return sparse.csr_array((signs, (labels, edges)), shape=(n_labels, len(self.edges)))


def check_hierarchy(pairs: LabelPairs, n_labels: int | None = None) -> Hierarchy:
    """Return the hierarchy, or raise an error that names a bad pair or a cycle."""
    expected = "hierarchy must list (parent, child) pairs of label indices"
    if n_labels is not None:
        expected += f" from 0 to {n_labels - 1}"
    listed = [] if pairs is None else pairs.tolist() if isinstance(pairs, np.ndarray) else pairs
    if not isinstance(listed, list | tuple):
        raise ValueError(f"{expected}, but it is {pairs!r}.")
    children: dict[int, set[int]] = {}
    for place, pair in enumerate(listed):
        is_pair = isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2
        if not is_pair or not all(_is_index(label, n_labels) for label in pair):
            raise ValueError(f"{expected}, but hierarchy[{place}] is {pair!r}.")
        children.setdefault(int(pair[0]), set()).add(int(pair[1]))
    try:
        upwards = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        cycle = " → ".join(map(str, reversed(error.args[1])))
        raise ValueError(f"hierarchy must have no cycle, but it has {cycle}.") from None
    return Hierarchy(
        tuple((parent, child) for parent in upwards for child in sorted(children.get(parent, ())))
    )


def _is_index(value: object, n_labels: int | None) -> bool:
    if not isinstance(value, Integral) or isinstance(value, bool):
        return False
    return int(value) >= 0 and (n_labels is None or int(value) < n_labels)
