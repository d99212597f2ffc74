"""The pairs of a present and an absent label within each row."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.memory import require_memory

# A step passes over a block a dozen times, so blocks are kept small enough for the CPU's cache.
_BLOCK_CELLS = 60_000
# How many n×q arrays a fit holds at once, beside its one number for each pair.
_SCORE_COPIES = 12
# A row's weight, times the root of its number of pairs.
_MARGIN_WEIGHT = 2.0


class Pairs:
    """The map D from the scores of a block of rows to the margins, present less absent.

    The rows all have p present labels, so the pairs' values are a p × rows × q array and need no
    index. An entry is 0 unless its last axis names an absent label: unknown cells are in no pair.

    Attributes
    ----------
    rows : array
        Where the block's rows are in Y.
    per_row : array of shape (rows, 1)
        How many pairs each has.
    weights : array of shape (rows, 1)
        How much its margins count beside its scores, when the solver reconciles the two.
    """

    def __init__(self, Y: Array, rows: Array) -> None:
        self.rows, labels = rows, Y[rows]
        self._present = np.flatnonzero(labels == 1).reshape(len(rows), -1).T[:, :, None]
        self._absent = (labels == 0).astype(float)
        self._n_present, self._n_absent = len(self._present), self._absent.sum(axis=1)[:, None]
        self.per_row = self._n_present * self._n_absent
        self.weights = weights = _MARGIN_WEIGHT / np.sqrt(self.per_row)
        self._force_share = 1 / (1 / weights + self._n_present + self._n_absent)
        self._present_shrinkage = 1 / (1 + 1 / (weights * self._n_absent))
        self._absent_shrinkage = 1 / (1 + 1 / (weights * self._n_present))
        self.shape = (self._n_present, *labels.shape)

    def shortfalls(self, scores: Array, margin: Array | float = 1.0) -> Array:
        """Return margin − D scores."""
        values: Array = scores + (margin - scores.take(self._present))
        values *= self._absent
        return values

    def to_cells(self, values: Array) -> Array:
        """Return Dᵀ values: each pair adds to its present cell and takes from its absent one."""
        cells: Array = -values.sum(axis=0)
        cells.put(self._present, np.einsum("prq->pr", values))
        return cells

    def ones(self) -> Array:
        """Return 1 for each pair, as a read-only view."""
        return np.broadcast_to(self._absent, self.shape)

    def reconcile(self, values: Array) -> Array:
        """Return the scores s that minimise ‖s − values‖² + weights ‖1 − D s‖², in `values`.

        Within a row, DᵀD is the Laplacian of a complete bipartite graph, so each side's mean meets
        only the other's, and each cell's distance from its side's mean only shrinks.
        """
        present = values.take(self._present)
        present_mean = present.sum(axis=0) / self._n_present
        absent_mean = np.vecdot(values, self._absent)[:, None] / self._n_absent
        force = (1 + absent_mean - present_mean) * self._force_share
        pull = absent_mean - values
        pull *= self._absent_shrinkage
        pull -= self._n_present * force
        pull *= self._absent
        values += pull
        present += (present_mean - present) * self._present_shrinkage + self._n_absent * force
        values.put(self._present, present)
        return values


def has_pairs(Y: Array) -> Array:
    """Say which rows have both a present and an absent label."""
    return np.asarray((Y == 1).any(axis=1) & (Y == 0).any(axis=1))


def pair_blocks(Y: Array) -> list[Pairs]:
    """Divide the rows, which must all have pairs, into blocks."""
    n_present, n_labels = (Y == 1).sum(axis=1), Y.shape[1]
    require_memory(
        8 * n_labels * (int(n_present.sum()) + _SCORE_COPIES * len(Y)),
        f"Ranking {n_present.sum():,} present cells among {n_labels:,} labels",
        "Use fewer rows or labels, or a learner without pairs, such as BinaryRelevance.",
    )
    blocks = []
    for count in np.unique(n_present):
        rows, size = np.flatnonzero(n_present == count), max(_BLOCK_CELLS // (count * n_labels), 1)
        blocks += [Pairs(Y, rows[start : start + size]) for start in range(0, len(rows), size)]
    return blocks
