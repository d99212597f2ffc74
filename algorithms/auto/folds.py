"""One model for each label and fold, and one more on all rows, solved side by side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.dual import MAX_ITER, Loss, solve_dual
from labelgap.algorithms.splits import MultilabelKFold

_NO_FOLD = -1
# Columns are solved in batches of about this many cells, but wide enough for fast products.
_BATCH_CELLS, _NARROWEST_BATCH = 500_000, 32
_TUNING_CELLS, _FEWEST_TUNING_COLUMNS = 200_000, 20
_C_STEP, _N_C_STEPS = 3.0, 8
# A weaker penalty costs more iterations, so it must gain this share of the error that is left,
# or of the error removed so far if that is less.
_WORTHWHILE = 3e-3
# More rows at the same C give bolder scores. This power of the rows' ratio undoes that.
_AS_BOLD = 0.7


class Maps(NamedTuple):
    """A kernel in two halves: from row weights to coefficients, and on to the rows' scores."""

    to_coefficients: Callable[[Array], Array]
    to_scores: Callable[[Array], Array]


class Space(Protocol):
    """The functions that a model can choose from."""

    @property
    def n_coefficients(self) -> int: ...

    def for_columns(self, loss: Loss, labels: Array) -> Maps:
        """Return the kernel for a batch of columns, whose `loss` has only their training cells."""


class FoldFit(NamedTuple):
    """`held_out` scores each row without its fold; `from_all` and the model use all rows."""

    held_out: Array
    from_all: Array
    coefficients: Array
    intercept: Array


@dataclass(frozen=True)
class Folds:
    """Labels, and the fold of each row."""

    Y: Array
    of_row: Array

    @classmethod
    def cut(cls, Y: Array, n_folds: int, seed: int) -> "Folds":
        of_row = np.zeros(len(Y), dtype=int)
        if len(Y) > 1:
            splitter = MultilabelKFold(min(n_folds, len(Y)), random_state=seed)
            for fold, (_, rows) in enumerate(splitter.split(Y, Y)):
                of_row[rows] = fold
        return cls(Y.astype(np.float32, order="C"), of_row)

    @classmethod
    def none(cls, Y: Array) -> "Folds":
        """Hold nothing out. Y may hold probabilities."""
        return cls(Y, np.full(len(Y), _NO_FOLD - 1))

    @property
    def count(self) -> int:
        return max(int(self.of_row.max()) + 1, 0)

    def for_all_rows(self, C: float) -> float:
        """Return a C that leaves a model of all rows as bold as the folds', which calibrate it."""
        return C * (1 - 1 / self.count) ** _AS_BOLD if self.count > 1 else C

    def held_out_rates(self) -> Array:
        """Return each label's share of positives outside each row's fold."""
        rates = [Loss(self.Y[self.of_row != fold]).rates for fold in range(self.count)]
        return np.asarray(np.stack(rates)[self.of_row])

    def choose_C(self, space: Space, make_loss: Callable[[Array], Loss], lowest: float) -> float:
        """Raise C while the held-out squared error falls, on as many columns as are cheap."""
        n_rows, n_labels = self.Y.shape
        n_columns = max(_TUNING_CELLS // max(n_rows, space.n_coefficients), _FEWEST_TUNING_COLUMNS)
        by_frequency = np.argsort(-(self.Y == 1).sum(axis=0), kind="stable")
        sample = by_frequency[:: -(-n_labels // n_columns)]
        columns = np.arange(min(n_columns, self.count * len(sample)))
        labels, folds = sample[columns % len(sample)], columns // len(sample)
        loss = make_loss(self._without(labels, folds))
        scored = ~np.isnan(self.Y[:, labels]) & (self.of_row[:, None] == folds)
        rates = np.broadcast_to(loss.rates, scored.shape)[scored].astype(float)
        truth, maps = self.Y[:, labels][scored] - rates, space.for_columns(loss, labels)
        unskilled = truth @ truth
        best, least_error, solution = lowest, np.inf, None
        for C in lowest * _C_STEP ** np.arange(_N_C_STEPS):
            solution = solve_dual(_kernel_product(maps), loss, C, start=solution)
            guess = loss.chances(solution.scores[scored]) - rates
            # The blend can tone a model down, so being too bold is not held against it.
            guess *= np.clip(guess @ truth / (guess @ guess + 1e-12), 0, 1)
            error = np.sum((guess - truth) ** 2)
            if error >= least_error - _WORTHWHILE * np.clip(
                unskilled - least_error, 0, least_error
            ):
                break
            best, least_error = float(C), error
        return best

    def fit(
        self,
        space: Space,
        make_loss: Callable[[Array], Loss],
        C: float,
        offsets: Array | None = None,
        max_iter: int = MAX_ITER,
    ) -> FoldFit:
        """Fit every label. With `offsets`, the scores are what the model adds to them."""
        held_out, from_all = np.empty_like(self.Y), np.empty_like(self.Y)
        coefficients = np.empty((space.n_coefficients, self.Y.shape[1]), np.float32)
        intercept = np.empty(self.Y.shape[1])
        for labels, folds in self._batches(space):
            loss = make_loss(self._without(labels, folds))
            maps = space.for_columns(loss, labels)
            start = None if offsets is None else offsets.take(labels, axis=1)
            Cs = np.where(folds == _NO_FOLD, self.for_all_rows(C), C)
            weights, constants, scores = solve_dual(
                _kernel_product(maps), loss, Cs, offsets=start, max_iter=max_iter
            )
            if start is not None:
                scores = scores - start - constants
            for fold in np.unique(folds[folds != _NO_FOLD]):
                rows, columns = self.of_row == fold, folds == fold
                held_out[np.ix_(rows, labels[columns])] = scores[rows][:, columns]
            if (final := folds == _NO_FOLD).any():
                from_all[:, labels[final]] = scores[:, final]
                coefficients[:, labels[final]] = maps.to_coefficients(weights)[:, final]
                intercept[labels[final]] = constants[final]
        return FoldFit(held_out, from_all, coefficients, intercept)

    def _batches(self, space: Space) -> Iterator[tuple[Array, Array]]:
        """Yield each column's label and fold. Labels of like frequency converge alike."""
        by_frequency = np.argsort(np.nansum(self.Y, axis=0), kind="stable")
        labels = np.repeat(by_frequency, self.count + 1)
        folds = np.resize(np.arange(_NO_FOLD, self.count), len(labels))
        height = max(len(self.Y), space.n_coefficients)
        width = _NARROWEST_BATCH * max(_BATCH_CELLS // height // _NARROWEST_BATCH, 1)
        for first in range(0, len(labels), width):
            yield labels[first : first + width], folds[first : first + width]

    def _without(self, labels: Array, folds: Array) -> Array:
        return np.where(self.of_row[:, None] == folds, np.nan, self.Y.take(labels, axis=1))


def _kernel_product(maps: Maps) -> Callable[[Array], Array]:
    return lambda weights: maps.to_scores(maps.to_coefficients(weights))
