"""The rule for ties among neighbours: of distances equal but for rounding, the lower index wins."""

import numpy as np

from labelgap.algorithms.arrays import Array

# Squared distances this close, relative to their terms, differ by rounding alone.
_TIE_WIDTH = 1e-12


def in_order(distances: Array, indices: Array, half_norms: Array) -> Array:
    """Sort each row of indices by distance; lower indices win near-ties."""
    order = np.argsort(distances, axis=1)
    distances, indices = (np.take_along_axis(a, order, axis=1) for a in (distances, indices))
    is_farther = distances[:, 1:] > distances[:, :-1] + _TIE_WIDTH * (
        np.abs(distances[:, :-1]) + half_norms[:, None]
    )
    ranks = np.pad(is_farther.cumsum(axis=1), ((0, 0), (1, 0)))
    span = indices.max(initial=0) + 1
    return np.asarray(np.sort(ranks * span + indices, axis=1) % span)


def smallest(distances: Array, k: int, half_norms: Array) -> Array:
    """Return the columns of each row's k smallest entries; lower columns win near-ties."""
    kth = np.partition(distances, k - 1, axis=1)[:, [k - 1]]
    width = _TIE_WIDTH * (np.abs(kth) + half_norms[:, None])
    n_columns = distances.shape[1]
    keys = np.add(distances >= kth - width, distances > kth + width, dtype=np.int64)
    keys *= n_columns
    keys += np.arange(n_columns)
    keys.partition(k - 1, axis=1)
    return np.asarray(keys[:, :k] % n_columns)
