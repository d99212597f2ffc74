"""WSML's grid beside the paper's solver, and one default fit beside ridge regression."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ParameterGrid

from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Comparison, timed
from labelgap import WSML, metrics
from labelgap.algorithms.arrays import dense

GRID = list(
    ParameterGrid(
        {
            "lambda1": [1e-5, 1e-3, 1e-1],
            "lambda2": [1e1, 1e2],
            "lambda3": [1e-3, 1e-1],
            "lambda4": [1e-5, 1e-3, 1e-1],
            "lambda5": [1e-5, 1e-3],
        }
    )
)
# The slow solver's time is scaled up from these points, which cover every λ1 and λ2.
_SAMPLE = slice(5, None, 12)
_INPUTS: dict[str, Callable[[], Split]] = {
    **{name: partial(standard_split, name) for name in ("medical", "enron", "business", "yeast")},
    "generated wide": partial(text_like_split, 600, 5_000, 30),
    "generated tall": partial(text_like_split, 6_000, 600, 30),
}


def run() -> Iterator[Comparison]:
    for name, load in _INPUTS.items():
        split = load()
        yield _grid(name, split)
        yield _one_fit(name, split)


def _grid(name: str, split: Split) -> Comparison:
    X, Y = split.X_train, split.Y_train
    seconds, ours = timed(lambda: list(WSML(ridge=1.0).fit_grid(X, Y, GRID)))
    # A fit that stops at once goes first, so that the products which a grid shares count once.
    sample = GRID[_SAMPLE]
    fits = WSML(ridge=1.0, solver="apg").fit_grid(X, Y, [sample[0] | {"tol": 1e9}, *sample])
    setup, _ = timed(lambda: next(fits), repeats=1)
    solving, theirs = timed(lambda: list(fits), repeats=1)
    gap = max(a.objective_ / b.objective_ - 1 for a, b in zip(ours[_SAMPLE], theirs, strict=True))
    peer_seconds = setup + solving * len(GRID) / len(sample)
    quality = f"objective at most {gap:+.0e} of the peer's"
    return Comparison(f"{len(GRID)}-point grid", name, "APG", seconds, peer_seconds, quality)


def _one_fit(name: str, split: Split) -> Comparison:
    seconds, model = timed(lambda: WSML().fit(split.X_train, split.Y_train))
    X, prior = dense(split.X_train), np.nanmean(split.Y_train, axis=0)
    Y = np.where(np.isnan(split.Y_train), prior, split.Y_train)
    peer_seconds, peer = timed(lambda: RidgeCV().fit(X, Y))
    ours = model.score(split.X_test, split.Y_test)
    theirs = metrics.average_precision(split.Y_test, peer.predict(split.X_test))
    quality = f"AP {ours:.3f} against {theirs:.3f}"
    return Comparison("one default fit", name, "RidgeCV", seconds, peer_seconds, quality)
