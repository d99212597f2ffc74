"""Choosing C and one threshold by 3-fold micro-F1, and refitting, with 40% of the cells hidden.

Both sides run the same search on the same folds. Only the fits differ.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.model_selection import KFold

from benchmarks.binary_relevance import fit_loop, loop_scores
from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Comparison, timed
from labelgap import BinaryRelevance, metrics
from labelgap.algorithms.arrays import Array

Path = Callable[[Split, list[float]], list[Array]]
"""Fits to a split's training part, and returns the test part's log-odds for each C."""

_C = [0.1, 1.0, 10.0, 100.0]
_CUTS = logit(np.arange(0.1, 0.55, 0.05))
_INPUTS: dict[str, Callable[[], Split]] = {
    **{name: partial(standard_split, name) for name in ("medical", "enron", "yeast", "bibtex")},
    "generated": partial(text_like_split, 1_500, 3_000, 20),
}


def run() -> Iterator[Comparison]:
    for name, load in _INPUTS.items():
        split = load()
        seconds, ours = timed(partial(_tune, split, _grid))
        loops = {
            solver: timed(partial(_tune, split, partial(_loop, solver)), repeats=2)
            for solver in ("lbfgs", "liblinear")
        }
        solver = min(loops, key=lambda solver: loops[solver][0])
        peer_seconds, theirs = loops[solver]
        quality = f"micro-F1 {ours:.3f} against {theirs:.3f} ({solver})"
        yield Comparison("tuning C", name, "scikit-learn loop", seconds, peer_seconds, quality)


def _tune(split: Split, path: Path) -> float:
    X, Y = split.X_train, split.Y_train
    scores = np.empty((len(_C), *Y.shape))
    for rest, held_out in KFold(3, shuffle=True, random_state=0).split(X):
        scores[:, held_out] = path(Split(X[rest], Y[rest], X[held_out], Y[held_out]), _C)
    known, positive = ~np.isnan(Y), Y == 1

    def half_f1(index: int, cut: float) -> float:
        predicted = (scores[index] > cut) & known
        hits = np.count_nonzero(predicted & positive)
        return hits / (np.count_nonzero(predicted) + np.count_nonzero(positive))

    _, index, cut = max((half_f1(i, cut), i, cut) for i in range(len(_C)) for cut in _CUTS)
    (test_scores,) = path(split, [_C[index]])
    return metrics.micro_f1(split.Y_test, test_scores > cut)


def _grid(split: Split, values: list[float]) -> list[Array]:
    models = BinaryRelevance().fit_grid(split.X_train, split.Y_train, [{"C": C} for C in values])
    return [model.decision_function(split.X_test) for model in models]


def _loop(solver: str, split: Split, values: list[float]) -> list[Array]:
    return [loop_scores(fit_loop(split.X_train, split.Y_train, C, solver), split) for C in values]
