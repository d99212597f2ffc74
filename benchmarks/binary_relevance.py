"""BinaryRelevance beside one-model-a-label loops, with 40% of the training cells hidden.

liblinear and napkinXC also penalise the intercept, so their average precision differs a little.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Comparison, timed
from labelgap import BinaryRelevance, EmptyLabelWarning, metrics
from labelgap.algorithms.arrays import Array, Matrix

_INPUTS: dict[str, Callable[[], Split]] = {
    **{
        name: partial(standard_split, name)
        for name in ("medical", "enron", "yeast", "bibtex", "tmc2007_500")
    },
    "generated wide": partial(text_like_split, 2_000, 20_000, 40),
    "generated tall": partial(text_like_split, 20_000, 2_000, 20),
}


def run() -> Iterator[Comparison]:
    for name, load in _INPUTS.items():
        split = load()
        for C in (1.0, 10.0):
            yield _against_scikit_learn(name, split, C)
            if find_spec("napkinxc"):
                yield _against_napkinxc(name, split, C)


def _against_scikit_learn(name: str, split: Split, C: float) -> Comparison:
    """Compare with the faster of two solvers, each label fitted to its known rows."""
    loops = {
        solver: timed(partial(fit_loop, split.X_train, split.Y_train, C, solver), repeats=3)
        for solver in ("lbfgs", "liblinear")
    }
    solver = min(loops, key=lambda solver: loops[solver][0])
    seconds, models = loops[solver]
    scores = loop_scores(models, split)
    return _compare(f"{name} ({solver})", split, C, "scikit-learn loop", seconds, scores)


def loop_scores(models: dict[int, LogisticRegression], split: Split) -> Array:
    scores = np.full(split.Y_test.shape, -1e9)
    for label, model in models.items():
        scores[:, label] = model.decision_function(split.X_test)
    return scores


def fit_loop(X: Matrix, Y: Array, C: float, solver: str) -> dict[int, LogisticRegression]:
    models = {}
    for label in np.flatnonzero((Y == 1).any(axis=0) & (Y == 0).any(axis=0)):
        known = ~np.isnan(Y[:, label])
        model = LogisticRegression(C=C, solver=solver, max_iter=1000)
        models[label] = model.fit(X[known], Y[known, label])
    return models


def _against_napkinxc(name: str, split: Split, C: float) -> Comparison:
    """napkinXC has no unknown cells, so both sides get them as negatives."""
    from napkinxc.models import BR

    split = split._replace(Y_train=np.nan_to_num(split.Y_train))
    X_train, X_test = (
        sparse.csr_matrix(X, dtype=np.float32) for X in (split.X_train, split.X_test)
    )
    positives = [np.flatnonzero(row).tolist() for row in split.Y_train]
    with TemporaryDirectory() as folder:
        # By default it would rescale the rows and drop small weights, which is another model.
        model = BR(folder, liblinear_c=C, norm=False, weights_threshold=0, threads=1, seed=0)
        seconds, _ = timed(lambda: model.fit(X_train, positives), repeats=3)
        ranked = model.predict_proba(X_test, top_k=split.Y_test.shape[1])
    scores = np.zeros(split.Y_test.shape)
    for row, pairs in zip(scores, ranked, strict=True):
        for label, probability in pairs:
            row[label] = probability
    return _compare(name, split, C, "napkinXC BR, hidden as 0", seconds, scores)


def _compare(
    name: str, split: Split, C: float, peer: str, peer_seconds: float, peer_scores: Array
) -> Comparison:
    with warnings.catch_warnings(action="ignore", category=EmptyLabelWarning):
        seconds, model = timed(lambda: BinaryRelevance(C=C).fit(split.X_train, split.Y_train))
    ours = model.score(split.X_test, split.Y_test)
    theirs = metrics.average_precision(split.Y_test, peer_scores)
    quality = f"average precision {ours:.3f} against {theirs:.3f}"
    return Comparison(f"BinaryRelevance fit, C={C:g}", name, peer, seconds, peer_seconds, quality)
