"""The neighbour search beside scikit-learn's, and ML-kNN beside scikit-multilearn-ng's.

That ML-kNN counts each training row as its own neighbour, so its average precision differs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Comparison, timed
from labelgap import MLkNN, metrics
from labelgap.algorithms.arrays import Array, Matrix, for_products, squared_row_norms
from labelgap.algorithms.solvers.neighbors import NeighborSearch

_K = 10
_GRID = [{"n_neighbors": k} for k in range(2, 22, 2)]
_INPUTS: dict[str, Callable[..., Split]] = {
    **{name: partial(standard_split, name) for name in ("medical", "enron", "yeast", "bibtex")},
    "generated wide": partial(text_like_split, 2_000, 20_000, 40),
}


def run() -> Iterator[Comparison]:
    for name, load in _INPUTS.items():
        split = load(hidden=0)
        yield _search(name, split.X_train)
        if find_spec("skmultilearn"):
            yield _against_scikit_multilearn(name, split)
        yield _grid(name, split)
        yield _grid(f"{name}, 40% hidden", load(hidden=0.4))
    yield _search("tmc2007_500", standard_split("tmc2007_500").X_train)


def _search(name: str, X: Matrix) -> Comparison:
    seconds, ours = timed(lambda: NeighborSearch(X).nearest(_K))
    # The peer is much faster on a dense copy, where one is affordable.
    peer = NearestNeighbors(n_neighbors=_K).fit(for_products(X))
    peer_seconds, theirs = timed(lambda: peer.kneighbors(return_distance=False), repeats=3)
    gap = np.abs(squared_row_norms(X - X[ours[:, -1]]) - squared_row_norms(X - X[theirs[:, -1]]))
    quality = f"squared distances to the last neighbour within {gap.max():.0e}"
    work = f"{_K} nearest neighbours"
    return Comparison(work, name, "scikit-learn", seconds, peer_seconds, quality)


def _against_scikit_multilearn(name: str, split: Split) -> Comparison:
    from skmultilearn.adapt import MLkNN as PeerMLkNN

    def peer_scores() -> Array:
        model = PeerMLkNN(k=_K).fit(split.X_train, sparse.csr_matrix(split.Y_train.astype(int)))
        return np.asarray(model.predict_proba(split.X_test).toarray())

    seconds, ours = timed(
        lambda: MLkNN(_K).fit(split.X_train, split.Y_train).decision_function(split.X_test)
    )
    peer_seconds, theirs = timed(peer_scores, repeats=3)
    precisions = [metrics.average_precision(split.Y_test, scores) for scores in (ours, theirs)]
    quality = "average precision {:.3f} against {:.3f}".format(*precisions)
    peer = "scikit-multilearn-ng"
    return Comparison("ML-kNN fit and predict", name, peer, seconds, peer_seconds, quality)


def _grid(name: str, split: Split) -> Comparison:
    X, Y = split.X_train, split.Y_train
    seconds, models = timed(lambda: list(MLkNN().fit_grid(X, Y, _GRID)))
    one_fit, plain = timed(lambda: MLkNN(_K).fit(X, Y))
    (twin,) = (model for model in models if model.n_neighbors == _K)
    quality = f"posteriors at k={_K} within {np.abs(twin.posteriors_ - plain.posteriors_).max():g}"
    work = "ML-kNN grid of k = 2, 4, ... 20"
    return Comparison(work, name, f"one fit of ours, k={_K}", seconds, one_fit, quality)
