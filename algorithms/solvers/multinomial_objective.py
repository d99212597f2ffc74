"""The objective of several multinomial logistic regressions, and models of its curvature."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils import gen_batches

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.leading_directions import (
    leading_preconditioner,
    weighted_leading_preconditioner,
)
from labelgap.algorithms.solvers.logistic_design import Design, Preconditioner, column_dots

_LINE_SEARCH_TRIALS = 40
_LINE_SEARCH_SLACK = 0.7
# Logits this far below a row's highest are raised, so that no sum is 0 and no number subnormal.
_LOGIT_RANGE = 50.0
_LEAST_CURVATURE = 1e-6
# Where a row allows several classes its curvature can be negative, which no model may be.
_LEAST_VARIANCE_SHARE = 0.1
# A sparse product transposes the logits, which is slow for more classes than stay in the cache.
_RUN_CLASSES = 64


class Objective:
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
        self._runs = list(gen_batches(self._edges[-1], _RUN_CLASSES))
        self._groups = np.diag(sizes**-0.5).repeat(sizes, axis=0).astype(dtype)
        self._centre(self.weights)  # No step would remove what rounding has left.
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
        downhill = self._transposed_times(self._residuals)
        downhill[:-1] -= self._penalty * self.weights[:-1]
        return downhill

    def model(self, *, spectral: bool) -> Preconditioner:
        """Model the Hessian as if a class were equally curved on all rows."""
        chances, n_rows = self._chances, self.design.n_rows
        totals = chances @ self._ones
        variances = np.maximum(totals - np.vecdot(chances, chances), 1e-4 * totals)
        # Between two projections on sums of zero, diag(p) acts as the softmax's diag(p) - pp'.
        curvature = variances / np.maximum(1 - totals / n_rows, 1 / n_rows) + _LEAST_CURVATURE
        if spectral:
            return self.design.preconditioner(self._least_penalty, curvature, spectral=True)
        return leading_preconditioner(self.design, self._least_penalty, curvature)

    def weighted_model(self) -> Preconditioner:
        """Model the Hessian from each cell's own curvature, which takes more products."""
        chances, residuals = self._chances, self._residuals
        # With r the probability given the allowed classes, this is p (1 - p) - r (1 - r).
        curvature = (2 * chances + residuals - 1) * residuals
        np.maximum(curvature, (1 - chances) * chances * _LEAST_VARIANCE_SHARE, out=curvature)
        totals = curvature @ self._ones + _LEAST_CURVATURE
        return weighted_leading_preconditioner(
            self.design, self._least_penalty, curvature.T, totals
        )

    def hessian_times(self, direction: Array) -> Array:
        """The Hessian is the logits' covariance over all classes, less that over the allowed."""
        change = self._times(direction)
        for start, end in pairwise(self._edges):
            logits, chances = change[start:end], self._chances[start:end]
            given_allowed = chances + self._residuals[start:end]
            allowed_part = given_allowed * (logits - column_dots(given_allowed, logits))
            logits -= column_dots(chances, logits)
            logits *= chances
            logits -= allowed_part
        product = self._transposed_times(change)
        product[:-1] += self._penalty * direction[:-1]
        return product

    def solve(self, model: Preconditioner, gradient: Array) -> Array:
        """Divide by the model, but keep each problem's sum over classes, which only costs."""
        return self._centre(model.solve(gradient))

    def decrement_bound(self, model: Preconditioner, gradient: Array) -> float:
        """Bound ``g' H^-1 g`` by giving the coefficients only the penalty's curvature."""
        centred, last = model.centred(gradient), gradient[-1]
        return dot(centred, centred) / self._least_penalty + dot(last, last / model.total_curvature)

    def advance(self, direction: Array, descent: float) -> Array:
        """Move until most of the rate of `descent` is gone, and return the step taken.

        Logits are linear in the step, so trials need no further product with the features.
        """
        change, penalised = self._times(direction), self._penalty * direction[:-1]
        penalty_slope = dot(penalised, self.weights[:-1])
        penalty_curvature = dot(penalised, direction[:-1])
        size, low, high, left_low, left_high = 1.0, 0.0, np.inf, descent, 0.0
        for trials_left in reversed(range(_LINE_SEARCH_TRIALS)):
            np.multiply(change, size, self._chances)
            self._chances += self._logits
            self._logits_to_chances()
            left = dot(self._residuals, change) - penalty_slope - size * penalty_curvature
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

    def _centre(self, weights: Array) -> Array:
        """Make each problem's classes sum to 0, in place."""
        weights -= np.dot(weights @ self._groups, self._groups.T)
        return weights

    def _times(self, weights: Array) -> Array:
        if not sparse.issparse(self._X):
            return np.asarray(weights.T @ self._transposed)
        logits = np.empty((weights.shape[1], self.design.n_rows), weights.dtype)
        for classes in self._runs:
            logits[classes] = (self._X @ weights[:, classes]).T
        return logits

    def _transposed_times(self, values: Array) -> Array:
        if not sparse.issparse(self._X):
            return np.asarray(self._transposed @ values.T)
        return np.hstack([self._transposed @ values[classes].T for classes in self._runs])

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


def dot(left: Array, right: Array) -> float:
    return float(np.vdot(left, right))
