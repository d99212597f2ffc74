"""Logistic regressions that tell two labels apart, on the rows that have exactly one of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.logistic import LogisticFit, fit_logistic

# Larger groups spread a solver call over more pairs, but each pair then carries more idle rows.
# The two costs balance when a group's size cubed, times a label's feature values, is about this.
_TILE_WORK = 1.5e6
_GROUP_LABELS = (8, 24)


class Pairs(NamedTuple):
    """Pairs of labels, each with its lower index first."""

    first: Array
    second: Array


def pair_tiles(wanted: Array, n_positives: Array, values_per_row: float) -> Iterator[Pairs]:
    """Cut the pairs that are true in a symmetric q×q matrix into tiles that span few labels.

    A tile needs only the rows of its own labels, so rare labels are kept apart from common ones.
    """
    labels = np.flatnonzero(wanted.any(axis=0))
    labels = labels[np.argsort(-n_positives[labels], kind="stable")]
    size = int(
        np.clip(np.cbrt(_TILE_WORK / (1 + values_per_row * n_positives.mean())), *_GROUP_LABELS)
    )
    groups = np.split(labels, range(size, len(labels), size))
    for place, common in enumerate(groups):
        for rare in groups[place:]:
            tile = wanted[np.ix_(common, rare)]
            ones, others = np.nonzero(np.triu(tile, 1) if rare is common else tile)
            if len(ones):
                yield Pairs(*np.sort([common[ones], rare[others]], axis=0))


def pair_targets(Y: Array, pairs: Pairs) -> tuple[Array, Array]:
    """Return the rows that decide some pair, and a column per pair for them.

    It holds 1 where the first label is 1 and the second 0, 0 for the reverse, and otherwise NaN.
    """
    labels = np.union1d(*pairs)
    columns = Y[:, labels]
    rows = np.flatnonzero((columns == 1).any(axis=1))
    columns = columns[rows].astype(np.float32)
    first, second = (columns.take(labels.searchsorted(side), axis=1) for side in pairs)
    differ = first + second == 1
    used = differ.any(axis=1)
    return rows[used], np.where(differ, first, np.float32("nan"))[used]


def fit_pairs(
    X: Matrix, Y: Array, pairs: Pairs, C: float, *, tol: float, max_iter: int
) -> LogisticFit:
    """Fit a tile of pairs. A positive margin favours a pair's first label."""
    rows, targets = pair_targets(Y, pairs)
    return fit_logistic(X[rows], targets, C, tol=tol, max_iter=max_iter)
