"""A neighbour search that the models of a grid can share."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.neighbors import NeighborSearch


class RankedNeighbors:
    """A search whose deepest answers so far serve every smaller number of neighbours.

    It remembers them for the training rows and for the last queries, so that the models of a grid
    search once to fit and once to score the same validation rows.
    """

    def __init__(self, X: Matrix) -> None:
        self.search = NeighborSearch(X)
        self._depth = 0
        self._answers: dict[bool, tuple[bytes, int, Array]] = {}

    def nearest(self, depth: int, queries: Matrix | None = None) -> Array:
        own = queries is None
        digest = b"" if own else _digest(queries)
        self._depth = max(self._depth, depth)
        answer = self._answers.get(own)
        if answer is None or answer[0] != digest or answer[1] < depth:
            searched = self._depth
            answer = digest, searched, self.search.nearest(searched, queries)
            self._answers[own] = answer
        return answer[2][:, :depth]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_depth": 0, "_answers": {}}


def _digest(X: Matrix) -> bytes:
    digest = hashlib.sha256(repr((X.shape, sparse.issparse(X))).encode())
    for part in (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,):
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()
