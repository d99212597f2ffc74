"""The conditions under which AutoLabeler and its peers are tried, and how a result is scored."""

from functools import cache
from typing import NamedTuple

import numpy as np

from labelgap import hide_labels, metrics
from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline import load_dataset

DEVELOPMENT = ("emotions", "medical", "birds", "scene", "yeast", "enron", "corel5k")
CONFIRMATION = ("genbase", "mi_complications", "business", "bibtex", "tmc2007_500", "delicious")
GENERATED = ("rules", "products")

Scores = dict[str, float]


class Problem(NamedTuple):
    """Raw features. `Y` is what a learner gets, and `truth` is Y before any cell was changed."""

    X: Matrix
    Y: Array
    truth: Array
    X_test: Matrix
    Y_test: Array


class Trial(NamedTuple):
    """A dataset, with shares of its training cells hidden and flipped."""

    dataset: str
    hidden: float = 0.4
    seed: int = 0
    flipped: float = 0.0

    def problem(self) -> Problem:
        X, truth, X_test, Y_test = _parts(self.dataset)
        Y = hide_labels(truth, self.hidden, random_state=self.seed)
        Y = hide_labels(Y, self.flipped, "flip", random_state=1000 + self.seed)
        return Problem(X, Y, truth, X_test, Y_test)


def score(problem: Problem, test_scores: Array, predictions: Array, filled: Array) -> Scores:
    scores = {
        "ap": metrics.average_precision(problem.Y_test, test_scores),
        "micro_f1": metrics.micro_f1(problem.Y_test, predictions),
        "macro_f1": metrics.macro_f1(problem.Y_test, predictions),
    }
    if (hidden := np.isnan(problem.Y)).any():
        scores["fill"] = metrics.recovery(problem.truth, filled, hidden)["recovery_auprc"]
    return scores


@cache
def _parts(name: str) -> tuple[Matrix, Array, Matrix, Array]:
    """Return the standard split, or else a random one that tests on a third of the rows."""
    if name in GENERATED:
        X, Y = _generated(name)
        return X[:2000], Y[:2000], X[2000:], Y[2000:]
    data = load_dataset(name)
    rows, n_train = np.arange(len(data.Y)), data.n_train
    if n_train is None:
        rows, n_train = np.random.default_rng(0).permutation(rows), 2 * len(rows) // 3
    train, test = rows[:n_train], rows[n_train:]
    return data.X[train], data.Y[train], data.X[test], data.Y[test]


def _generated(name: str) -> tuple[Array, Array]:
    """Return a table whose labels each depend on four columns of 40, as users' tables often do."""
    rng = np.random.default_rng(11)
    X = rng.normal(size=(4000, 40))
    a, b, c, d = np.stack([X[:, rng.choice(40, 4, replace=False)] for _ in range(10)]).T
    if name == "rules":
        scores = 4 * ((a > 0.3) & (b < 0.5)) + 3 * ((c > 0) & (d > 0.8)) - 3.5
    else:
        scores = 1.5 * (a * b + c * c) + d - 3.5
    return X, (rng.logistic(size=scores.shape) < scores).astype(float)
