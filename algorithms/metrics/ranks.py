"""Where each row's positives rank among its known cells, and the measures that follow."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.labels import cache_blocks
from labelgap.algorithms.parameters import check_count

# From this many positives a row, a NumPy call per row beats one search over all rows.
_MANY_POSITIVES = 128


class _Positives(NamedTuple):
    """An entry per positive cell, by row and then by falling score."""

    row: Array
    rank: Array
    """Known cells of the row that score at least as high, the cell itself included."""
    rank_among_positives: Array
    """The same count over positive cells alone."""


class Ranking:
    """Scores ranked along rows. One sort serves every measure.

    A row counts if it has a known positive and a known negative; see `coverage` for the exception.
    With `top`, positives below that rank are passed over, which suits only measures at k <= top.
    """

    def __init__(
        self, positive: Array, negative: Array, scores: Array, top: int | None = None
    ) -> None:
        self.positive, self.negative, self.scores = positive, negative, scores
        self._top = None if top is None else self._depth(top)

    def by_label(self) -> "Ranking":
        return Ranking(self.positive.T, self.negative.T, self.scores.T)

    def pooled(self) -> "Ranking":
        row = (1, -1)
        return Ranking(
            self.positive.reshape(row), self.negative.reshape(row), self.scores.reshape(row)
        )

    @cached_property
    def defined(self) -> Array:
        return np.asarray((self._n_positive > 0) & (self._n_negative > 0))

    def one_error(self) -> float:
        return 1 - self.precision_at_k(1)

    def coverage(self, normalize: bool = False) -> float:
        """Count rows without a negative too. Only the lowest positive matters: no sort is run."""
        total, n_rows = 0.0, 0
        for block in cache_blocks(self.scores):
            scores, positive = self.scores[block], self.positive[block]
            cells = np.flatnonzero(positive)
            lowest = np.full(len(scores), np.inf, dtype=scores.dtype)
            np.minimum.at(lowest, cells // scores.shape[1], scores.take(cells))
            known, has_positive = positive | self.negative[block], lowest < np.inf
            covered = (scores >= lowest[:, None]) & known
            if normalize:
                depths = count(covered, axis=1)[has_positive] - 1
                total += np.sum(depths / count(known, axis=1)[has_positive])
            else:
                total += np.count_nonzero(covered) - np.count_nonzero(has_positive)
            n_rows += int(np.count_nonzero(has_positive))
        return float(total / n_rows) if n_rows else math.nan

    def ranking_loss(self) -> float:
        return self._mean(self._negatives_above, self._n_positive * self._n_negative)

    def auc_of_each_row(self) -> Array:
        """Return NaN for a row that does not count."""
        areas = np.full(len(self.scores), np.nan)
        areas[self.defined] = 1 - self._ratios(
            self._negatives_above, self._n_positive * self._n_negative
        )
        return areas

    def auc(self, half_credit: bool = False) -> float:
        area = 1 - self.ranking_loss()
        if not half_credit:
            return area
        # The loss of the reversed scores is the area with every tie in the model's favour.
        return (area + Ranking(self.positive, self.negative, -self.scores).ranking_loss()) / 2

    def average_precision(self) -> float:
        cells = self._positives
        return self._mean(cells.rank_among_positives / cells.rank, self._n_positive)

    def precision_at_k(self, k: int) -> float:
        k = self._depth(k)
        return self._mean(self._places < k, np.minimum(k, self._n_positive + self._n_negative))

    def ndcg_at_k(self, k: int) -> float:
        k = self._depth(k)
        gains = np.append(1 / np.log2(np.arange(k) + 2), 0)
        ideal = np.cumsum(gains)[np.minimum(k, self._n_positive) - 1]
        return self._mean(gains[np.minimum(self._places, k)], ideal)

    def _depth(self, k: int) -> int:
        check_count("k", k)
        return int(min(k, self.scores.shape[1]))

    def _mean(self, terms: Array, denominators: Array) -> float:
        return mean(self._ratios(terms, denominators))

    def _ratios(self, terms: Array, denominators: Array) -> Array:
        """Add up the positives' terms by row and divide, for the rows that count."""
        sums = np.bincount(self._positives.row, terms, minlength=len(denominators))
        return np.asarray(sums[self.defined] / denominators[self.defined])

    @cached_property
    def _positives(self) -> _Positives:
        blocks = map(self._rank_positives, cache_blocks(self.scores))
        return _Positives(*map(np.concatenate, zip(*blocks, strict=True)))

    def _rank_positives(self, block: slice) -> _Positives:
        positive, scores = self.positive[block], np.ascontiguousarray(self.scores[block])
        ordered, width = scores.copy(), scores.shape[1]
        ordered.put(np.flatnonzero(~(positive | self.negative[block])), -np.inf)
        ordered.sort(axis=1)
        if self._top:
            positive = positive & (scores >= ordered[:, [-self._top]])
        cells = np.flatnonzero(positive)
        rows = cells // width
        starts = _starts(rows, len(scores))
        below = _count_below(ordered, rows, starts, scores.take(cells))
        # Equal scores have equal ranks, so whole numbers can order a row's positives and show ties.
        keys = np.sort((rows + 1) * width - below)
        return _Positives(rows + block.start, keys - rows * width, _run_ends(keys) - starts[rows])

    @cached_property
    def _n_positive(self) -> Array:
        return count(self.positive, axis=1)

    @cached_property
    def _n_negative(self) -> Array:
        return count(self.negative, axis=1)

    @cached_property
    def _negatives_above(self) -> Array:
        return np.asarray(self._positives.rank - self._positives.rank_among_positives)

    @cached_property
    def _places(self) -> Array:
        """Each positive's own place from 0, in the order that puts tied negatives first."""
        rows = self._positives.row
        starts = _starts(rows, len(self.scores))
        return np.asarray(np.arange(len(rows)) - starts[rows] + self._negatives_above)


def count(mask: Matrix, axis: int | None) -> Array:
    """Count true cells along an axis, or all of them as one group."""
    if sparse.issparse(mask):
        return np.array(mask.count_nonzero(axis), dtype=np.int64, ndmin=1)
    if axis is None:
        return np.array([np.count_nonzero(mask)])
    # Narrow sums are several times faster than NumPy's default of 64 bits.
    narrow = np.min_scalar_type(mask.shape[axis])
    return np.asarray(mask.view(np.uint8).sum(axis=axis, dtype=narrow), dtype=np.int64)


def mean(values: Array) -> float:
    """Return the mean, or NaN without a warning if there is nothing to average."""
    return float(values.sum() / len(values)) if len(values) else math.nan


def _starts(rows: Array, n_rows: int) -> Array:
    """Return where each row's entries begin in a sorted list of rows, and where the last ends."""
    return np.append(0, np.bincount(rows, minlength=n_rows).cumsum())


def _run_ends(keys: Array) -> Array:
    """Return, for each of the sorted keys, how many keys are no greater."""
    ends = np.arange(1, len(keys) + 1)
    ends[:-1][keys[1:] == keys[:-1]] = len(keys)
    return np.minimum.accumulate(ends[::-1])[::-1]


def _count_below(ordered: Array, rows: Array, starts: Array, values: Array) -> Array:
    """Count the entries below each value in its sorted row. A row's counts come in any order."""
    if len(values) >= _MANY_POSITIVES * len(ordered):
        spans = zip(ordered, starts[:-1], starts[1:], strict=True)
        return np.concatenate([row.searchsorted(np.sort(values[i:j])) for row, i, j in spans])
    # Bisect all rows at once. Each value is in its row, so no search runs off the end.
    remaining = ordered.shape[1]
    flat, origins = ordered.ravel(), rows * remaining
    places = origins.copy()
    while remaining > 1:
        half = remaining // 2
        places += half * (flat[half - 1 :].take(places) < values)
        remaining -= half
    return np.asarray(places - origins)
