"""Two ways to choose where a batch of logistic regressions moves next.

Each also judges the squared Newton decrement ``g' H^-1 g`` of every column, by which it stops.
"""

from typing import NamedTuple, Protocol

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.logistic_batch import Batch, ratio
from labelgap.algorithms.solvers.logistic_design import Preconditioner, column_dots

# An estimate of the squared decrement is believed down to this share of the proven bound.
_TRUSTED_SHARE = 1e-2
# Labels that are still unfinished after this many steps repay a model of their own curvature.
_WEIGHTED_MODEL_STEP = 5
# With this many values a feature, a remembered pair or a finer model costs little beside a product.
_ROWS_PER_PAIR = 15
_DIAGONAL_PER_CURVATURE = 2
# Eigenvectors that cost this few iterations nearly always repay it.
_CHEAP_SPECTRUM = 8
_AFFORDABLE_SPECTRUM = 2000
_MAX_CONJUGATE_GRADIENTS = 1000
# Far from the optimum, Newton's equations are solved until this share of the squared error is left.
_TRUNCATION = 1e-2


class Method(Protocol):
    def step(self, active: Array, target: Array) -> Array:
        """Move the `active` columns; return which were within their `target` before the move."""

    def keep(self, columns: Array) -> None:
        """Forget all other columns."""


class _Pair(NamedTuple):
    step: Array
    gradient_change: Array
    inverse_curvature: Array


class QuasiNewton:
    """Preconditioned L-BFGS: two products an iteration, and few of those on well-posed problems."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._weighted_model: Preconditioner | None = None
        self._memory = int(np.clip(batch.design.rows_per_weight / _ROWS_PER_PAIR, 1, 8))
        self._spectrum_cost = batch.design.spectrum_cost(batch.weights.shape[1])
        self._pairs: list[_Pair] = []
        self._last: list[Array] = []
        self._scale = np.ones_like(batch.total_curvature)
        self._n_steps = 0

    def step(self, active: Array, target: Array) -> Array:
        batch = self._batch
        downhill = batch.downhill()
        if self._last:
            step, previous = self._last
            change = np.subtract(previous, downhill, previous)
            pair = _Pair(step, change, ratio(np.ones_like(target), column_dots(step, change)))
            self._pairs = [*self._pairs, pair][-self._memory :]
        model = self._model().within(batch.allowed)
        direction = self._two_loops(downhill, model)
        descent = column_dots(downhill, direction)
        reached = descent <= target
        if (reached & active).any():
            reached &= _TRUSTED_SHARE * _decrement_bound(downhill, model, batch) <= target
        size = batch.advance(direction, descent, active, slack=0.7)
        # The model is rescaled, by halves, to the curvature that the steps meet.
        self._scale *= np.sqrt(np.where(size > 0, size, 1))
        self._last = [direction, downhill]
        self._n_steps += 1
        return np.asarray(reached)

    def keep(self, columns: Array) -> None:
        self._scale = self._scale[columns]
        self._last = [part.take(columns, axis=-1) for part in self._last]
        self._pairs = [
            _Pair(*(part.take(columns, axis=-1) for part in pair)) for pair in self._pairs
        ]
        if self._weighted_model:
            self._weighted_model = self._weighted_model.take(columns)

    def _model(self) -> Preconditioner:
        batch, design = self._batch, self._batch.design
        # Dearer eigenvectors are computed once doing without them has cost as much.
        if self._spectrum_cost <= max(_CHEAP_SPECTRUM, self._n_steps):
            return design.preconditioner(batch.penalty, batch.total_curvature, spectral=True)
        # Few curved rows add only a low rank to the penalty, and a full diagonal would scatter the
        # many eigenvalues that the penalty alone makes equal.
        share = np.minimum(_DIAGONAL_PER_CURVATURE * batch.total_curvature / design.n_weights, 1)
        if self._n_steps == _WEIGHTED_MODEL_STEP and design.rows_per_weight >= _ROWS_PER_PAIR:
            self._weighted_model = design.weighted_preconditioner(
                batch.penalty, batch.curvature, batch.total_curvature, spectral=False, share=share
            )
        return self._weighted_model or design.preconditioner(
            batch.penalty, batch.total_curvature, spectral=False, share=share
        )

    def _two_loops(self, downhill: Array, model: Preconditioner) -> Array:
        rest, shares = downhill, []
        for step, change, inverse in reversed(self._pairs):
            shares.append(inverse * column_dots(step, rest))
            part = shares[-1] * change
            rest = np.subtract(rest, part, part)
        direction = model.solve(rest)
        direction *= self._scale
        for step, change, inverse in self._pairs:
            direction += (shares.pop() - inverse * column_dots(change, direction)) * step
        return direction


class TruncatedNewton:
    """Newton steps by conjugate gradients: dearer, but sure, and with a proven residual."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    def step(self, active: Array, target: Array) -> Array:
        batch = self._batch
        spectral = batch.design.spectrum_cost(len(active)) <= _AFFORDABLE_SPECTRUM
        model = batch.design.weighted_preconditioner(
            batch.penalty, batch.curvature, batch.total_curvature, spectral=spectral
        ).within(batch.allowed)
        rest = batch.downhill()
        direction, descent = np.zeros_like(rest), np.zeros_like(target)
        search = model.solve(rest)
        error = first_error = column_dots(rest, search)
        solving = active.copy()
        for _ in range(_MAX_CONJUGATE_GRADIENTS):
            product = batch.hessian_times(search)
            size = ratio(error * solving, column_dots(search, product))
            direction += size * search
            rest -= size * product
            descent += size * error
            unexplained = _decrement_bound(rest, model, batch)
            preconditioned = model.solve(rest)
            error, previous_error = column_dots(rest, preconditioned), error
            # What may be the last step is solved until the bound can prove it.
            truncated = (error <= _TRUNCATION * first_error) & (descent > target / 2)
            solving &= (unexplained > target / 2) & ~truncated & (size > 0)
            if not solving.any():
                break
            search = preconditioned + ratio(error * solving, previous_error) * search
        batch.advance(direction, descent, active, slack=0.1)
        return np.asarray(descent + unexplained <= target)

    def keep(self, columns: Array) -> None:
        """Nothing is remembered between steps."""


def _decrement_bound(gradient: Array, model: Preconditioner, batch: Batch) -> Array:
    """Bound ``g' H^-1 g``: the coefficients' curvature is at least that of the penalty."""
    centred = model.centred(gradient)
    intercept_part = gradient[-1] ** 2 / model.total_curvature
    return np.asarray(column_dots(centred, centred) / batch.penalty + intercept_part)
