"""Many L2 logistic regressions on the same features, each on its own known rows, solved at once.

Column j of Y gets the coefficients w and the intercept b that minimise::

    sum over known i of log(1 + exp(-s_ij * (x_i . w + b)))  +  ||w||^2 / (2 C)

with s = +1 for a positive and -1 for a negative. This is scikit-learn's `LogisticRegression(C)`.

L-BFGS in float32 does the work where it can. Newton's method in float64 takes over for tight
tolerances, badly scaled problems and the columns that L-BFGS leaves unfinished.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.logistic_batch import Batch
from labelgap.algorithms.solvers.logistic_design import Design, penalty_of
from labelgap.algorithms.solvers.logistic_directions import Method, QuasiNewton, TruncatedNewton

DEFAULT_TOL = 0.05
DEFAULT_MAX_ITER = 300

_FLOAT32_TOL = 5e-3
_FLOAT32_CONDITION = 1e7
_QUASI_NEWTON_ITERATIONS = 60
_FULL_CURVATURE_RANGE = (8.0, 1e5)
# More labels than this leave the cache, and gain nothing in the products.
_BATCH_LABELS = 64
_BATCH_CELLS = 4_000_000
# Dropping columns copies the rest, so finished ones idle until the batch shrinks to this share.
_SHRINK_SHARE = 0.8
# SciPy's sparse products are up to a third faster on whole vector registers.
_LANES = 4


class LogisticFit(NamedTuple):
    """One entry, or one row of `coef`, for each column of Y."""

    coef: Array
    intercept: Array
    n_iter: Array
    converged: Array


def fit_logistic(
    X: Matrix | Design,
    Y: Array,
    C: float = 1.0,
    *,
    allowed: Array | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> LogisticFit:
    """Fit a logistic regression to each column of Y, which holds 1, 0 and NaN (unknown).

    Pass ``Design(X)`` to share the preparation of the features between calls. `allowed`, of shape
    (n_features, n_columns), limits each column to the features that are true in it.

    A column stops one step after its Newton decrement ``sqrt(g' H^-1 g)`` is at most `tol`. The
    decrement does not depend on the features' units, and half of it bounds, to first order, the
    error of any training row's probability. A rare or separable label is held to less than `tol`,
    so that its log-odds are accurate too.

    A column without both classes has no optimum. It gets the constant `prior_log_odds`.

    >>> fit = fit_logistic(np.array([[0.0], [1], [3], [7]]), np.array([[1], [np.nan], [0], [0]]))
    >>> fit.coef.round(1), fit.intercept.round(1)
    (array([[-0.8]]), array([1.1]))
    """
    design = X if isinstance(X, Design) else Design(X)
    penalty = penalty_of(C)
    descent = _Descent(design, Y, penalty, allowed)
    solvable = ~descent.converged
    if design.suits_float32(penalty, _FLOAT32_CONDITION):
        limit = min(max_iter, _QUASI_NEWTON_ITERATIONS)
        descent.run(QuasiNewton, np.float32, max(tol, _FLOAT32_TOL), limit)
        if tol < _FLOAT32_TOL:
            descent.converged[solvable] = False
    descent.run(TruncatedNewton, np.float64, tol, max_iter)
    return LogisticFit(*design.to_model(descent.weights), descent.n_iter, descent.converged)


def prior_log_odds(Y: Array) -> Array:
    """Return each column's log-odds, kept finite by half a made-up row of each class."""
    return _log_odds(*_class_counts(_signs(Y)))


class _Descent:
    """Every label's progress, carried from one method to the next."""

    def __init__(self, design: Design, Y: Array, penalty: float, allowed: Array | None) -> None:
        self._design, self._penalty, self._signs = design, penalty, _signs(Y)
        self._allowed = None if allowed is None else design.to_weights(allowed)
        positives, negatives = _class_counts(self._signs)
        self._rarer_class_size = np.minimum(positives, negatives)
        # A small decrement can hide large errors of log-odds where a label has little curvature,
        # above all on new rows when the penalty is weak. Below this total, `tol` is tightened.
        weakness = design.mean_squared_row_length / penalty
        self._full_curvature = float(np.clip(weakness / 2, *_FULL_CURVATURE_RANGE))
        self.weights = np.zeros((design.n_weights, Y.shape[1]))
        self.weights[-1] = _log_odds(positives, negatives)
        self.n_iter = np.zeros(Y.shape[1], dtype=int)
        self.converged = self._rarer_class_size == 0

    def run(
        self, method: Callable[[Batch], Method], dtype: DTypeLike, tol: float, max_iter: int
    ) -> None:
        """Improve the unfinished labels, in batches that bound the memory."""
        labels = np.flatnonzero(~self.converged & (self.n_iter < max_iter))
        # Labels of like frequency need like numbers of iterations, so batches stay full.
        labels = labels[np.argsort(self._rarer_class_size[labels], kind="stable")]
        height = max(self._design.n_rows, self._design.n_weights)
        width = _LANES * int(np.clip(_BATCH_CELLS // height, _LANES, _BATCH_LABELS) // _LANES)
        for first in range(0, len(labels), width):
            chosen, active = _padded(labels[first : first + width])
            signs, start = (part.take(chosen, axis=1) for part in (self._signs, self.weights))
            allowed = None if self._allowed is None else self._allowed.take(chosen, axis=1)
            batch = Batch(self._design, self._penalty, signs, start.astype(dtype), allowed)
            self._finish(batch, method(batch), chosen, active, tol, max_iter)

    def _finish(
        self, batch: Batch, method: Method, labels: Array, active: Array, tol: float, max_iter: int
    ) -> None:
        while True:
            target = tol**2 * np.minimum(batch.total_curvature / self._full_curvature, 1)
            reached = method.step(active, target)
            self.n_iter[labels[active]] += 1
            leaving = active & (reached | (self.n_iter[labels] >= max_iter))
            if not leaving.any():
                continue
            self.weights[:, labels[leaving]] = batch.weights[:, leaving]
            self.converged[labels[leaving]] = reached[leaving]
            active = active & ~leaving
            if not active.any():
                return
            columns, still_active = _padded(np.flatnonzero(active))
            if len(columns) <= _SHRINK_SHARE * len(labels):
                batch.keep(columns)
                method.keep(columns)
                labels, active = labels[columns], still_active


def _padded(columns: Array) -> tuple[Array, Array]:
    """Repeat some columns to fill the last register; return them all, and which are originals."""
    width = len(columns) + (-len(columns) % _LANES if len(columns) > 1 else 0)
    return np.resize(columns, width), np.arange(width) < len(columns)


def _signs(Y: Array) -> Array:
    return np.asarray((Y == 1).view(np.int8) - (Y == 0).view(np.int8))


def _class_counts(signs: Array) -> tuple[Array, Array]:
    return (signs > 0).sum(axis=0), (signs < 0).sum(axis=0)


def _log_odds(positives: Array, negatives: Array) -> Array:
    return np.asarray(np.log((positives + 0.5) / (negatives + 0.5)))
