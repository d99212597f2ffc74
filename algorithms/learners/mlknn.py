"""ML-kNN: each label's posterior, given how many of a row's neighbours have it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix, TableLike
from labelgap.algorithms.base import Learner
from labelgap.algorithms.parameters import check_count, check_number
from labelgap.algorithms.solvers.neighbor_counts import LabelCounter
from labelgap.algorithms.solvers.ranked_neighbors import RankedNeighbors
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet


class MLkNN(Learner):
    """Bayes' rule on the number of a row's k nearest neighbours that have each label.

    After Zhang and Zhou, "ML-KNN: A lazy learning approach to multi-label learning", Pattern
    Recognition 40(7), 2007. With s the smoothing, and h_b(c) the number of training rows that have
    value b of a label and c neighbours with that label::

        prior_b ∝ s + Σ h_b        p_b(c) = (s + h_b(c)) / (s (k + 1) + Σ h_b)
        score = prior_1 p_1(c) / (prior_1 p_1(c) + prior_0 p_0(c))

    Distances are Euclidean, on the features as given. A training row is left out of its own
    neighbours by index, so its duplicates count. Among equal distances the earlier row wins.

    The paper knows no unknown cells. Here each label is ML-kNN on the rows where it is known: the
    count passes over a neighbour with an unknown cell and takes the next one. It looks no further
    than (2k + 5) / r rows, where r is the least share of known cells in a label, or 5% if that is
    more. With complete labels this is the paper's method.

    The search is exact, so a fit costs O(n²d) and a new row O(nd). The model keeps X and Y.

    Parameters
    ----------
    n_neighbors : int, default=10
        k. With fewer other rows than this, all of them are used.
    smoothing : float, default=1.0
        s, the count added to every tally.
    threshold : float, str or None, default=None
        How `predict` decides. By default a label is predicted at a posterior of 0.5 or more.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as absent: the naive baseline.

    Attributes
    ----------
    n_neighbors_ : int
    posteriors_ : array of shape (n_labels, n_neighbors_ + 1)
        The score of each label at each count.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [0, 1], [1, 0], [0, 1]]
    >>> MLkNN(n_neighbors=1).fit(X, Y).predict_proba([[0.1]])
    array([[0.25, 0.75]])
    """

    correlation_order = "first"

    def __init__(
        self,
        n_neighbors: int = 10,
        smoothing: float = 1.0,
        *,
        threshold: Threshold = None,
        unknown: str = "ignore",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.smoothing = smoothing
        self.threshold = threshold
        self.unknown = unknown

    def check_params(self) -> None:
        super().check_params()
        check_count("n_neighbors", self.n_neighbors)
        check_number("smoothing", self.smoothing, positive=True)

    def fit_grid(
        self, X: TableLike, Y: TableLike, grid: Iterable[Mapping[str, Any]]
    ) -> Iterator[Self]:
        """Yield a fitted copy per parameter dict, in order, all from one search for neighbours."""
        points = list(grid)
        sizes = [point.get("n_neighbors", self.n_neighbors) for point in points]
        # An extra first fit, with the most neighbours, makes the search that serves all the rest.
        first: list[Mapping[str, Any]] = []
        if len(points) > 1 and all(isinstance(k, Integral) for k in sizes):
            first = [{**points[0], "n_neighbors": max(sizes)}]
        yield from islice(super().fit_grid(X, Y, first + points), len(first), None)

    def predict_proba(self, X: TableLike) -> Array:
        """Return each label's posterior, of shape (n_rows, n_labels). Rows need not sum to 1."""
        return self._estimates(X)

    def _fit(self, training: TrainingSet) -> None:
        self._ranked = training.shared("ranked neighbors", (), lambda: RankedNeighbors(training.X))
        self._counter = training.shared("label counter", (), lambda: LabelCounter(training.Y))
        self.n_neighbors_ = k = min(int(self.n_neighbors), max(len(training.Y) - 1, 1))
        histograms = training.shared(
            "count histograms",
            k,
            lambda: self._counter.histograms(self._counts(None), k),
            n_bytes=24 * training.Y.shape[1] * (k + 1),
        )
        absent, present = (_joint(tallies, float(self.smoothing)) for tallies in histograms)
        self.posteriors_ = present / (present + absent)

    def _counts(self, X: Matrix | None) -> Array:
        neighbors = self._ranked.nearest(self._counter.depth(self.n_neighbors_), X)
        return self._counter.count(neighbors, self.n_neighbors_)

    def _scores(self, X: Matrix) -> Array:
        labels = np.arange(len(self.posteriors_))
        scores = np.empty((X.shape[0], len(labels)))
        width = self._counter.depth(self.n_neighbors_)
        for block in self._ranked.search.query_blocks(len(scores), width):
            scores[block] = self.posteriors_[labels, self._counts(X[block])]
        return scores

    def _own_decisions(self, X: Matrix, scores: Array) -> Array:
        return scores >= 0.5


def _joint(tallies: Array, smoothing: float) -> Array:
    """Return prior times likelihood for each label and count, but for the prior's denominator."""
    totals = tallies.sum(axis=1, keepdims=True)
    likelihoods = (smoothing + tallies) / (smoothing * tallies.shape[1] + totals)
    return np.asarray((smoothing + totals) * likelihoods)
