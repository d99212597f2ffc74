"""What a fitted model shows of the data: related labels, and each label's strongest features."""

from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from labelgap.algorithms.arrays import Array, Matrix

_N_PAIRS = 400
_N_FEATURES = 5


def insights(model: Any, X: Matrix, n_labels: int, columns: Array | None) -> dict[str, list[Any]]:
    """Describe a model that has WSML's `label_correlation_` and `coef_`. X is its training data.

    `columns` gives the dataset's feature for each column of X, if some were dropped.
    """
    shapes = [np.shape(getattr(model, name, ())) for name in ("label_correlation_", "coef_")]
    if shapes != [(n_labels, n_labels), (n_labels, X.shape[1])]:
        return {}
    mixing = np.asarray(model.label_correlation_)
    related = np.triu(mixing + mixing.T, 1) / 2
    cells = _strongest(np.abs(related).ravel(), _N_PAIRS)
    pairs = zip(*np.unravel_index(cells, related.shape), strict=True)
    # A weight alone depends on its feature's unit.
    effects = model.coef_ * np.sqrt(StandardScaler(with_mean=False).fit(X).var_)
    origin = np.arange(X.shape[1]) if columns is None else columns
    return {
        "pairs": [[int(j), int(k), float(related[j, k])] for j, k in pairs],
        "features": [
            [
                [int(origin[column]), float(row[column])]
                for column in _strongest(np.abs(row), _N_FEATURES)
            ]
            for row in effects
        ],
    }


def _strongest(sizes: Array, n: int) -> Array:
    largest = np.argsort(-sizes, kind="stable")[:n]
    return largest[sizes[largest] > 0]
