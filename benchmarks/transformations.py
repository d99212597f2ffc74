"""Calibrated Label Ranking, chains, Label Powerset and RAkEL beside their peers: fit and predict.

The pairwise loop can leave unknown cells out, so it meets ours with 40% of them hidden. The other
peers cannot, so both sides get complete labels. liblinear also penalises the intercept.
"""

import random
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

from benchmarks.binary_relevance import fit_loop, loop_scores
from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Comparison, timed
from labelgap import (
    CalibratedLabelRanking,
    ClassifierChains,
    EmptyLabelWarning,
    LabelPowerset,
    RAkEL,
    metrics,
)
from labelgap.algorithms.arrays import Array, dense
from labelgap.algorithms.base import Learner
from labelgap.algorithms.transformation import Classifier

_INPUTS: dict[str, Callable[..., Split]] = {
    **{name: partial(standard_split, name) for name in ("medical", "enron", "yeast", "bibtex")},
    "generated": partial(text_like_split, 1_500, 3_000, 20),
}
# The peers' Label Powerset and RAkEL take minutes here.
_TOO_SLOW_FOR_POWERSETS = ("bibtex",)
# Whether scikit-multilearn must make the features, and the labels, dense.
_SPARSE_FEATURES = [False, True]


def run() -> Iterator[Comparison]:
    for name, load in _INPUTS.items():
        complete = load(hidden=0)
        yield _compare(name, load(), CalibratedLabelRanking(), "liblinear loop", _pairwise_loop)
        yield _compare(name, complete, ClassifierChains(), "scikit-learn chain", _chain)
        if find_spec("skmultilearn") and name not in _TOO_SLOW_FOR_POWERSETS:
            yield _compare(name, complete, LabelPowerset(), "scikit-multilearn-ng", _powerset)
            yield _compare(name, complete, RAkEL(random_state=0), "scikit-multilearn-ng", _rakel)


def _compare(
    name: str, split: Split, model: Learner, peer: str, run_peer: Callable[[Split], Array]
) -> Comparison:
    with warnings.catch_warnings(action="ignore", category=EmptyLabelWarning):
        seconds, ours = timed(lambda: model.fit(split.X_train, split.Y_train).predict(split.X_test))
    peer_seconds, theirs = timed(partial(run_peer, split), repeats=2)
    our_f1, their_f1 = (metrics.micro_f1(split.Y_test, answer) for answer in (ours, theirs))
    quality = f"micro-F1 {our_f1:.3f} against {their_f1:.3f}"
    work = f"{type(model).__name__} fit and predict"
    return Comparison(work, name, peer, seconds, peer_seconds, quality)


def _pairwise_loop(split: Split) -> Array:
    X, Y = split.X_train, split.Y_train
    chosen = loop_scores(fit_loop(X, Y, 1.0, "liblinear"), split) > 0
    votes, virtual = chosen.astype(int), (~chosen).sum(axis=1, keepdims=True)
    for first, second in combinations(range(Y.shape[1]), 2):
        rows = np.flatnonzero(Y[:, first] + Y[:, second] == 1)
        target = Y[rows, first]
        if not len(rows):
            continue
        wins = target[0] == 1
        if np.ptp(target):
            model = LogisticRegression(solver="liblinear").fit(X[rows], target)
            wins = model.decision_function(split.X_test) >= 0
        votes[:, first] += wins
        votes[:, second] += ~wins
    return np.where(votes == virtual, chosen, votes > virtual)


def _chain(split: Split) -> Array:
    return _fit_and_predict(ClassifierChain(LogisticRegression(solver="liblinear")), split)


def _powerset(split: Split) -> Array:
    from skmultilearn.problem_transform import LabelPowerset as Peer

    return _fit_and_predict(Peer(LogisticRegression(max_iter=1000), _SPARSE_FEATURES), split)


def _rakel(split: Split) -> Array:
    from skmultilearn.ensemble import RakelO

    random.seed(0)  # The peer takes no seed.
    n_members = 2 * split.Y_train.shape[1]
    model = RakelO(LogisticRegression(max_iter=1000), n_members, 3, _SPARSE_FEATURES)
    return _fit_and_predict(model, split)


def _fit_and_predict(peer: Classifier, split: Split) -> Array:
    """Labels without a positive can crash the peers, so those are left out."""
    used = split.Y_train.any(axis=0)
    peer.fit(split.X_train, split.Y_train[:, used].astype(int))
    predictions = np.zeros(split.Y_test.shape)
    predictions[:, used] = dense(peer.predict(split.X_test))
    return predictions
