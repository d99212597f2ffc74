"""Several L2 multinomial logistic regressions on the same features, solved as one.

A row need not name its class, only the classes that it allows. Each problem minimises::

    sum over rows i of -log(sum over allowed c of p_ic)  +  ||W||^2 / (2 C)

with p_i = softmax(W x_i + b). If each row allows one class, this is scikit-learn's
`LogisticRegression(C)`. Like it, a problem of two classes penalises the difference of their
coefficients, which doubles the penalty. If rows allow several classes the objective need not be
convex, and the result is the local minimum that descent reaches from the class frequencies.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.leading_directions import leading_preconditioner
from labelgap.algorithms.solvers.logistic_design import Design, Preconditioner

_FLOAT32_TOL = 5e-3
_FLOAT32_CONDITION = 1e6
_FLOAT32_RANGE = 1e10
_FLOAT32_ITERATIONS = 100
_REMEMBERED_STEPS = 6
_CHEAP_SPECTRUM = 8
# An estimate of the squared decrement is believed down to this share of the penalty's bound.
_TRUSTED_SHARE = 1e-2
_LINE_SEARCH_TRIALS = 40
_LINE_SEARCH_SLACK = 0.7
_FREQUENCY_ROUNDS = 10
# Logits this far below a row's highest are raised, so that no sum is 0 and no number subnormal.
_LOGIT_RANGE = 50.0


class MultinomialFit(NamedTuple):
    """A row of `coef` and an intercept for each class, one problem after another."""

    coef: Array
    intercept: Array
    n_iter: int
    converged: bool


def fit_multinomial(
    design: Design, allowed: Sequence[Array], C: float, *, tol: float, max_iter: int
) -> MultinomialFit:
    """Fit a problem to each boolean (n_classes, n_rows) array, by preconditioned L-BFGS.

    Every row must allow a class, and every class be allowed by a row. The descent stops one step
    after it estimates the root mean square of the problems' Newton decrements at `tol` or less.

    >>> design, classes = Design(np.array([[0.0], [1], [3], [7]])), np.eye(3, dtype=bool)
    >>> fit_multinomial(design, [classes[:, [0, 0, 1, 2]]], 1, tol=1e-3, max_iter=50).coef.round(1)
    array([[-0.8],
           [ 0.1],
           [ 0.7]])
    """
    penalty = 1 / max(float(C), 1e-300)  # The reciprocal of a subnormal number overflows.
    weights = np.zeros((design.n_weights, sum(map(len, allowed))))
    weights[-1] = np.concatenate([_log_frequencies(classes) for classes in allowed])
    n_iter, converged = 0, False
    in_range = 1 / _FLOAT32_RANGE < penalty < _FLOAT32_RANGE
    if in_range and design.largest_squared_length < _FLOAT32_CONDITION * penalty:
        rough = _Objective(design, allowed, penalty, weights, np.float32)
        limit = min(max_iter, _FLOAT32_ITERATIONS)
        n_iter, converged = _descend(rough, max(tol, _FLOAT32_TOL), limit)
        weights, converged = rough.weights, converged and tol >= _FLOAT32_TOL
        del rough
    if not converged and n_iter < max_iter:
        exact = _Objective(design, allowed, penalty, weights, np.float64)
        n_more, converged = _descend(exact, tol, max_iter - n_iter)
        weights, n_iter = exact.weights, n_iter + n_more
    return MultinomialFit(*design.to_model(weights), n_iter, converged)


def multinomial_bytes(n_rows: int, n_features: int, n_classes: int) -> int:
    """Estimate the memory of `fit_multinomial` in float32."""
    return 4 * n_classes * (6 * n_rows + (2 * _REMEMBERED_STEPS + 8) * n_features)


class _Objective:
    """The problems' summed objective, at weights that move by line searches.

    Weights have a column a class, as `Design` wants. Logits have a row a class, so that NumPy's
    inner loops run along the training rows, however few the classes.
    """

    def __init__(
        self,
        design: Design,
        allowed: Sequence[Array],
        penalty: float,
        weights: Array,
        dtype: DTypeLike,
    ) -> None:
        self.design, self.weights = design, weights.astype(dtype)
        self._allowed, self.n_problems = allowed, len(allowed)
        self._X, self._transposed = design.products(dtype)
        sizes = np.array([len(classes) for classes in allowed])
        self._edges = np.r_[0, sizes.cumsum()]
        self._groups = np.diag(sizes**-0.5).repeat(sizes, axis=0).astype(dtype)
        self._least_penalty = penalty
        self._penalty = np.where(sizes == 2, 2 * penalty, penalty).repeat(sizes).astype(dtype)
        self._ones = np.ones(design.n_rows, dtype)
        self._logits = (
            self._times(self.weights)
            if self.weights[:-1].any()
            else np.outer(self.weights[-1], self._ones)
        )
        self._chances, self._residuals = self._logits.copy(), np.empty_like(self._logits)
        self._logits_to_chances()

    def downhill(self) -> Array:
        """Return minus the gradient."""
        downhill: Array = self._transposed @ self._residuals.T
        downhill[:-1] -= self._penalty * self.weights[:-1]
        return downhill

    def model(self, *, spectral: bool) -> Preconditioner:
        """Model the Hessian as if a class were equally curved on all rows."""
        chances, n_rows = self._chances, self.design.n_rows
        totals = chances @ self._ones
        variances = np.maximum(totals - np.vecdot(chances, chances), 1e-4 * totals)
        # Between two projections on sums of zero, diag(p) acts as the softmax's diag(p) - pp'.
        curvature = variances / np.maximum(1 - totals / n_rows, 1 / n_rows) + 1e-6
        if spectral:
            return self.design.preconditioner(self._least_penalty, curvature, spectral=True)
        return leading_preconditioner(self.design, self._least_penalty, curvature)

    def solve(self, model: Preconditioner, gradient: Array) -> Array:
        """Divide by the model, but keep each problem's sum over classes, which only costs."""
        step = model.solve(gradient)
        step -= np.dot(step @ self._groups, self._groups.T)
        return step

    def decrement_bound(self, model: Preconditioner, gradient: Array) -> float:
        """Bound ``g' H^-1 g`` by giving the coefficients only the penalty's curvature."""
        centred, last = model.centred(gradient), gradient[-1]
        return _dot(centred, centred) / self._least_penalty + _dot(
            last, last / model.total_curvature
        )

    def advance(self, direction: Array, descent: float) -> Array:
        """Move until most of the rate of `descent` is gone, and return the step taken.

        Logits are linear in the step, so trials need no further product with the features.
        """
        change, penalised = self._times(direction), self._penalty * direction[:-1]
        penalty_slope = _dot(penalised, self.weights[:-1])
        penalty_curvature = _dot(penalised, direction[:-1])
        size, low, high, left_low, left_high = 1.0, 0.0, np.inf, descent, 0.0
        for trials_left in reversed(range(_LINE_SEARCH_TRIALS)):
            np.multiply(change, size, self._chances)
            self._chances += self._logits
            self._logits_to_chances()
            left = _dot(self._residuals, change) - penalty_slope - size * penalty_curvature
            if abs(left) <= _LINE_SEARCH_SLACK * descent or not trials_left:
                break
            if left > 0:
                low, left_low = size, left
            else:
                high, left_high = size, left
            if high == np.inf:
                size *= 3
            else:
                size = low + (high - low) * min(max(left_low / (left_low - left_high), 0.1), 0.5)
        change *= size
        self._logits += change
        direction *= size
        self.weights += direction
        return direction

    def _times(self, weights: Array) -> Array:
        if sparse.issparse(self._X):
            return np.ascontiguousarray((self._X @ weights).T)
        return np.asarray(weights.T @ self._transposed)

    def _logits_to_chances(self) -> None:
        """Turn the logits in `_chances` into probabilities, and set their residuals."""
        for allowed, (start, end) in zip(self._allowed, pairwise(self._edges), strict=True):
            chances, residuals = self._chances[start:end], self._residuals[start:end]
            chances -= chances.max(axis=0)
            np.exp(np.maximum(chances, -_LOGIT_RANGE, out=chances), chances)
            chances /= chances.sum(axis=0)
            np.multiply(chances, allowed, residuals)
            residuals /= residuals.sum(axis=0)
        self._residuals -= self._chances


def _descend(objective: _Objective, tol: float, max_iter: int) -> tuple[int, bool]:
    """Run L-BFGS; return the number of iterations, and whether `tol` was reached."""
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_REMEMBERED_STEPS)
    spectrum_cost = objective.design.spectrum_cost(objective.weights.shape[1])
    downhill, target = objective.downhill(), objective.n_problems * tol**2
    for n_iter in range(1, max_iter + 1):
        # Dear eigenvectors are computed once doing without them has cost as much.
        model = objective.model(spectral=spectrum_cost <= max(_CHEAP_SPECTRUM, n_iter))
        rest, shares = downhill.copy(), []
        for step, change, curvature in reversed(history):
            shares.append(_dot(step, rest) / curvature)
            rest -= shares[-1] * change
        direction = objective.solve(model, rest)
        for step, change, curvature in history:
            direction += (shares.pop() - _dot(change, direction) / curvature) * step
        descent = _dot(downhill, direction)
        reached = (
            descent <= target
            and _TRUSTED_SHARE * objective.decrement_bound(model, downhill) <= target
        )
        if descent <= 0:
            return n_iter, reached
        step = objective.advance(direction, descent)
        if reached:
            return n_iter, True
        change, downhill = downhill, objective.downhill()
        change -= downhill
        if (curvature := _dot(step, change)) > 0:
            history.append((step, change, curvature))
    return max_iter, False


def _log_frequencies(allowed: Array) -> Array:
    """Estimate the intercepts of a model without features, by expectation-maximisation."""
    shares, cells = np.ones(len(allowed), np.float32), allowed.astype(np.float32)
    for _ in range(_FREQUENCY_ROUNDS):
        # Half a made-up row keeps every class within the descent's reach.
        shares = shares * (cells @ (1 / (shares @ cells)))
        shares = np.maximum(shares, 0.5)
    logs = np.log(shares)
    return np.asarray(logs - logs.mean())


def _dot(left: Array, right: Array) -> float:
    return float(np.vdot(left, right))
