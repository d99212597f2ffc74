"""How many of a row's nearest neighbours have each label, when some labels are unknown."""

import math

import numpy as np

from labelgap.algorithms.arrays import Array, row_blocks

# A label that is almost never known must not make the search rank every row.
_LEAST_KNOWN_SHARE = 0.05
# Counts pass over the same cells once a neighbour, so their blocks are cut to stay in the cache.
_CACHE_FACTOR = 32


class LabelCounter:
    """Counts each label's positives among the k nearest rows in which that label is known."""

    def __init__(self, Y: Array) -> None:
        self.positive = np.ascontiguousarray(Y == 1).view(np.uint8)
        self.known = np.ascontiguousarray(~np.isnan(Y)).view(np.uint8)
        shares = self.known.mean(axis=0)[self.positive.any(axis=0)]
        self._known_share = max(float(shares.min(initial=1)), _LEAST_KNOWN_SHARE)

    def depth(self, k: int) -> int:
        """Return how many neighbours all but surely hold k known cells of every label."""
        return k if self._known_share == 1 else math.ceil((2 * k + 5) / self._known_share)

    def count(self, neighbors: Array, k: int) -> Array:
        """Return the n×q counts. Each row of `neighbors` lists the nearest first."""
        n_rows, depth = neighbors.shape
        counts = np.zeros((n_rows, self.known.shape[1]), dtype=np.min_scalar_type(max(depth, k)))
        for block in row_blocks(n_rows, _CACHE_FACTOR * counts.shape[1]):
            total, seen = counts[block], np.zeros_like(counts[block])
            for place, rows in enumerate(neighbors[block].T):
                votes = self.positive.take(rows, axis=0)
                if place >= k:
                    if seen.min() >= k:
                        break
                    votes &= (seen < k).view(np.uint8)
                total += votes
                if depth > k:
                    seen += self.known.take(rows, axis=0)
        return counts

    def histograms(self, counts: Array, k: int) -> tuple[Array, Array]:
        """Return how many known negatives, and positives, of each label have each count to k."""
        n_labels = counts.shape[1]
        tallies = np.zeros((n_labels, 3, k + 1), dtype=np.intp)
        starts = np.arange(n_labels) * 3 * (k + 1)
        for block in row_blocks(len(counts), _CACHE_FACTOR * n_labels):
            states = (self.known[block] + self.positive[block]) * np.intp(k + 1)
            states += starts
            states += counts[block]
            tallies += np.bincount(states.ravel(), minlength=tallies.size).reshape(tallies.shape)
        return tallies[:, 1], tallies[:, 2]
