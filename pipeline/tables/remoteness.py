"""Whether blank cells lie further from known ones than those lie from each other.

They do if some patients have every visit labelled and others none. A known cell is then easier to
predict than a blank one, unless the rows around it are held out with it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline.dataset import Dataset

_SAMPLED_ROWS, _SAMPLED_LABELS, _NEIGHBORS = 1000, 50, 20
_LEAST_GAP, _LEAST_SHIFT = 0.15, 0.5
_LEAST_CELLS, _NEARLY_WIDEST = 10, 0.95
_BLOCK_MEGABYTES = 100
# Some programs write the largest float for no value, and its square would overflow.
_LARGEST = 1e100
_ROUNDS, _MOST_HIDDEN = 4, 0.3


@dataclass(frozen=True)
class Remoteness:
    share: float
    """The share of blank cells that lack the close known cell that known ones have."""
    labelled: Array
    """The rows that have a known label, in a random order."""
    find_close: Callable[[Array], list[Array]]
    """Returns, for each of some rows, the labelled rows that are that close, and itself."""

    def spread_out(self) -> Array:
        """Return one row for each cluster of labelled rows."""
        kept, waiting = [], dict.fromkeys(self.labelled.tolist())
        while rows := list(islice(waiting, _SAMPLED_ROWS)):
            for row, close in zip(rows, self.find_close(np.array(rows)), strict=True):
                if row in waiting:
                    kept.append(row)
                    for other in close.tolist():
                        waiting.pop(other, None)
        return np.array(kept)

    def hold_outs(self) -> Iterator[tuple[Array, Array]]:
        """Yield rows to hide, and those of a sample that then have no close known row."""
        sample = self.labelled[:_SAMPLED_ROWS]
        waiting = dict(zip(sample.tolist(), self.find_close(sample), strict=True))
        for _ in range(_ROUNDS):
            hidden: set[int] = set()
            for close in waiting.values():
                more = set(close.tolist()) - hidden
                if len(hidden) + len(more) <= _MOST_HIDDEN * len(self.labelled):
                    hidden |= more
            if alone := [
                row for row, close in waiting.items() if hidden.issuperset(close.tolist())
            ]:
                yield np.array(list(hidden)), np.array(alone)
            for row in alone:
                del waiting[row]


def find_remoteness(data: Dataset) -> Remoteness | None:
    """Compare how far blank and known cells lie from a known cell of their label."""
    random, known = np.random.default_rng(0), ~np.isnan(data.Y)
    labelled = np.flatnonzero(known.any(axis=1))
    mixed = np.flatnonzero(known.any(axis=0) & ~known.all(axis=0))
    if not len(mixed):
        return None
    known = known[:, random.permutation(mixed)[:_SAMPLED_LABELS]]
    X, features = _scaled(data)
    # A category that only blank rows have is a cluster, such as one customer's rows.
    shifted = _shifted(X, known) & ~np.isin(features, list(chain(*data.nominal)))
    if shifted.all():
        return None
    X = X[:, np.flatnonzero(~shifted)]
    search = NearestNeighbors(algorithm="brute").fit(X[labelled])
    with_known, with_blank = (
        random.permutation(np.flatnonzero(cells.any(axis=1)))[:_SAMPLED_ROWS]
        for cells in (known, ~known)
    )

    def distances(rows: Array, cells: Array) -> list[Array]:
        with config_context(working_memory=_BLOCK_MEGABYTES):
            lengths, places = search.kneighbors(X[rows], min(_NEIGHBORS, len(labelled)))
        others = labelled[places]
        counts = known[others] & (others != rows[:, None])[..., None]
        nearest = np.where(counts, lengths[..., None], np.inf).min(axis=1)
        return [np.sort(each[mask]) for each, mask in zip(nearest.T, cells[rows].T, strict=True)]

    # Label by label, since all cells lie far from those of a label that is seldom known.
    pairs = zip(distances(with_known, known), distances(with_blank, ~known), strict=True)
    if not (labels := [pair for pair in pairs if min(map(len, pair)) >= _LEAST_CELLS]):
        return None
    radii = np.unique(np.concatenate(list(chain(*labels))))
    radii = radii[np.isfinite(radii)]
    near_known, near_blank = (
        np.mean([each.searchsorted(radii, side="right") / len(each) for each in side], axis=0)
        for side in zip(*labels, strict=True)
    )
    gaps = near_known - near_blank
    # Chance alone passes this bound on Kolmogorov and Smirnov's gap once in 3,000 tables.
    by_chance = 2 * np.sqrt(np.mean([1 / len(ours) + 1 / len(theirs) for ours, theirs in labels]))
    if gaps.max(initial=0) < max(_LEAST_GAP, by_chance):
        return None
    # The gap is about as wide from a row's nearest neighbour to the edge of its whole cluster.
    widest = np.flatnonzero(gaps >= _NEARLY_WIDEST * gaps.max())[-1]

    def find_close(rows: Array) -> list[Array]:
        with config_context(working_memory=_BLOCK_MEGABYTES):
            found = search.radius_neighbors(X[rows], radii[widest] + 1e-6, return_distance=False)
        return [np.append(labelled[near], row) for row, near in zip(rows, found, strict=True)]

    order = random.permutation(labelled)
    return Remoteness(float(gaps[widest] / near_known[widest]), order, find_close)


def _shifted(X: Matrix, known: Array) -> Array:
    """Mark the features that set a label's blank rows apart, like the date if old rows are done.

    They put every blank row far from the known ones, although no rows cluster.
    """
    n_known, n_blank = known.sum(axis=0), (~known).sum(axis=0)
    differences = np.abs(X.T @ (known / n_known - ~known / n_blank))
    least = np.maximum(_LEAST_SHIFT, 3 * np.sqrt(1 / n_known + 1 / n_blank))
    spreads = StandardScaler(with_mean=False).fit(X).scale_
    return np.asarray((differences > np.outer(spreads, least)).any(axis=1))


def _scaled(data: Dataset) -> tuple[Matrix, Array]:
    """Return the scaled features, and which of the dataset's they are."""
    X = data.X.copy()
    values = X.data if sparse.issparse(X) else X
    values.clip(-_LARGEST, _LARGEST, out=values)
    scaler = Preprocessor("auto", data.n_text_features).fit(X)
    return scaler.transform(X), np.arange(
        X.shape[1]
    ) if scaler.columns_ is None else scaler.columns_
