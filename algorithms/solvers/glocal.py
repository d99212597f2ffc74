"""GLOCAL's objective, minimised one block at a time.

The symbols are those of the learner's docstring, but for P, which is k×d here, as in `coef_`.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from labelgap.algorithms.arrays import Array, Matrix, row_blocks
from labelgap.algorithms.solvers.krylov import Operator, conjugate_gradients
from labelgap.algorithms.solvers.least_squares import Design

# Every inner step lowers the objective, so a block need not be solved to the end in one round.
_INNER_TOL = 0.05
_INNER_STEPS = 10
_LAPLACIAN_STEPS = 20


class Weights(NamedTuple):
    """The weights of the objective's terms, after scaling by the size of the data."""

    mapping: float
    ridge_v: float
    ridge_u: float
    ridge_p: float
    overall: float
    local: float


def group_rows(X: Matrix, n_groups: int, seed: int) -> Array:
    """Return each row's k-means group, numbered from 0. Groups that stay empty are dropped."""
    if sparse.issparse(X):
        # KMeans refuses 64-bit indices, which this constructor narrows.
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than groups.
        found = KMeans(min(n_groups, X.shape[0]), n_init=1, random_state=seed).fit_predict(X)
    return np.unique(found, return_inverse=True)[1]


class Factors:
    """The unknowns U, V, P, b and Z, with an update for each that never raises the objective."""

    def __init__(
        self,
        design: Design,
        Y: Array,
        groups: Array,
        weights: Weights,
        ranks: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        self._features, self._weights = design.features, weights
        self._inverse = design.ridge_inverse(weights.ridge_p / weights.mapping)
        self._known = (~np.isnan(Y)).astype(float)
        self._signs = np.nan_to_num(2 * Y - 1)
        self._n_known = np.maximum(self._known.sum(axis=0), 1)
        # Entry (m, i) is the weight of row i under the Laplacian of group m.
        members = groups == np.arange(groups.max() + 1)[:, None]
        self._row_weights = (
            weights.overall * members.mean(axis=1)[:, None] + weights.local * members
        )

        (n_rows, n_labels), (rank, laplacian_rank) = Y.shape, ranks
        self.U: Array = rng.random((n_labels, rank))
        self.V: Array = rng.random((n_rows, rank))
        self.P: Array = np.zeros((rank, self._features.n_columns))
        self.Z = _unit_rows(rng.random((len(members), n_labels, laplacian_rank)))
        self.b: Array = self._signs.sum(axis=0) / self._n_known * self._features.centre
        self._XP: Array = np.zeros_like(self.V)

    def descend(self, n_rounds: int) -> None:
        """Fit the factors alone for half of the rounds, then together with the Laplacians."""
        for index in range(n_rounds):
            correlated = index >= n_rounds // 2 and bool(self._row_weights.any())
            if correlated:
                self.update_laplacians()
            self.update_label_factors(correlated)
            self.update_row_factors()
            self.update_mapping(correlated)

    def objective(self) -> float:
        errors = self._known * (self.V @ self.U.T + self.b - self._signs)
        squares = [np.vdot(A, A) for A in (self.V - self._XP, self.V, self.U, self.P)]
        correlation = np.vdot(self._score_moments(), self._latent_laplacians())
        return float(np.vdot(errors, errors) + np.dot(self._weights[:4], squares) + correlation)

    def update_row_factors(self) -> None:
        mapping, ridge = self._weights.mapping, self._weights.ridge_v
        right = self._signs @ self.U - self._known @ (self.b[:, None] * self.U) + mapping * self._XP
        rank = self.U.shape[1]
        for rows in row_blocks(len(right), rank**2):
            systems = _masked_grams(self._known[rows], self.U, mapping + ridge)
            self.V[rows] = np.linalg.solve(systems, right[rows, :, None])[..., 0]

    def update_label_factors(self, correlated: bool) -> None:
        """Update U, and b with it: the best b centres V over each label's known rows."""
        systems = _masked_grams(self._known.T, self.V, self._weights.ridge_u)
        right = self._signs.T @ self.V
        if self._features.centre:
            sums = self._known.T @ self.V
            means, mean_signs = sums / self._n_known[:, None], self._signs.sum(0) / self._n_known
            systems -= sums[:, :, None] * means[:, None, :]
            right -= mean_signs[:, None] * sums
        if correlated:
            moments, Z = self._score_moments(), self.Z
            # A Laplacian's diagonal is 1, so these are the diagonal blocks of the whole system.
            inverses = np.linalg.inv(systems + moments.sum(axis=0))

            def times(U: Array) -> Array:
                coupling = (Z @ (Z.transpose(0, 2, 1) @ U @ moments)).sum(axis=0)
                return np.asarray(_row_products(systems, U) + coupling)

            self.U = _improve(self.U, times, lambda R: _row_products(inverses, R), right)
        else:
            self.U = np.linalg.solve(systems, right[..., None])[..., 0]
        if self._features.centre:
            self.b = mean_signs - (means * self.U).sum(axis=1)

    def update_mapping(self, correlated: bool) -> None:
        features, mapping = self._features, self._weights.mapping
        laplacians = self._latent_laplacians()

        def times(P: Array) -> Array:
            XP = features.times(P.T)
            pull = mapping * XP
            if correlated:
                pull += (self._row_weights[:, :, None] * (XP @ laplacians)).sum(axis=0)
            return np.asarray(features.transposed_times(pull).T + self._weights.ridge_p * P)

        right = mapping * features.transposed_times(self.V).T
        self.P = _improve(self.P, times, self._inverse, right)
        self._XP = features.times(self.P.T)

    def update_laplacians(self) -> None:
        """Take projected gradient steps of length 1/L, which keep the rows of Z at length 1."""
        for Z, moments in zip(self.Z, self._score_moments(), strict=True):
            bound = np.abs(np.linalg.eigvals(moments @ (self.U.T @ self.U))).max()
            if bound > np.finfo(float).tiny:
                # A step a little short of 1/L cannot cancel a row, even that of a lone label.
                pull = self.U @ (0.99 * moments / bound)
                for _ in range(_LAPLACIAN_STEPS):
                    Z[:] = _unit_rows(Z - pull @ (self.U.T @ Z))

    def _score_moments(self) -> Array:
        """Return, for each group, the weighted k×k second moments of the latent scores XP."""
        return np.asarray((self._XP.T * self._row_weights[:, None, :]) @ self._XP)

    def _latent_laplacians(self) -> Array:
        """Return UᵀZZᵀU for each group."""
        latent = self.U.T @ self.Z
        return np.asarray(latent @ latent.transpose(0, 2, 1))


def _improve(start: Array, times: Operator, precondition: Operator, right: Array) -> Array:
    residual = right - times(start)
    step = conjugate_gradients(times, precondition, residual, np.vdot, _INNER_TOL, _INNER_STEPS)
    return np.asarray(start + step)


def _masked_grams(known: Array, A: Array, ridge: float) -> Array:
    """Return Aᵀ diag(mask) A + ridge I for each row of `known`."""
    rank = A.shape[1]
    first, second = np.triu_indices(rank)
    sums = np.zeros((len(known), len(first)))
    for rows in row_blocks(len(A), len(first)):
        sums += known[:, rows] @ (A[rows, first] * A[rows, second])
    sums[:, first == second] += ridge
    places = np.empty((rank, rank), dtype=int)
    places[first, second] = places[second, first] = np.arange(len(first))
    return sums.take(places, axis=1)


def _row_products(matrices: Array, rows: Array) -> Array:
    return np.asarray((matrices @ rows[..., None])[..., 0])


def _unit_rows(Z: Array) -> Array:
    return np.asarray(Z / np.linalg.norm(Z, axis=-1, keepdims=True))
