"""Several L2 multinomial logistic regressions on the same features, solved as one.

A row need not name its class, only the classes that it allows. Each problem minimises::

    sum over rows i of -log(sum over allowed c of p_ic)  +  ||W||^2 / (2 C)

with p_i = softmax(W x_i + b). If each row allows one class, this is scikit-learn's
`LogisticRegression(C)`. Like it, a problem of two classes penalises the difference of their
coefficients, which doubles the penalty. If rows allow several classes the objective need not be
convex, and the result is the local minimum that descent reaches from the class frequencies.

L-BFGS does the work where it can. Newton's method takes over for tight tolerances and for problems
that are badly scaled or nearly separable.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.logistic_design import Design, Preconditioner, penalty_of
from labelgap.algorithms.solvers.multinomial_objective import Objective, dot

_FLOAT32_TOL = 5e-3
_FLOAT32_CONDITION = 1e6
_QUASI_NEWTON_ITERATIONS = 150
_REMEMBERED_STEPS = 6
_CHEAP_SPECTRUM = 8
# An estimate of the squared decrement is believed down to this share of the penalty's bound.
_TRUSTED_SHARE = 1e-2
_FREQUENCY_ROUNDS = 10
_STEPS_PER_WEIGHTED_MODEL = 10
_MAX_CONJUGATE_GRADIENTS = 100
# Newton's equations are solved until this share of the squared error is left.
_TRUNCATION = 1e-2


class MultinomialFit(NamedTuple):
    """A row of `coef` and an intercept for each class, one problem after another."""

    coef: Array
    intercept: Array
    n_iter: int
    converged: bool


def fit_multinomial(
    design: Design, allowed: Sequence[Array], C: float, *, tol: float, max_iter: int
) -> MultinomialFit:
    """Fit a problem to each boolean (n_classes, n_rows) array.

    Every row must allow a class, and every class be allowed by a row. The descent stops one step
    after it estimates the root mean square of the problems' Newton decrements at `tol` or less.

    >>> design, classes = Design(np.array([[0.0], [1], [3], [7]])), np.eye(3, dtype=bool)
    >>> fit_multinomial(design, [classes[:, [0, 0, 1, 2]]], 1, tol=1e-3, max_iter=50).coef.round(1)
    array([[-0.8],
           [ 0.1],
           [ 0.7]])
    """
    penalty = penalty_of(C)
    weights = np.zeros((design.n_weights, sum(map(len, allowed))))
    weights[-1] = np.concatenate([_log_frequencies(classes) for classes in allowed])
    dtype = np.float32 if design.suits_float32(penalty, _FLOAT32_CONDITION) else np.float64
    rough = Objective(design, allowed, penalty, weights, dtype)
    limit = min(max_iter, _QUASI_NEWTON_ITERATIONS)
    n_iter, converged = _quasi_newton(rough, max(tol, _FLOAT32_TOL), limit)
    weights, converged = rough.weights, converged and tol >= _FLOAT32_TOL
    del rough
    if not converged and n_iter < max_iter:
        exact = Objective(design, allowed, penalty, weights, np.float64)
        n_more, converged = _newton(exact, tol, max_iter - n_iter)
        weights, n_iter = exact.weights, n_iter + n_more
    return MultinomialFit(*design.to_model(weights), n_iter, converged)


def multinomial_bytes(n_rows: int, n_features: int, n_classes: int) -> int:
    """Estimate the most memory that `fit_multinomial` takes, which is in float64."""
    return 8 * n_classes * (8 * n_rows + (2 * _REMEMBERED_STEPS + 8) * n_features)


def _quasi_newton(objective: Objective, tol: float, max_iter: int) -> tuple[int, bool]:
    """Run L-BFGS; return the number of iterations, and whether `tol` was reached."""
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_REMEMBERED_STEPS)
    spectral = objective.design.spectrum_cost(objective.weights.shape[1]) <= _CHEAP_SPECTRUM
    downhill = objective.downhill()
    for n_iter in range(1, max_iter + 1):
        if n_iter < _STEPS_PER_WEIGHTED_MODEL:
            model = objective.model(spectral=spectral)
        elif n_iter % _STEPS_PER_WEIGHTED_MODEL == 0:
            model = objective.weighted_model()
        rest, shares = downhill.copy(), []
        for step, change, curvature in reversed(history):
            shares.append(dot(step, rest) / curvature)
            rest -= shares[-1] * change
        direction = objective.solve(model, rest)
        if history:
            # The model is rescaled to the curvature that the last step met.
            _, change, curvature = history[-1]
            direction *= curvature / (dot(change, model.solve(change)) or curvature)
        for step, change, curvature in history:
            direction += (shares.pop() - dot(change, direction) / curvature) * step
        descent = dot(downhill, direction)
        reached = _is_within(tol, descent, objective, model, downhill)
        if descent <= 0:
            return n_iter, reached
        step = objective.advance(direction, descent)
        if reached:
            return n_iter, True
        change, downhill = downhill, objective.downhill()
        change -= downhill
        if (curvature := dot(step, change)) > 0:
            history.append((step, change, curvature))
    return max_iter, False


def _newton(objective: Objective, tol: float, max_iter: int) -> tuple[int, bool]:
    """Take Newton steps; return their number, and whether `tol` was reached."""
    for n_iter in range(1, max_iter + 1):
        model, downhill = objective.weighted_model(), objective.downhill()
        direction, rest = _conjugate_gradients(objective, model, downhill)
        descent = dot(downhill, direction)
        reached = _is_within(tol, descent, objective, model, rest)
        if descent > 0:
            objective.advance(direction, descent)
        if reached or descent <= 0:
            return n_iter, reached
    return max_iter, False


def _conjugate_gradients(
    objective: Objective, model: Preconditioner, downhill: Array
) -> tuple[Array, Array]:
    """Solve Newton's equations roughly; return the direction, and what it leaves of `downhill`."""
    direction, rest = np.zeros_like(downhill), downhill.copy()
    search = objective.solve(model, rest)
    error = first_error = dot(rest, search)
    for n_steps in range(_MAX_CONJUGATE_GRADIENTS):
        product = objective.hessian_times(search)
        if (curvature := dot(search, product)) <= 0:
            return (direction if n_steps else search), rest
        direction += error / curvature * search
        rest -= error / curvature * product
        preconditioned = objective.solve(model, rest)
        error, previous_error = dot(rest, preconditioned), error
        if error <= _TRUNCATION * first_error:
            break
        search = preconditioned + error / previous_error * search
    return direction, rest


def _is_within(
    tol: float, estimate: float, objective: Objective, model: Preconditioner, gradient: Array
) -> bool:
    """Judge an `estimate` of the squared decrement, which may have missed part of `gradient`."""
    target = objective.n_problems * tol**2
    return (
        estimate <= target and _TRUSTED_SHARE * objective.decrement_bound(model, gradient) <= target
    )


def _log_frequencies(allowed: Array) -> Array:
    """Estimate the intercepts of a model without features, by expectation-maximisation."""
    shares, cells = np.ones(len(allowed), np.float32), allowed.astype(np.float32)
    for _ in range(_FREQUENCY_ROUNDS):
        # Half a made-up row keeps every class within the descent's reach.
        shares = shares * (cells @ (1 / (shares @ cells)))
        shares = np.maximum(shares, 0.5)
    logs = np.log(shares)
    return np.asarray(logs - logs.mean())
