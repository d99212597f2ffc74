"""The masked logistic objectives of several labels, at weights that move by line searches."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.logistic_design import Design, column_dots

_LINE_SEARCH_TRIALS = 40
_DAMPING = 1e-3


class Batch:
    """Labels that are solved together, a column each, in the precision of `weights`.

    `signs` is +1 for a positive, -1 for a negative and 0 for an unknown cell. `allowed`, if
    given, says which coefficients may differ from 0.
    """

    curvature: Array
    total_curvature: Array
    _margins: Array
    _errors: Array
    _spare: Array
    _intercept_descent: Array

    def __init__(
        self, design: Design, penalty: float, signs: Array, weights: Array, allowed: Array | None
    ) -> None:
        self.design, self.penalty, self.weights = design, penalty, weights
        self.allowed = None if allowed is None else allowed.astype(weights.dtype)
        self._X, self._transposed = design.products(weights.dtype)
        self._signs = signs.astype(weights.dtype)
        self._ones = np.ones(design.n_rows, weights.dtype)
        margins = self._signs * (self._X @ weights if weights[:-1].any() else weights[-1])
        # At an infinite margin a cell has no loss, slope or curvature, so no mask is needed later.
        with np.errstate(divide="ignore"):
            margins += 1 / np.abs(self._signs) - 1
        self._start_at(margins, _error_chances(margins, np.empty_like(margins)))

    def downhill(self) -> Array:
        """Return minus the gradient."""
        downhill: Array = self._transposed @ np.multiply(self._signs, self._errors, self._spare)
        downhill[:-1] -= self.penalty * self.weights[:-1]
        self._intercept_descent = downhill[-1].copy()
        return downhill

    def hessian_times(self, direction: Array) -> Array:
        change = self._X @ direction
        change *= self.curvature
        product: Array = self._transposed @ change
        product[:-1] += self.penalty * direction[:-1]
        return product

    def advance(self, direction: Array, descent: Array, active: Array, slack: float) -> Array:
        """Move the `active` columns until at most `slack` of their rate of `descent` is left.

        `direction` is changed in place to the step taken. The result is Newton's step size for it.
        Margins are linear in the step, so trials need no further product with the features.
        """
        change = self._X @ direction
        penalty_curvature = self.penalty * column_dots(direction[:-1], direction[:-1])
        scale, shift = (active * part for part in self._newton(change, descent, penalty_curvature))
        direction *= scale
        direction[-1] += shift
        change *= scale
        change += shift
        change *= self._signs
        descent = scale * descent + shift * self._intercept_descent
        penalty_curvature *= scale**2
        penalty_slope = self.penalty * column_dots(self.weights[:-1], direction[:-1])
        size = np.ones_like(descent)
        low, high = np.zeros_like(size), np.full_like(size, np.inf)
        margins = np.add(self._margins, change, self._spare)
        for trial in range(_LINE_SEARCH_TRIALS):
            errors = _error_chances(margins, self._errors)
            self._update_curvature()
            left = column_dots(errors, change) - penalty_slope - size * penalty_curvature
            searching = (np.abs(left) > slack * descent) & (descent > 0)
            if trial == _LINE_SEARCH_TRIALS - 1 or not searching.any():
                break
            low, high = np.where(left > 0, size, low), np.where(left < 0, size, high)
            stiffness = column_dots(np.multiply(self.curvature, change, margins), change)
            guess = np.minimum(size + ratio(left, stiffness + penalty_curvature), 4 * size)
            guess = np.where((low < guess) & (guess < high), guess, (low + high) / 2)
            size = np.where(searching & np.isfinite(guess), guess, size)
            np.multiply(size, change, margins)
            margins += self._margins
        self._margins, self._spare = self._spare, self._margins
        if trial:
            direction *= size
        self.weights += direction
        return scale

    def keep(self, columns: Array) -> None:
        self.weights = self.weights.take(columns, axis=1)
        if self.allowed is not None:
            self.allowed = self.allowed.take(columns, axis=1)
        self._signs = self._signs.take(columns, axis=1)
        self._start_at(self._margins.take(columns, axis=1), self._errors.take(columns, axis=1))

    def _newton(
        self, change: Array, descent: Array, penalty_curvature: Array
    ) -> tuple[Array, Array]:
        """Return Newton's factor for a `change` of the scores, and the shift of the intercept.

        The intercept is coupled to every feature by the few rows that are curved. Solving for it
        in each step does what no cheap preconditioner can.
        """
        weighted = np.multiply(self.curvature, change, self._spare)
        total = self._ones @ weighted
        mean = total / self.total_curvature
        constant_part = mean * total
        # Of a nearly constant change only rounding is left below, so its factor is held near 1.
        damping = _DAMPING * constant_part
        stiffness = column_dots(weighted, change) - constant_part + penalty_curvature
        scale = ratio(descent - mean * self._intercept_descent + damping, stiffness + damping)
        return scale, self._intercept_descent / self.total_curvature - scale * mean

    def _start_at(self, margins: Array, errors: Array) -> None:
        # These arrays are reused in place, as fresh ones of this size cost page faults.
        self._margins, self._errors = margins, errors
        self._spare, self.curvature = np.empty_like(margins), np.empty_like(margins)
        self._update_curvature()

    def _update_curvature(self) -> None:
        np.subtract(1, self._errors, self.curvature)
        self.curvature *= self._errors
        self.total_curvature = self._ones @ self.curvature + np.finfo(self._ones.dtype).tiny


def ratio(numerator: Array, denominator: Array) -> Array:
    """Divide, with 0 for the columns that have nothing left to do."""
    usable = denominator > np.finfo(denominator.dtype).tiny
    return np.asarray(np.divide(numerator, denominator, np.zeros_like(numerator), where=usable))


def _error_chances(margins: Array, out: Array) -> Array:
    """Return the probability of the wrong class, several times faster than SciPy's expit."""
    with np.errstate(over="ignore"):
        np.exp(margins, out)
    out += 1
    return np.divide(1, out, out)
