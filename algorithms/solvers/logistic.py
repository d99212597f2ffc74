"""Many L2 logistic regressions on the same features, each on its own known rows, solved at once.

Column j of Y gets the coefficients w and the intercept b that minimise::

    sum over known i of log(1 + exp(-s_ij * (x_i . w + b)))  +  ||w||^2 / (2 C)

with s = +1 for a positive and -1 for a negative. This is scikit-learn's `LogisticRegression(C)`.

L-BFGS in float32 does the work where it can. Newton's method in float64 takes over for tight
tolerances, badly scaled problems and the columns that L-BFGS leaves unfinished.
"""

from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix, row_blocks
from labelgap.algorithms.solvers.logistic_batch import Batch
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.solvers.logistic_directions import Method, QuasiNewton, TruncatedNewton

DEFAULT_TOL = 1e-2
DEFAULT_MAX_ITER = 300

_FLOAT32_TOL = 1e-3
_FLOAT32_CONDITION = 1e7
_FLOAT32_RANGE = 1e10
_QUASI_NEWTON_ITERATIONS = 60
# Dropping columns copies the rest, so finished ones idle until they are this share of a batch.
_IDLE_SHARE = 0.25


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
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> LogisticFit:
    """Fit a logistic regression to each column of Y, which holds 1, 0 and NaN (unknown).

    Pass ``Design(X)`` to share the preparation of the features between calls.

    A column stops one step after its residual ``sqrt(g' H^-1 g / sum(p * (1 - p)))`` is at most
    `tol`. That bounds the root mean square change that a Newton step would make to its log-odds,
    with rows weighted by ``p * (1 - p)``, so it does not depend on the features' units.

    A column without both classes has no optimum. It gets the constant `prior_log_odds`.

    >>> fit = fit_logistic(np.array([[0.0], [1], [3], [7]]), np.array([[1], [np.nan], [0], [0]]))
    >>> fit.coef.round(1), fit.intercept.round(1)
    (array([[-0.8]]), array([1.3]))
    """
    design = X if isinstance(X, Design) else Design(X)
    signs = (Y == 1).view(np.int8) - (Y == 0).view(np.int8)
    positives, negatives = _class_counts(Y)
    weights = np.zeros((design.n_weights, Y.shape[1]))
    weights[-1] = _smoothed_log_odds(positives, negatives)
    n_iter = np.zeros(Y.shape[1], dtype=int)
    converged = (positives == 0) | (negatives == 0)
    penalty = 1 / float(C)

    def descend(labels: Array, batch: Batch, method: Method, tol: float, limit: int) -> None:
        active = np.ones(len(labels), dtype=bool)
        while True:
            target = tol**2 * batch.total_curvature
            reached = method.step(batch, active, target) <= target
            n_iter[labels] += active
            leaving = active & (reached | (n_iter[labels] >= limit))
            if not leaving.any():
                continue
            weights[:, labels[leaving]] = batch.weights[:, leaving]
            converged[labels[leaving]] = reached[leaving]
            active &= ~leaving
            if not active.any():
                return
            if active.mean() <= 1 - _IDLE_SHARE:
                columns = np.flatnonzero(active)
                batch.keep(columns)
                method.keep(columns)
                labels, active = labels[columns], active[columns]

    def batches(unfinished: Array, dtype: type):  # type: ignore
        labels = np.flatnonzero(unfinished)
        for block in row_blocks(len(labels), max(design.n_rows, design.n_weights)):
            chosen = labels[block]
            start = weights.take(chosen, axis=1).astype(dtype)
            yield chosen, Batch(design, penalty, signs.take(chosen, axis=1), start)

    solvable = ~converged
    if _suits_float32(design, penalty):
        limit = min(max_iter, _QUASI_NEWTON_ITERATIONS)
        for labels, batch in batches(solvable, np.float32):
            descend(labels, batch, QuasiNewton(batch), max(tol, _FLOAT32_TOL), limit)
        if tol < _FLOAT32_TOL:
            converged[solvable] = False
    for labels, batch in batches(~converged & (n_iter < max_iter), np.float64):
        descend(labels, batch, TruncatedNewton(), tol, max_iter)
    return LogisticFit(*design.to_model(weights), n_iter, converged)


def prior_log_odds(Y: Array) -> Array:
    """Return each column's log-odds, kept finite by half a made-up row of each class."""
    return _smoothed_log_odds(*_class_counts(Y))


def _class_counts(Y: Array) -> tuple[Array, Array]:
    return (Y == 1).sum(axis=0), (Y == 0).sum(axis=0)


def _smoothed_log_odds(positives: Array, negatives: Array) -> Array:
    return np.asarray(np.log((positives + 0.5) / (negatives + 0.5)))


def _suits_float32(design: Design, penalty: float) -> bool:
    in_range = 1 / _FLOAT32_RANGE < penalty < _FLOAT32_RANGE
    return in_range and design.largest_squared_length < _FLOAT32_CONDITION * penalty
