"""Rows that repeat others."""

import warnings
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.dataset import Dataset

_MOST_COPIES = 10
_TOLD_APART = 0.9


def first_alike(X: Matrix) -> Array:
    """Return, for each row, the first row that equals it."""
    if sparse.issparse(X):
        rows = (X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr))
    else:
        rows = (row.tobytes() for row in X)
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(row, index) for index, row in enumerate(rows)])


def find_originals(X: Matrix, Y: Array) -> Array:
    """Return the row that each row is a copy of, which for most rows is the row itself.

    A copy would give its original's labels away in every check. But rows with common values also
    agree by chance, and how often they do is what there is to learn. Such rows are no copies.
    """
    rows, same_features = np.arange(len(Y)), first_alike(X)
    same_labels = first_alike(np.nan_to_num(Y, nan=2).astype(np.int8))
    originals = first_alike(np.column_stack([same_features, same_labels]))
    n_distinct = len(np.unique(originals))
    if n_distinct == len(Y) or len(np.unique(same_features)) < _TOLD_APART * n_distinct:
        return rows
    n_alike, n_same = (np.bincount(first)[first] for first in (same_features, originals))
    # Chance makes less than one such pair in the whole table.
    is_unlikely = _surprise(X) > 2 * np.log(len(Y))
    return np.where((n_same == n_alike) & (n_same <= _MOST_COPIES) & is_unlikely, originals, rows)


def _surprise(X: Matrix) -> Array:
    """Return minus the log of the chance that a row has all of each row's values other than 0."""
    columns, surprise = sparse.csc_array(X), np.zeros(X.shape[0])
    for start, stop in pairwise(columns.indptr):
        _, codes, counts = np.unique(
            columns.data[start:stop], return_inverse=True, return_counts=True
        )
        surprise[columns.indices[start:stop]] += np.log(len(surprise) / counts[codes])
    return surprise


def without_copies(data: Dataset) -> tuple[Dataset, Array]:
    """Return the dataset less its copied rows, and which of those left stands for each row."""
    originals, places = np.unique(find_originals(data.X, data.Y), return_inverse=True)
    if n_copies := len(places) - len(originals):
        message = f"Rows that repeat another's features and labels count once: {n_copies:,}."
        warnings.warn(message, stacklevel=1)
        data = Dataset(
            data.X[originals],
            data.Y[originals],
            data.feature_names,
            data.label_names,
            nominal=data.nominal,
            n_text_features=data.n_text_features,
        )
    return data, places
