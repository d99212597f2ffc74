"""Stratified folds beside iterative-stratification's."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.model_selection import BaseCrossValidator

from benchmarks.timing import Comparison, timed
from labelgap import MultilabelKFold
from labelgap.algorithms.arrays import Array

# Rows, labels and the mean number of labels in a row.
SHAPES = [(300, 6, 2), (1_000, 50, 3), (500, 2_000, 10), (2_000, 40, 15), (30_000, 200, 4)]
N_FOLDS = 5


def run() -> Iterator[Comparison]:
    for n_rows, n_labels, cardinality in SHAPES:
        Y = _generate(n_rows, n_labels, cardinality)
        ours = MultilabelKFold(N_FOLDS, random_state=0)
        peer = MultilabelStratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
        seconds, folds = timed(partial(_test_folds, ours, Y))
        peer_seconds, peer_folds = timed(partial(_test_folds, peer, Y))
        yield Comparison(
            work="stratified folds",
            data=f"{n_rows:,} × {n_labels:,}, {Y.mean():.1%} positive",
            peer="iterative-stratification",
            seconds=seconds,
            peer_seconds=peer_seconds,
            quality=f"mean gap from an even share {_gap(Y, folds):.2f}, "
            f"peer {_gap(Y, peer_folds):.2f}",
        )


def _test_folds(splitter: BaseCrossValidator, Y: Array) -> list[Array]:
    return [test for _, test in splitter.split(Y, Y)]


def _gap(Y: Array, folds: list[Array]) -> float:
    positives = np.array([Y[fold].sum(axis=0) for fold in folds])
    return float(np.abs(positives - positives.mean(axis=0)).mean())


def _generate(n_rows: int, n_labels: int, cardinality: float) -> Array:
    """Draw labels with a long tail of rare ones, as real sets have."""
    frequency = 1 / np.arange(3, n_labels + 3)
    frequency *= cardinality / frequency.sum()
    return (np.random.default_rng(0).random((n_rows, n_labels)) < frequency).astype(int)
