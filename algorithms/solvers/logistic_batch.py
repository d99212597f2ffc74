"""The masked logistic objectives of several labels, at weights that move by line searches."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.logistic_design import Design, column_dots

_LINE_SEARCH_TRIALS = 40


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
        return downhill

    def hessian_times(self, direction: Array) -> Array:
        change = self._X @ direction
        change *= self.curvature
        product: Array = self._transposed @ change
        product[:-1] += self.penalty * direction[:-1]
        return product

    def advance(self, direction: Array, descent: Array, slack: float) -> Array:
        """Move each column until at most `slack` of its rate of `descent` is left.

        `direction` is scaled in place to the step taken, and returned.
        Margins are linear in the step, so trials need no further product with the features.
        """
        change = self._X @ direction
        change *= self._signs
        penalty_slope = self.penalty * column_dots(self.weights[:-1], direction[:-1])
        penalty_curvature = self.penalty * column_dots(direction[:-1], direction[:-1])

        def newton_step(slope: Array) -> Array:
            curvature = np.multiply(self.curvature, change, self.curvature)
            return ratio(slope, column_dots(curvature, change) + penalty_curvature)

        size = newton_step(descent)
        low, high = np.zeros_like(size), np.full_like(size, np.inf)
        for trials_left in reversed(range(_LINE_SEARCH_TRIALS)):
            margins = np.multiply(size, change, self._spare)
            margins += self._margins
            errors = _error_chances(margins, self._errors)
            self._update_curvature()
            left = column_dots(errors, change) - penalty_slope - size * penalty_curvature
            searching = (np.abs(left) > slack * descent) & (size > 0)
            if not (trials_left and searching.any()):
                break
            low, high = np.where(left > 0, size, low), np.where(left < 0, size, high)
            guess = np.minimum(size + newton_step(left), 4 * size)
            guess = np.where((low < guess) & (guess < high), guess, (low + high) / 2)
            size = np.where(searching & np.isfinite(guess), guess, size)
        self._margins, self._spare = self._spare, self._margins
        direction *= size
        self.weights += direction
        return direction

    def keep(self, columns: Array) -> None:
        self.weights = self.weights.take(columns, axis=1)
        if self.allowed is not None:
            self.allowed = self.allowed.take(columns, axis=1)
        self._signs = self._signs.take(columns, axis=1)
        self._start_at(self._margins.take(columns, axis=1), self._errors.take(columns, axis=1))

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
