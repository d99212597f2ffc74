"""Recognition of training rows, whose cells must not be judged by a model that has seen them."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, row_blocks


@dataclass(frozen=True)
class Recall:
    """The out-of-fold `scores` of the training rows, under their sorted fingerprints."""

    keys: Array
    scores: Array

    @classmethod
    def of(cls, X: Matrix, Y: Array, scores: Array) -> "Recall":
        keys, rows = np.unique(_fingerprints(X, Y), return_index=True)
        return cls(keys, scores[rows])

    def find(self, X: Matrix, Y: Array) -> tuple[Array, Array]:
        """Return which rows have the features and labels of a training row, and their scores."""
        keys = _fingerprints(X, Y)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        found = self.keys[places] == keys
        return found, self.scores[places[found]]


def _fingerprints(X: Matrix, Y: Array) -> Array:
    """Return 64 bits a row that depend on its values, not on how they are stored."""
    digests = []
    for block in row_blocks(len(Y), X.size // len(Y) + Y.shape[1]):
        rows = sparse.csr_array(X[block], copy=True)
        rows.eliminate_zeros()
        # NaN has many bit patterns, and no feature is infinite.
        values = np.where(np.isnan(rows.data), np.inf, rows.data)
        cells = np.column_stack([rows.indices, values]).astype("<f8")
        labels = np.nan_to_num(Y[block], nan=2).astype(np.uint8)
        for start, end, row in zip(rows.indptr, rows.indptr[1:], labels, strict=False):
            content = cells[start:end].tobytes() + row.tobytes()
            digests.append(blake2b(content, digest_size=8).digest())
    return np.frombuffer(b"".join(digests), dtype="<u8")
