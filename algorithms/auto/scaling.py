"""Raw features to comparable ones. No label has a say, and neither has dense or sparse storage."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, squared_row_norms

# Columns are read as words if this many of them, and this share, are filled in few rows.
_MANY_COLUMNS, _MOST_COLUMNS, _FEW_ROWS = 100, 2 / 3, 0.1
# Among words, a column is still a measurement if it is this full or its values this much larger.
_NEARLY_FULL, _LARGER = 0.9, 20
# The words together weigh as much as this many measurements, or as all if there are more.
_WORDS_AS_MEASUREMENTS = 10
_N_KNOTS = 128
# The log-like curve bends past this many typical deviations, so it spares a bell-shaped column.
_NEARLY_STRAIGHT = 2.5
_SMALLEST_GAP_SHARE = 0.02
_LARGEST = 1e150


@dataclass(frozen=True)
class Scaling:
    """Word-like columns become rows of length 1; each other column goes through its own curve.

    The output holds the `words`, then the `measurements`, then a flag for each of the `gappy`
    ones that says where it was empty. It is sparse if there are words.
    """

    words: Array
    word_unit: float
    word_weights: Array
    measurements: Array
    knots: Array
    heights: Array
    gappy: Array
    gap_weight: float

    def apply(self, X: Matrix) -> Matrix:
        columns = dense(X[:, self.measurements]).T
        scaled = np.zeros((len(columns) + len(self.gappy), X.shape[0]))
        for j, column in enumerate(columns):
            scaled[j] = np.interp(column, self.knots[j], self.heights[j])
        scaled[len(columns) :] = np.isnan(columns[self.gappy]) * self.gap_weight
        scaled[np.isnan(scaled)] = 0
        if not len(self.words):
            return np.ascontiguousarray(scaled.T)
        words = _stored_cells(X[:, self.words])
        values = np.clip(np.nan_to_num(words.data), -_LARGEST, _LARGEST)
        words.data = np.arcsinh(2 * values / self.word_unit) * self.word_weights[words.indices]
        lengths = np.sqrt(squared_row_norms(words))
        words.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(words.indptr))
        return sparse.hstack([words, sparse.csr_array(scaled.T)], format="csr")

    def cuts(self) -> tuple[Array, Array]:
        """Return the output columns and values at which rows can be told apart."""
        lower, upper = self.heights[:, :-1], self.heights[:, 1:]
        n_words, n_measurements = len(self.words), len(self.measurements)
        flags = np.r_[:n_words, n_words + n_measurements + np.arange(len(self.gappy))]
        columns = np.r_[flags, n_words + np.nonzero(lower < upper)[0]]
        return columns, np.r_[np.zeros(len(flags)), ((lower + upper) / 2)[lower < upper]]


def choose_scaling(X: Matrix, *, by_rank: bool) -> Scaling:
    """Tame long tails by ranks, or else by a log-like curve and more weight on rare words."""
    words, word_unit, counts = _find_words(X)
    measurements = np.setdiff1d(np.flatnonzero(counts), words)
    if not len(words) + len(measurements):
        measurements = np.zeros(1, dtype=int)
    columns = dense(X[:, measurements]).T
    knots, heights = np.zeros((2, len(columns), _N_KNOTS))
    variance = _WORDS_AS_MEASUREMENTS if len(words) > 0 else 0.0
    for j, column in enumerate(columns):
        if len(values := np.sort(column[~np.isnan(column)])):
            # Outside this range, the curve's slopes would overflow.
            values = np.clip(values, -_LARGEST, _LARGEST) * (np.abs(values) > 1 / _LARGEST)
            knots[j], heights[j] = _curve(values, by_rank)
            variance += heights[j].var() * len(values) / len(column)
    unit = 1 / np.sqrt(variance or 1)
    gaps = np.isnan(columns).mean(axis=1)
    gappy = np.flatnonzero(np.minimum(gaps, 1 - gaps) >= _SMALLEST_GAP_SHARE)
    rarity = 1 + np.log((X.shape[0] + 1) / (counts[words] + 1))
    weights = np.ones(len(words)) if by_rank else np.sqrt(rarity)
    return Scaling(words, word_unit, weights, measurements, knots, heights * unit, gappy, unit)


def _stored_cells(X: Matrix) -> Matrix:
    cells = sparse.csr_array(X, copy=True)
    cells.eliminate_zeros()
    cells.sort_indices()
    return cells


def _find_words(X: Matrix) -> tuple[Array, float, Array]:
    """Return the word-like columns, their typical value, and every column's count of non-zeros."""
    counts = np.asarray((X != 0).sum(axis=0)).ravel()
    shares = counts / X.shape[0]
    thin = (counts > 0) & (shares <= _FEW_ROWS)
    if thin.sum() < max(_MANY_COLUMNS, _MOST_COLUMNS * np.count_nonzero(counts)):
        return np.zeros(0, dtype=int), 1.0, counts
    cells = _stored_cells(X)
    sizes = np.minimum(np.abs(np.nan_to_num(cells.data)), _LARGEST)
    unit = max(float(np.median(sizes[thin[cells.indices]])), 1 / _LARGEST)
    is_large = np.bincount(cells.indices, sizes, len(counts)) > _LARGER * unit * counts
    has_gaps = np.bincount(cells.indices, np.isnan(cells.data), len(counts)) > 0
    is_word = thin | ((counts > 0) & (shares < _NEARLY_FULL) & ~is_large & ~has_gaps)
    return np.flatnonzero(is_word), unit, counts


def _curve(ordered: Array, by_rank: bool) -> tuple[Array, Array]:
    """Return quantiles of the sorted values, and the standardised heights that they map to."""
    knots = ordered[np.linspace(0, len(ordered) - 1, _N_KNOTS).round().astype(int)]
    if knots[0] == knots[-1]:
        return knots, np.zeros(_N_KNOTS)
    below, up_to = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, "right")
    if by_rank:
        heights = (below + up_to).astype(float)
    else:
        offsets = knots - knots[_N_KNOTS // 2]
        typical = np.abs(offsets[1:-1] if offsets[1:-1].any() else offsets).mean()
        heights = np.arcsinh(offsets / (_NEARLY_STRAIGHT * typical))
    # At full variance, the few rows that differ in a nearly constant column would be outliers.
    commonest = max((up_to - below).max() / len(ordered), 0.5)
    spread = (4 * commonest * (1 - commonest)) ** 0.25
    return knots, (heights - heights.mean()) * (spread / heights.std())
