"""Rows that repeat others."""

import warnings
from itertools import pairwise

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.dataset import Dataset

_DETAILED_FEATURES = 3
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

    A copy would give its original's labels away in every check. But where features are few, rows
    also agree by chance, and how often they do is what there is to learn. Such rows are no copies.
    """
    same_features = first_alike(X)
    same_labels = first_alike(np.nan_to_num(Y, nan=2).astype(np.int8))
    originals = first_alike(np.column_stack([same_features, same_labels]))
    n_distinct = len(np.unique(originals))
    are_copies = (
        len(np.unique(same_features)) >= _TOLD_APART * n_distinct
        and len(Y) <= _MOST_COPIES * n_distinct
        and (X != 0).sum() > (_DETAILED_FEATURES - 0.5) * len(Y)
    )
    return originals if are_copies else np.arange(len(Y))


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
            n_text_features=data.n_text_features,
        )
    return data, places
