"""Boosted trees, a set for each label, for labels that follow sharp rules on a few features.

Each round draws some cuts, favouring the columns that have paid off so far. One matrix product then
scores every cut for a batch of labels, which is several times faster than a library's fit for each
label and fold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, row_blocks
from labelgap.algorithms.auto.dual import LogisticLoss
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.auto.forest import strongest_columns

_DEPTH, _RATE, _PENALTY = 3, 0.2, 5.0
_FEWEST_DRAWS, _LABELS_A_BATCH = 100, 12
_MOST_ROUNDS, _PATIENCE = 200, 6
# A round must remove this share of the held-out loss to count as progress.
_PROGRESS = 1e-3
# This share of the cuts is drawn evenly. The gains that steer the rest fade by this factor a round.
_EXPLORED, _FADING = 0.4, 0.95


class Cuts(NamedTuple):
    """Tests of the form `X[:, column] > value`."""

    columns: Array
    values: Array


@dataclass(frozen=True)
class Trees:
    """Full binary trees for some `labels`, in arrays of (n_nodes, n_trees, n_labels).

    Nodes come level by level. Within a level, bit k of a node's number is the answer at level k.
    """

    labels: Array
    columns: Array
    cuts: Array
    leaf_scores: Array

    def scores(self, X: Matrix) -> Array:
        used, places = np.unique(self.columns, return_inverse=True)
        scores = np.empty((X.shape[0], len(self.labels)))
        for block in row_blocks(len(scores), self.columns.size):
            features = np.ascontiguousarray(dense(X[block][:, used]).T, dtype=np.float32)
            answers = features[places] > self.cuts[..., None]
            leaves = np.zeros(answers.shape[1:], np.uint8)
            while len(answers):
                n_nodes = len(self.leaf_scores) - len(answers)
                _descend(leaves, answers[:n_nodes])
                answers = answers[n_nodes:]
            scores[block] = _look_up(self.leaf_scores, leaves).sum(axis=0, dtype=float).T
        return scores


@dataclass(frozen=True)
class Boosted:
    batches: list[Trees]

    def scores(self, X: Matrix) -> Array:
        order = np.argsort(np.concatenate([trees.labels for trees in self.batches]))
        return np.hstack([trees.scores(X) for trees in self.batches])[:, order]


def boost(
    X: Matrix, cuts: Cuts, folds: Folds, noise: float, rng: np.random.Generator
) -> Iterator[tuple[Trees, Array]]:
    """Yield batches of labels, each a fair sample of them, with the rows' log-odds in every fold.

    The trees are the mean of the folds' models, which all stop when their held-out loss does.
    """
    by_column = X.T.astype(np.float32)
    by_column = by_column.tocsr() if sparse.issparse(X) else np.ascontiguousarray(by_column)
    by_frequency = np.argsort(-(folds.Y == 1).sum(axis=0), kind="stable")
    n_batches = -(-len(by_frequency) // _LABELS_A_BATCH)
    for labels in (by_frequency[first::n_batches] for first in range(n_batches)):
        Y, growers = folds.Y[:, labels], []
        for fold in range(folds.count):
            loss = LogisticLoss(np.where(folds.of_row == fold, np.nan, Y.T.copy()).T, noise)
            among = np.isin(cuts.columns, strongest_columns(X, loss.residuals()))
            growers.append(_grow(by_column, Cuts(*(part[among] for part in cuts)), loss, rng))
        rounds, scores = _until_no_progress(growers, LogisticLoss(Y, noise), folds.of_row)
        columns, values, leaf_scores = (np.stack(part, 1) for part in zip(*rounds, strict=True))
        yield Trees(labels, columns.astype(np.int32), values, leaf_scores / folds.count), scores


class _Round(NamedTuple):
    columns: Array
    cuts: Array
    leaf_scores: Array


def _until_no_progress(
    growers: list[Iterator[tuple[_Round, Array]]], loss: LogisticLoss, fold_of_row: Array
) -> tuple[list[_Round], Array]:
    """Return the rounds that are worth keeping, and their scores as (n_folds, n_rows, n_labels)."""
    rounds: list[_Round] = []
    least, n_kept, rows = np.inf, 0, np.arange(len(fold_of_row))
    for steps in islice(zip(*growers, strict=True), _MOST_ROUNDS):
        rounds += [tree for tree, _ in steps]
        scores = np.stack([scores for _, scores in steps]).swapaxes(1, 2)
        if (value := loss.value(scores[fold_of_row, rows])) <= least * (1 - _PROGRESS):
            least, n_kept, kept_scores = value, len(rounds), scores
        if len(rounds) >= n_kept + _PATIENCE * len(growers):
            break
    return rounds[:n_kept], kept_scores


def _grow(
    by_column: Matrix, cuts: Cuts, loss: LogisticLoss, rng: np.random.Generator
) -> Iterator[tuple[_Round, Array]]:
    """Yield a tree for each label, round after round, with the (n_labels, n_rows) scores so far."""
    # Every row passes the first cut, so it gives a node's totals and stands for "do not split".
    columns, values = np.r_[0, cuts.columns], np.r_[-np.inf, cuts.values].astype(np.float32)
    _, group, sizes = np.unique(columns, return_inverse=True, return_counts=True)
    even, earned = sizes[group] ** -0.5, np.full(len(sizes), 1e-9)
    even *= _EXPLORED / even.sum()
    start, n_draws = loss.best_constant(), max(len(sizes) // 2, _FEWEST_DRAWS)
    scores = np.zeros(loss.known.T.shape, np.float32) + start[:, None]
    while True:
        bounds = np.cumsum(even + (earned / sizes * ((1 - _EXPLORED) / earned.sum()))[group])
        drawn = np.unique(np.append(np.searchsorted(bounds[:-1], rng.random(n_draws)), 0))
        answers = dense(by_column[columns[drawn]]) > values[drawn, None]
        derivatives = np.stack([part.T for part in loss.derivatives(scores.T)])
        chosen, gains, steps, leaves = _best_trees(answers, derivatives)
        chosen = drawn[chosen]
        earned = _FADING * earned + np.bincount(group[chosen].ravel(), gains.ravel(), len(sizes))
        scores = scores + _look_up(_RATE * steps, leaves)
        yield _Round(columns[chosen], values[chosen], _RATE * steps + start), scores
        start = 0 * start


def _best_trees(answers: Array, derivatives: Array) -> tuple[Array, Array, Array, Array]:
    """Return each node's cut and its gain, each leaf's Newton step, and each row's leaf.

    `answers` is (n_cuts, n_rows). `derivatives` is (2, n_labels, n_rows): pulls, then curvatures.
    """
    passing = answers.astype(np.float32).T

    def over_passing_rows(values: Array) -> Array:
        sums = values.reshape(-1, len(passing)) @ passing
        return np.asarray(sums.reshape(-1, *derivatives.shape[:2], len(answers)))

    sums, leaves = over_passing_rows(derivatives), np.zeros(derivatives.shape[1:], np.uint8)
    chosen, gained = [], []
    for level in range(_DEPTH):
        sides = np.stack([sums[..., :1] - sums, sums])
        steps = sides[:, :, 0] / (sides[:, :, 1] + _PENALTY)
        worth = (steps * sides[:, :, 0]).sum(axis=0)
        chosen.append(best := worth.argmax(axis=-1))
        gained.append(worth.max(axis=-1) - worth[..., 0])
        passed = _descend(leaves, answers[best])
        if level + 1 < _DEPTH:
            half = over_passing_rows(passed[:, None] * derivatives)
            sums = np.concatenate([sums - half, half])
    steps = np.take_along_axis(steps, best[None, ..., None], -1).reshape(-1, len(leaves))
    return np.concatenate(chosen), np.concatenate(gained), steps, leaves


def _descend(nodes: Array, answers: Array) -> Array:
    """Move `nodes` down a level, in place. Return, for each node, its rows that pass its cut."""
    passed: Array = np.equal.outer(np.arange(len(answers), dtype=np.uint8), nodes) & answers
    nodes += passed.any(axis=0) * np.uint8(len(answers))
    return passed


def _look_up(leaf_scores: Array, leaves: Array) -> Array:
    by_tree = np.moveaxis(leaf_scores, 0, -1)
    firsts = np.arange(0, by_tree.size, len(leaf_scores)).reshape(*leaves.shape[:-1], 1)
    return np.asarray(by_tree.ravel().take(leaves + firsts))
