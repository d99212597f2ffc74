"""Bayesian networks over labels: finding one, and summing over it."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from labelgap.algorithms.arrays import Array

EXACT_ANCESTORS = 10
# No column is taken to be explained better than this share of its variance, so logarithms exist.
_LEAST_VARIANCE = 1e-9
# Gains of this size are rounding, as when an edge is reversed within an equivalence class.
_LEAST_GAIN = 1e-4


def learn_parents(columns: Array, max_parents: int) -> list[Array]:
    """Return each column's parents in an acyclic graph that locally maximises the Gaussian BIC.

    The score is ``-sum over j of (n log(v_j) + |parents of j| log(n)) / 2``, with v_j the variance
    that a regression on j's parents leaves. From the empty graph, the search keeps adding, removing
    or reversing the edge that gains most.

    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> [p.tolist() for p in learn_parents(np.c_[a, b, a + b + noise], 2)]
    [[], [], [0, 1]]
    """
    search = _Search(columns, max_parents)
    while search.climb():
        pass
    return [np.flatnonzero(column) for column in search.edges.T]


def ancestors(parents: Sequence[Array]) -> dict[int, list[int]]:
    """Map each label to its ancestors. Both the keys and the lists have parents before children."""
    order = list(TopologicalSorter(dict(enumerate(p.tolist() for p in parents))).static_order())
    is_ancestor = np.zeros((len(parents), len(parents)), dtype=bool)
    for label in order:
        is_ancestor[label] = is_ancestor[parents[label]].any(axis=0)
        is_ancestor[label, parents[label]] = True
    in_order = np.array(order)
    return {label: in_order[is_ancestor[label, in_order]].tolist() for label in order}


def assignments(n_labels: int) -> Array:
    """Return all values of some labels, a row each: bit i of the row's number is label i."""
    return np.asarray(np.arange(2**n_labels)[:, None] >> np.arange(n_labels) & 1)


def marginals(parents: Sequence[Array], tables: Sequence[Array]) -> Array:
    """Return each label's probability, as (n_labels, n_rows).

    ``tables[j]`` has j's probability for each of the `assignments` of its parents, and each row.
    The sum over a label's ancestors is exact if there are at most `EXACT_ANCESTORS`. With more,
    its parents are taken to be independent.
    """
    result = np.empty((len(tables), tables[0].shape[1]))
    for label, earlier in ancestors(parents).items():
        exact = len(earlier) <= EXACT_ANCESTORS
        summed = earlier if exact else parents[label].tolist()
        joint = np.ones((1, result.shape[1]))
        for place, other in enumerate(summed):
            chances = (
                _spread(tables[other], parents[other], summed[:place]) if exact else result[other]
            )
            on = joint * chances
            joint = np.vstack([joint - on, on])
        result[label] = np.einsum("ij,ij->j", joint, _spread(tables[label], parents[label], summed))
    return result.clip(0, 1, out=result)


def _spread(table: Array, parents: Array, labels: list[int]) -> Array:
    """Repeat a table's rows, to have one for each assignment of `labels`, which hold `parents`."""
    values = assignments(len(labels))[:, [labels.index(parent) for parent in parents]]
    return np.asarray(table[values @ 2 ** np.arange(len(parents))])


class _Search:
    """Hill climbing. Cell (k, j) of each matrix is about the edge from k to j."""

    def __init__(self, columns: Array, max_parents: int) -> None:
        self._n_rows, n_columns = columns.shape
        self._max_parents = max_parents
        centred = columns - columns.mean(axis=0)
        centred /= np.maximum(np.linalg.norm(centred, axis=0), _LEAST_VARIANCE)
        self._correlations = centred.T @ centred
        np.fill_diagonal(self._correlations, 1 + _LEAST_VARIANCE)
        self.edges = np.zeros((n_columns, n_columns), dtype=bool)
        self._toggle_gains = np.column_stack([self._gains_of(j) for j in range(n_columns)])

    def climb(self) -> bool:
        """Make the best moves, and return whether there were any.

        A move that would close a cycle is set aside until the next call.
        """
        edges, toggles, moved = self.edges, self._toggle_gains, False
        # To add an edge whose opposite is present is to reverse that one.
        gains = toggles + np.where(edges, toggles, 0).T
        while True:
            parent, child = divmod(int(gains.argmax()), len(gains))
            if gains[parent, child] <= _LEAST_GAIN:
                return moved
            if not edges[parent, child] and self._has_detour(child, parent):
                gains[parent, child] = -np.inf
                continue
            edges[parent, child], edges[child, parent], moved = ~edges[parent, child], False, True
            for label in (parent, child):
                toggles[:, label] = self._gains_of(label)
            for label in (parent, child):
                gains[:, label] = toggles[:, label] + np.where(edges[label], toggles[label], 0)
                gains[label] = toggles[label] + np.where(edges[:, label], toggles[:, label], 0)

    def _has_detour(self, start: int, end: int) -> bool:
        """Whether a path of more than one edge leads from `start` to `end`."""
        reached = self.edges[start].copy()
        reached[end] = False
        frontier = reached.copy()
        while frontier.any() and not reached[end]:
            frontier = self.edges[frontier].any(axis=0) & ~reached
            reached |= frontier
        return bool(reached[end])

    def _gains_of(self, child: int) -> Array:
        """Return the change of the score if each other column became, or ceased to be, a parent."""
        parents = np.flatnonzero(self.edges[:, child])
        known = self._correlations[parents]
        inverse = np.linalg.inv(known[:, parents])
        weights = inverse @ known
        variances = np.maximum(1 + _LEAST_VARIANCE - (known * weights).sum(axis=0), _LEAST_VARIANCE)
        covariances = self._correlations[child] - weights[:, child] @ known
        new = np.maximum(variances[child] - covariances**2 / variances, _LEAST_VARIANCE)
        new[parents] = variances[child] + weights[:, child] ** 2 / inverse.diagonal()
        price = np.log(self._n_rows) / 2
        gains: Array = self._n_rows / 2 * np.log(variances[child] / new) - price
        gains[parents] += 2 * price
        if len(parents) >= self._max_parents:
            gains[~self.edges[:, child]] = -np.inf
        gains[child] = -np.inf
        return gains
