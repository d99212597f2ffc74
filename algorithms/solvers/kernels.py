"""Kernels, their matrix on a training set, and the models that are sums of them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import (
    Array,
    Matrix,
    dense,
    for_products,
    row_blocks,
    squared_row_norms,
)
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_choice, check_count, check_number
from labelgap.algorithms.training import TrainingSet

KERNELS = ("linear", "polynomial", "rbf")
# A spread this small, relative to the rows' squared length, is rounding alone.
_ROUNDING = 1e-24


@dataclass(frozen=True)
class Kernel:
    """x·z ("linear"), (gamma x·z + coef0)^degree ("polynomial") or exp(−gamma ‖x − z‖²) ("rbf")."""

    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def between(self, A: Matrix, B: Matrix) -> Array:
        """Return the kernel of every row of A with every row of B."""
        if self.name == "rbf" and not sparse.issparse(B):
            # An offset that dwarfs the spread would cancel in the distances and take their digits.
            centre = B.mean(axis=0)
            A, B = dense(A) - centre, B - centre
        values = np.empty((A.shape[0], B.shape[0]))
        columns = B.T.tocsr() if sparse.issparse(B) else B.T
        for block in row_blocks(*values.shape):
            values[block] = dense(A[block] @ columns)
        if self.name == "rbf":
            values -= squared_row_norms(A)[:, None] / 2
            values -= squared_row_norms(B) / 2
            values *= 2 * self.gamma
            np.exp(np.minimum(values, 0, out=values), out=values)
        elif self.name == "polynomial":
            values *= self.gamma
            values += self.coef0
            with np.errstate(over="ignore"):
                values **= self.degree
            if not np.isfinite(values).all():
                raise ValueError(
                    f"The polynomial kernel of degree {self.degree} overflows. "
                    "Lower degree or gamma, or scale the features."
                )
        return values


class KernelExpansion:
    """The scores K(x, rows) @ weights. It keeps its own copy of the rows that carry weight."""

    def __init__(self, kernel: Kernel, rows: Matrix, weights: Array) -> None:
        self.kernel = kernel
        if kernel.name == "linear":
            self.rows, self.weights = None, np.asarray(rows.T @ weights)
        else:
            used = np.flatnonzero(weights.any(axis=1))
            self.rows, self.weights = rows[used], weights[used]

    def scores(self, X: Matrix) -> Array:
        if self.rows is None:
            return np.asarray(X @ self.weights)
        scores = np.zeros((X.shape[0], self.weights.shape[1]))
        if len(self.weights):
            rows = for_products(self.rows)
            width = len(self.weights) if sparse.issparse(rows) else max(rows.shape)
            for block in row_blocks(len(scores), width):
                scores[block] = self.kernel.between(X[block], rows) @ self.weights
        return scores


def check_kernel(name: object, gamma: object, degree: object = 3, coef0: object = 1.0) -> None:
    """Check a learner's `kernel`, `gamma`, `degree` and `coef0` parameters."""
    check_choice("kernel", name, KERNELS)
    if gamma != "scale":
        check_number('gamma, unless it is "scale",', gamma, positive=True)
    check_count("degree", degree)
    check_number("coef0", coef0)  # A negative one would make the kernel indefinite.


def choose_kernel(
    training: TrainingSet, name: str, gamma: float | str, degree: int = 3, coef0: float = 1.0
) -> Kernel:
    """Return the kernel that a learner's parameters name. Equal kernels compare and hash equal.

    gamma="scale" makes the kernel independent of the features' unit. It is one over the rows' mean
    squared distance from their centre ("rbf") or from the origin ("polynomial").
    """
    if name == "linear":
        return Kernel(name)
    if gamma == "scale":
        gamma = 1 / spread(training, centred=name == "rbf")
    if name == "rbf":
        return Kernel(name, float(gamma))
    return Kernel(name, float(gamma), int(degree), float(coef0))


def spread(training: TrainingSet, *, centred: bool) -> float:
    """Return the rows' mean squared distance from their centre or the origin, or 1 if it is 0."""

    def measure() -> float:
        X, n_rows = training.X, len(training.Y)
        length = distance = squared_row_norms(X).mean()
        if centred:
            centre = np.ones(n_rows) @ X / n_rows
            if sparse.issparse(X):
                zeros = n_rows - np.bincount(X.indices, minlength=len(centre))
                distance = (np.sum((X.data - centre[X.indices]) ** 2) + zeros @ centre**2) / n_rows
            else:
                distance = squared_row_norms(X - centre).mean()
        return float(distance) if distance > _ROUNDING * length else 1.0

    return training.shared("spread", centred, measure)


def kernel_matrix(training: TrainingSet, kernel: Kernel, *, copies: float = 1) -> Array:
    """Return the kernel among the training rows, read-only and shared between fits.

    `copies` is how many arrays of that size the caller holds at once, this one included.
    """
    n_rows = len(training.Y)
    n_bytes = 8 * n_rows**2
    require_memory(
        copies * n_bytes,
        f"The {kernel.name} kernel on {n_rows:,} rows",
        "Use fewer rows, or a linear learner such as BinaryRelevance.",
    )

    def compute() -> Array:
        X = for_products(training.X)
        matrix = kernel.between(X, X)
        matrix.setflags(write=False)
        return matrix

    return training.shared("kernel matrix", kernel, compute, n_bytes)
