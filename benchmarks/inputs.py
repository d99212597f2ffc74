"""Benchmark inputs: the learners, standard splits of real sets, and generated sets like text."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from labelgap.algorithms import learners
from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import Learner
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline import load_dataset

SHAPES = {
    "small": (200, 50, 5),
    "wide": (200, 2_000, 8),
    "tall": (3_000, 60, 8),
    "many-label": (400, 100, 60),
}
"""Rows, features and labels of generated inputs that every learner and command takes in seconds."""


class Split(NamedTuple):
    """Scaled features, training labels with cells hidden, and complete test labels."""

    X_train: Matrix
    Y_train: Array
    X_test: Matrix
    Y_test: Array


def default_learners() -> dict[str, Learner]:
    """Return every built-in learner by name, seeded if it takes a seed."""
    models = {name: getattr(learners, name)() for name in learners.__all__}
    for model in models.values():
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
    return models


def standard_split(name: str, hidden: float = 0.4) -> Split:
    """Return a registered dataset's own training and test parts."""
    data = load_dataset(name)
    if data.n_train is None:
        raise ValueError(f"{name} has no standard split.")
    return _split(data.X, data.Y, data.n_train, hidden)


def text_like_split(
    n_rows: int,
    n_features: int,
    n_labels: int,
    *,
    words_per_row: int = 50,
    hidden: float = 0.4,
    seed: int = 0,
) -> Split:
    """Generate `n_rows` training documents, and a quarter as many to test on.

    Word and label frequencies fall off as power laws. Each document has two topics, which supply
    a third of its words and make their own labels likely.
    """
    rng = np.random.default_rng(seed)
    n_all = n_rows + max(n_rows // 4, 1)

    def power_law(n_values: int, offset: int, size: tuple[int, int]) -> Array:
        weights = 1 / (np.arange(n_values) + offset)
        return rng.choice(n_values, size, p=weights / weights.sum())

    topics = power_law(n_labels, 3, (n_all, 2))
    vocabularies = rng.integers(n_features, size=(n_labels, max(n_features // 20, 1)))
    shape = (n_all, words_per_row)
    sources = np.take_along_axis(topics, rng.integers(2, size=shape), axis=1)
    topical = vocabularies[sources, power_law(vocabularies.shape[1], 5, shape)]
    words = np.where(rng.random(shape) < 1 / 3, topical, power_law(n_features, 10, shape))
    rows = np.arange(n_all).repeat(words_per_row)
    X = sparse.csr_matrix((np.ones(words.size), (rows, words.ravel())), shape=(n_all, n_features))

    log_odds = np.full((n_all, n_labels), -6.0)
    np.put_along_axis(log_odds, topics, 2.0, axis=1)
    Y = (rng.random(log_odds.shape) < expit(log_odds)).astype(float)
    return _split(X, Y, n_rows, hidden)


def as_frame(X: Array, Y: Array) -> pd.DataFrame:
    """Return a table of the columns x0, x1, ... and y0, y1, ..."""
    return pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))


def _split(X: Matrix, Y: Array, n_train: int, hidden: float) -> Split:
    scaler = Preprocessor().fit(X[:n_train])
    is_hidden = np.random.default_rng(0).random(Y[:n_train].shape) < hidden
    Y_train = np.where(is_hidden, np.nan, Y[:n_train])
    return Split(scaler.transform(X[:n_train]), Y_train, scaler.transform(X[n_train:]), Y[n_train:])
