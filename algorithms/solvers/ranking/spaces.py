"""The functions that can score the training rows, and ridge regression among them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.curvature import TallCurvature
from labelgap.algorithms.solvers.features import Features
from labelgap.algorithms.solvers.kernels import Kernel, KernelExpansion, kernel_matrix
from labelgap.algorithms.solvers.krylov import Operator
from labelgap.algorithms.solvers.ridge import leave_one_out_ridge
from labelgap.algorithms.training import SharedWork, TrainingSet

# The matrix, an inverse that is kept, and a new inverse with its factor.
_MATRIX_COPIES = 4
# Kernel ridge regression usually does well with about this times the kernel's spread.
_USUAL_KERNEL_RIDGE = 2.0


class Fit(NamedTuple):
    """A function, by its scores on the training rows, and the weights and biases that give them."""

    scores: Array
    weights: Array
    biases: Array


@dataclass(frozen=True)
class LinearScores:
    """The scores X @ weights."""

    weights: Array

    def scores(self, X: Matrix) -> Array:
        return np.asarray(X @ self.weights)


class Space(SharedWork, ABC):
    """Functions ⟨w, φ(x)⟩ + b on the rows of a training set. Write K for their kernel matrix.

    Attributes
    ----------
    spread : float
        The mean of K's diagonal, after centring if there are biases; 1 if that is 0.
    size : float
        The trace of the matrix that is inverted, which its rounding errors scale with.
    """

    def __init__(self, matrix: Array, spread: float, has_biases: bool) -> None:
        super().__init__()
        self._matrix, self.has_biases = matrix, has_biases
        self.size = float(matrix.trace())
        self.spread = spread if spread > 1e-12 * self.size / max(len(matrix), 1) else 1.0

    @abstractmethod
    def regression(self, ridge: float) -> Callable[[Array], Fit]:
        """Return the map from n×q targets to the minimiser of ‖scores − targets‖² + ridge ‖w‖²."""

    @abstractmethod
    def squared_norm(self, duals: Array) -> float:
        """Return tr(dualsᵀ K duals), with K centred if there are biases."""

    @abstractmethod
    def suitable_ridge(self) -> float:
        """Return a penalty under which least squares predicts the labels well."""

    @abstractmethod
    def model(self, fit: Fit) -> tuple[LinearScores | KernelExpansion, Array]:
        """Return what scores new rows, and the biases to add."""

    def _inverse(self, ridge: float) -> Operator:
        def invert() -> Operator:
            return TallCurvature(self._matrix).inverse(np.array(ridge))

        if not self._matrix.size:
            return lambda nothing: nothing
        return self.shared("inverse", ridge, invert, self._matrix.nbytes)

    def _regression_by_rows(self, ridge: float) -> Callable[[Array], Fit]:
        inverse, n_rows = self._inverse(ridge), len(self._matrix)
        pull = inverse(np.ones(n_rows))
        averaging = pull / pull.sum() if self.has_biases else np.zeros(n_rows)

        def regress(targets: Array) -> Fit:
            biases = averaging @ targets
            duals = np.ascontiguousarray(inverse((targets - biases).T).T)
            return Fit(targets - ridge * duals, duals, biases)

        return regress


class KernelSpace(Space):
    """One weight for each training row and label."""

    def __init__(self, training: TrainingSet, kernel: Kernel, has_biases: bool) -> None:
        self._rows, self._kernel = training.X, kernel
        matrix = kernel_matrix(training, kernel, copies=_MATRIX_COPIES)
        spread = matrix.diagonal().mean() - (matrix.mean() if has_biases else 0)
        super().__init__(matrix, float(spread), has_biases)

    def regression(self, ridge: float) -> Callable[[Array], Fit]:
        return self._regression_by_rows(ridge)

    def squared_norm(self, duals: Array) -> float:
        if self.has_biases:
            duals = duals - duals.mean(axis=0)
        return float(np.vdot(duals, self._matrix @ duals))

    def suitable_ridge(self) -> float:
        return _USUAL_KERNEL_RIDGE * self.spread

    def model(self, fit: Fit) -> tuple[KernelExpansion, Array]:
        return KernelExpansion(self._kernel, self._rows, fit.weights), fit.biases.copy()


def system_side(n_rows: int, n_features: int) -> int:
    """Choose between n×n and d×d systems. A step in d×d takes two more products, with X."""
    return n_rows if n_rows < 1.5 * n_features else n_features


class LinearSpace(Space):
    """One weight for each feature and label. Systems are d×d or n×n, whichever is cheaper."""

    def __init__(self, training: TrainingSet, has_biases: bool) -> None:
        self._training = training
        self._features = features = Features(training.X, has_biases)
        side = system_side(features.n_rows, features.n_columns)
        self._by_rows = side == features.n_rows
        require_memory(
            _MATRIX_COPIES * 8 * side**2,
            f"Ranking {features.n_rows:,} rows by {features.n_columns:,} features",
            "Use fewer rows or features, or a matrix-free learner such as BinaryRelevance.",
        )
        matrix = features.kernel() if self._by_rows else features.gram
        super().__init__(matrix, float(features.squares.sum() / features.n_rows), has_biases)

    def regression(self, ridge: float) -> Callable[[Array], Fit]:
        if self._by_rows:
            return self._regression_by_rows(ridge)
        inverse = self._inverse(ridge)

        def regress(targets: Array) -> Fit:
            biases = targets.mean(axis=0) if self.has_biases else np.zeros(targets.shape[1])
            weights = inverse(self._features.transposed_times(targets).T).T
            return Fit(self._features.times(weights) + biases, weights, biases)

        return regress

    def squared_norm(self, duals: Array) -> float:
        weights = self._features.transposed_times(duals)
        return float(np.vdot(weights, weights))

    def suitable_ridge(self) -> float:
        def choose() -> float:
            Y = self._training.Y
            shares = np.nansum(Y, axis=0) / np.maximum((~np.isnan(Y)).sum(axis=0), 1)
            return leave_one_out_ridge(self._features, np.nan_to_num(Y - shares))

        return self.shared("ridge", (), choose) if self.size else 1.0

    def model(self, fit: Fit) -> tuple[LinearScores, Array]:
        features = self._features
        weights = features.transposed_times(fit.weights) if self._by_rows else fit.weights
        coef = np.zeros((self._training.X.shape[1], weights.shape[1]))
        coef[features.columns] = weights
        return LinearScores(coef), fit.biases - features.means @ weights
