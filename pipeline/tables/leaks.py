"""Columns that give a label away, and so may have been written down after it was known."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, row_blocks
from labelgap.pipeline.dataset import Dataset

# A leak is a rule on one column that makes at most this share of the errors of always guessing.
_ERROR_SHARE = 0.05
_MIN_RARER_CELLS = 10
_MAX_ROWS = 10_000


class Leak(NamedTuple):
    column: str
    label: str
    accuracy: float


def find_leaks(data: Dataset) -> list[Leak]:
    """Try a cut on each number, each set of categories, each word, and whether a cell is empty."""
    rows = np.sort(np.random.default_rng(0).permutation(len(data.Y))[:_MAX_ROWS])
    X, Y = data.X[rows], data.Y[rows]
    yes, no = (Y == 1).astype(np.float32), (Y == 0).astype(np.float32)
    n_known, n_rarer = (yes + no).sum(axis=0), np.minimum(yes.sum(axis=0), no.sum(axis=0))
    allowed = np.where(n_rarer >= _MIN_RARER_CELLS, _ERROR_SHARE * n_rarer, -1)
    columns = data.feature_names
    if data.schema:
        columns = [coding.column for coding in data.schema.codings for _ in coding.names]
    best: dict[tuple[str, str], float] = {}
    for first, errors in _rule_errors(data, X, yes, no):
        for offset, label in zip(*np.nonzero(errors <= allowed), strict=True):
            pair = columns[first + offset], data.label_names[label]
            best[pair] = max(best.get(pair, 0), 1 - float(errors[offset, label] / n_known[label]))
    return sorted(
        (Leak(*pair, share) for pair, share in best.items()), key=lambda leak: -leak.accuracy
    )


def _rule_errors(data: Dataset, X: Matrix, yes: Array, no: Array) -> Iterator[tuple[int, Array]]:
    """Yield a feature's index, and the errors on each label of rules on it and the next ones."""
    n_measures = X.shape[1] - data.n_text_features if data.schema or not sparse.issparse(X) else 0
    measures = dense(X[:, :n_measures])
    for index, column in enumerate(measures.T):
        yield index, _cut_errors(column, yes, no)
    yield 0, _split_errors(np.isnan(measures), yes, no)
    for group in data.nominal:
        if len(group) > 2 and group[-1] < n_measures:
            yield group[0], _category_errors(measures[:, group], yes, no)
    words = sparse.csc_matrix(X[:, n_measures:] != 0)
    for block in row_blocks(words.shape[1], yes.shape[1]):
        yield n_measures + block.start, _split_errors(words[:, block], yes, no)


def _errors(yes_inside: Array, no_inside: Array, yes: Array, no: Array) -> Array:
    """Count the errors of giving the rows inside and outside a set their commoner value each."""
    outside = np.minimum(yes.sum(axis=0) - yes_inside, no.sum(axis=0) - no_inside)
    return np.asarray(np.minimum(yes_inside, no_inside) + outside)


def _split_errors(inside: Matrix, yes: Array, no: Array) -> Array:
    return _errors(inside.T @ yes, inside.T @ no, yes, no)


def _cut_errors(column: Array, yes: Array, no: Array) -> Array:
    order = np.argsort(column)
    ends = np.flatnonzero(np.append(np.diff(column[order]) != 0, True))
    ends = ends[~np.isnan(column[order[ends]])]
    below = (cells[order].cumsum(axis=0)[ends] for cells in (yes, no))
    return np.asarray(_errors(next(below), next(below), yes, no).min(0, initial=np.inf)[None])


def _category_errors(indicators: Array, yes: Array, no: Array) -> Array:
    members = np.column_stack([indicators == 1, ~(indicators == 1).any(axis=1)])
    n_yes, n_no = members.T @ yes, members.T @ no
    # A category with one row is no evidence, so that row counts as an error.
    return np.asarray((np.minimum(n_yes, n_no) + (n_yes + n_no == 1)).sum(axis=0)[None])
