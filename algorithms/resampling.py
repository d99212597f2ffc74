"""Oversampling of rows that have rare labels."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from labelgap.algorithms.arrays import Array, Matrix, TableLike, dense, row_blocks
from labelgap.algorithms.labels import check_labels, table_like
from labelgap.algorithms.parameters import check_choice, check_count
from labelgap.algorithms.solvers.neighbors import nearest_neighbors

VOTES = ("majority", "union", "intersection")


class MLSMOTE(BaseEstimator):
    """Add a synthetic row for each known positive of each rare label. Use on training rows only.

    Charte, Rivera, del Jesus and Herrera, Knowledge-Based Systems, 2015. A label is rare if its
    imbalance ratio (the commonest label's frequency over its own) is above the mean ratio. A new
    row lies between a row with that label and one of its nearest neighbours that have it too.

    Frequencies are taken over known cells. Unknown cells abstain from the vote on a new row's
    labels, and a label that no voter knows is unknown in the new row.

    Parameters
    ----------
    n_neighbors : int, default=5
    vote : {"majority", "union", "intersection"}, default="majority"
        A new row has the labels held by more than half, any or all of the row and its neighbours.
    nominal : tuple of tuples of int, default=()
        For each nominal attribute, the columns that code it. They are not interpolated, but take
        together the commonest pattern among the neighbours.
    random_state : int, Generator or None, default=None
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        vote: str = "majority",
        nominal: Sequence[Sequence[int]] = (),
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.vote = vote
        self.nominal = nominal
        self.random_state = random_state

    def check_params(self) -> None:
        """Raise ValueError if a parameter has a value that no data could make valid."""
        check_count("n_neighbors", self.n_neighbors)
        check_choice("vote", self.vote, VOTES)

    def fit_resample(self, X: TableLike, Y: TableLike) -> tuple[TableLike, TableLike]:
        """Return X and Y with the new rows after the original ones. Sparse X stays sparse."""
        self.check_params()
        features = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
        labels = check_labels(Y)
        if features.shape[0] != len(labels):
            raise ValueError(f"X has {features.shape[0]} rows, but Y has {len(labels)}.")
        nominal = _NominalColumns(self.nominal, features.shape[1])
        rng = np.random.default_rng(self.random_state)
        all_features, all_labels = [features], [labels]
        for label in _rare_labels(labels):
            bag = labels[:, label] == 1
            rows = features[bag]
            neighbors = nearest_neighbors(rows, self.n_neighbors)
            # In random order, the first is the partner and ties between patterns favour no row.
            neighbors = rng.permuted(neighbors, axis=1)
            between = _interpolate(rows, rows[neighbors[:, 0]], rng)
            all_features.append(nominal.with_commonest(between, rows, neighbors))
            all_labels.append(_vote(labels[bag], neighbors, self.vote))
        if sparse.issparse(features):
            resampled = type(features)(sparse.vstack(all_features, format="csr"))
        else:
            resampled = table_like(X, np.vstack(all_features))
        return resampled, table_like(Y, np.vstack(all_labels))


class _NominalColumns:
    """The columns of all nominal attributes, one attribute after another."""

    def __init__(self, attributes: Sequence[Sequence[int]], n_features: int) -> None:
        try:
            columns = [column for attribute in attributes for column in attribute]
            valid = all(map(len, attributes)) and all(
                isinstance(column, Integral) and 0 <= int(column) < n_features for column in columns
            )
        except TypeError:
            valid = False
        if not valid or len(set(columns)) < len(columns):
            raise ValueError(
                "nominal must hold a tuple of column indices for each attribute, as in "
                f"((0,), (3, 4)), each from 0 to {n_features - 1} and used once, "
                f"but it is {attributes!r}."
            )
        self.columns = np.array(columns, dtype=int)
        self.widths = np.array([len(attribute) for attribute in attributes], dtype=int)

    def with_commonest(self, new_rows: Matrix, rows: Matrix, neighbors: Array) -> Matrix:
        """Return `new_rows` with each nominal attribute set from the neighbours among `rows`."""
        if not len(self.columns):
            return new_rows
        values, is_sparse = rows[:, self.columns], sparse.issparse(rows)
        blocks = (
            self._commonest(np.stack([dense(values[nth]) for nth in neighbors[block].T]))
            for block in row_blocks(len(neighbors), neighbors.shape[1] * len(self.columns))
        )
        if not is_sparse:
            new_rows[:, self.columns] = np.vstack(list(blocks))
            return new_rows
        # Assigning to sparse columns would store every zero, so append them and select instead.
        commonest = sparse.vstack([sparse.csr_array(block) for block in blocks])
        sources = np.arange(rows.shape[1])
        sources[self.columns] = rows.shape[1] + np.arange(len(self.columns))
        return sparse.hstack([new_rows, commonest], format="csr")[:, sources].sorted_indices()

    def _commonest(self, values: Array) -> Array:
        """Reduce (neighbours, rows, columns) over the neighbours; the first wins ties."""
        starts = np.cumsum(self.widths) - self.widths
        support = [np.logical_and.reduceat(values == one, starts, axis=2).sum(0) for one in values]
        winners = np.repeat(np.argmax(support, axis=0), self.widths, axis=1)
        return np.asarray(np.take_along_axis(values, winners[None], axis=0)[0])


def _rare_labels(labels: Array) -> Array:
    """Return the rare labels that have two positives, the least that gives a row a neighbour."""
    n_positive, n_known = (labels == 1).sum(axis=0), (~np.isnan(labels)).sum(axis=0)
    present = np.flatnonzero(n_positive)
    if not len(present):
        return present
    frequency = n_positive[present] / n_known[present]
    ratio = frequency.max() / frequency
    # Rounding must not lift a ratio above a mean that it equals.
    is_rare = ratio > ratio.mean() * (1 + 1e-12)
    return np.asarray(present[is_rare & (n_positive[present] > 1)])


def _interpolate(rows: Matrix, partners: Matrix, rng: np.random.Generator) -> Matrix:
    """Move each feature its own random share of the way to the partner's."""
    steps = partners - rows
    # Drawing for the non-zero steps alone gives dense and sparse input the same rows.
    if sparse.issparse(steps):
        steps.sort_indices()
        steps.data *= rng.random(steps.nnz)
    else:
        steps[steps != 0] *= rng.random(np.count_nonzero(steps))
    return rows + steps


def _vote(labels: Array, neighbors: Array, rule: str) -> Array:
    yes, no = (
        sum((cells[nth] for nth in neighbors.T), start=cells.astype(int))
        for cells in (labels == 1, labels == 0)
    )
    held = {"majority": yes > no, "union": yes > 0, "intersection": no == 0}[rule]
    return np.where(yes + no > 0, held, np.nan)
