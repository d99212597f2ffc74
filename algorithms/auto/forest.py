"""Extra trees that split on all labels at once, and average the known cells in their leaves."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from labelgap.algorithms.arrays import Array, Matrix, dense, row_blocks, with_values
from labelgap.algorithms.auto.dual import Loss, log_odds
from labelgap.algorithms.auto.folds import Folds
from labelgap.algorithms.solvers.neighbors import neighbor_graph

# Trees are grown on at most this much, though every row counts in their leaves.
_MOST_ROWS, _MOST_COLUMNS, _MOST_TARGETS = 5000, 500, 12
_FEATURE_SHARE = 0.1
_DENSE_SHARE = 0.06
_ROWS_PER_LEAF_ROW = 1500
# The base rate counts as this many trees.
_PRIOR_TREES = 0.3
_FIELDS = ("left_child", "right_child", "feature", "threshold")
_NODE = np.dtype({"names": _FIELDS, "formats": ("i4", "i4", "i4", "f8")})


@dataclass(frozen=True)
class Splits:
    """Each tree's nodes as records, since scikit-learn cannot open another version's trees."""

    nodes: list[Array]

    @classmethod
    def of(cls, forest: ExtraTreesRegressor) -> "Splits":
        trees = (estimator.tree_ for estimator in forest.estimators_)
        fields = ((t.children_left, t.children_right, t.feature, t.threshold) for t in trees)
        return cls([np.asarray(np.rec.fromarrays(each, _NODE)) for each in fields])

    def leaves(self, X: Matrix) -> Matrix:
        """Return a row of 0s and 1s for each row of X, with a column for each node of each tree."""
        features = np.ascontiguousarray(dense(X), dtype=np.float32)
        sizes = [len(tree) for tree in self.nodes]
        firsts = np.cumsum(sizes) - sizes
        left, right, column, cut = (
            np.concatenate([tree[name] for tree in self.nodes]) for name in _FIELDS
        )
        children = (np.column_stack([left, right]) + np.repeat(firsts, sizes)[:, None]).ravel()
        leaves = np.tile(firsts, len(features))
        row_starts = np.repeat(np.arange(len(features)) * features.shape[1], len(firsts))
        moving = np.flatnonzero(left[leaves] > 0)
        for _ in range(max(sizes)):
            if not len(moving):
                break
            nodes = leaves[moving]
            goes_right = features.take(row_starts[moving] + column[nodes]) > cut[nodes]
            leaves[moving] = nodes = children[2 * nodes + goes_right]
            moving = moving[left[nodes] > 0]
        return neighbor_graph(leaves.reshape(-1, len(firsts)), len(left)).astype(np.float32)


@dataclass(frozen=True)
class Grove:
    """The trees of one fold. `shares` has a row per node: 1/size for each row that ends in it."""

    columns: Array
    trees: Splits
    shares: Matrix
    rates: Array

    def chances(self, X: Matrix, labels: Loss) -> Array:
        chances = np.empty((X.shape[0], len(self.rates)))
        for block in row_blocks(len(chances), _MOST_COLUMNS + len(self.rates)):
            leaves = self.trees.leaves(X[block][:, self.columns])
            reached = np.unique(leaves.indices)
            leaves, shares = leaves[:, reached], self.shares[reached]
            positive, known = (leaves @ (shares @ part) for part in (labels.targets, labels.known))
            chances[block] = (positive + _PRIOR_TREES * self.rates) / (known + _PRIOR_TREES)
        return chances


@dataclass(frozen=True)
class Forest:
    """Groves and their rows' labels. Of the first `n_words` columns, only the signs count."""

    groves: list[Grove]
    labels: Array
    n_words: int

    def scores(self, X: Matrix) -> Array:
        X, labels = _with_signs(X, self.n_words), Loss(self.labels)
        return log_odds(np.mean([grove.chances(X, labels) for grove in self.groves], axis=0))


def grow_groves(
    X: Matrix, n_words: int, folds: Folds, n_trees: int, rng: np.random.Generator
) -> tuple[list[Grove], Array]:
    """Return a grove without each fold, and each row's log-odds from the one that lacks it."""
    X, groves, held_out = _with_signs(X, n_words), [], np.empty_like(folds.Y)
    for fold in range(folds.count):
        inside = folds.of_row == fold
        rest = np.flatnonzero(~inside if folds.count > 1 else inside)
        groves.append(_grow(X, folds.Y, rest, -(-n_trees // folds.count), rng))
        held_out[inside] = log_odds(groves[-1].chances(X[inside], Loss(folds.Y)))
    return groves, held_out


def strongest_columns(X: Matrix, targets: Array) -> Array:
    """Return as many columns as trees can afford: those that vary most with the targets."""
    strength = np.square(X.T @ (targets - targets.mean(axis=0))).sum(axis=1)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_COLUMNS])


def _grow(X: Matrix, Y: Array, rows: Array, n_trees: int, rng: np.random.Generator) -> Grove:
    labels = Loss(Y[rows])
    targets = labels.residuals()
    if targets.shape[1] > _MOST_TARGETS:
        # A random projection keeps the distances between rows' labels, which is all a split needs.
        targets = targets @ rng.standard_normal((targets.shape[1], _MOST_TARGETS), np.float32)
    columns = strongest_columns(X[rows], targets)
    sample = rng.permutation(len(rows))[:_MOST_ROWS]
    forest = ExtraTreesRegressor(
        n_trees,
        min_samples_leaf=2 + len(sample) // _ROWS_PER_LEAF_ROW,
        max_features=_FEATURE_SHARE if len(columns) > 50 else "sqrt",
        random_state=int(rng.integers(2**31)),
    ).fit(
        _for_splitting(X[rows[sample]][:, columns]),
        np.squeeze(targets[sample], axis=_single(targets)),
    )
    trees, blocks = Splits.of(forest), row_blocks(len(rows), len(columns) + 8 * n_trees)
    members = sparse.vstack([trees.leaves(X[rows[block]][:, columns]) for block in blocks]).T
    members = sparse.csr_array(members)
    sizes = np.diff(members.indptr)
    values = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
    cells = (values, rows[members.indices].astype(np.int32), members.indptr.astype(np.int32))
    return Grove(columns, trees, sparse.csr_array(cells, (len(sizes), len(Y))), labels.rates)


def _for_splitting(X: Matrix) -> Matrix:
    if not sparse.issparse(X) or X.nnz > _DENSE_SHARE * X.shape[0] * X.shape[1]:
        return np.asfortranarray(dense(X), dtype=np.float32)
    return sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape).tocsc()


def _single(targets: Array) -> tuple[int, ...]:
    """scikit-learn wants one target as a vector."""
    return (1,) if targets.shape[1] == 1 else ()


def _with_signs(X: Matrix, n_words: int) -> Matrix:
    """A random cut among a word's weights would seldom ask whether the word is there."""
    if not n_words:
        return X
    is_word = X.indices < n_words
    return with_values(X, lambda data: np.where(is_word, np.sign(data), data).astype(np.float32))
