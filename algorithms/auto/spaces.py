"""The families of functions that AutoLabeler's penalised models choose from.

Each is scaled so that its kernel's variance is about 1, and one range of penalties suits them all.
"""

import numpy as np
from scipy import linalg, sparse

from labelgap.algorithms.arrays import Array, Matrix, dense, for_products, row_blocks
from labelgap.algorithms.auto.dual import Loss
from labelgap.algorithms.auto.folds import Maps
from labelgap.algorithms.solvers.kernels import Kernel, choose_kernel
from labelgap.algorithms.training import TrainingSet

# Measured in float32 with tens of columns: below this share of non-zeros, sparse products win.
_DENSE_SHARE = 0.1
# Keeps the landmarks' kernel invertible in single precision, even with repeated rows.
_JITTER = 1e-2
_SIGNIFICANT, _SPARSE_SCALE = 2.0, 30.0
_TINY = 1e-12


def single_precision(X: Matrix) -> Matrix:
    """Return X as float32, in the storage that multiplies fastest."""
    n_filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    X = X.astype(np.float32)
    return dense(X) if n_filled >= _DENSE_SHARE * X.shape[0] * X.shape[1] else sparse.csr_array(X)


class LinearSpace:
    """Linear functions, with a prior variance for each feature's coefficient in each label.

    "even" gives all the same. "focused" follows the size of the feature's covariance with the
    label, so that a few features can dominate as under an L1 penalty, at the cost of one L2 fit.
    "sparse" counts only the covariance beyond chance, so a label with no signal stays constant.
    """

    def __init__(self, X: Matrix, prior: str) -> None:
        self._X, self._prior = single_precision(X), prior
        self.n_coefficients: int = X.shape[1]
        means, squares = (np.asarray(part.mean(axis=0)).ravel() for part in (X, X * X))
        self._variances = np.maximum(squares - means**2, 0).astype(np.float32)

    def for_columns(self, loss: Loss, labels: Array) -> Maps:
        prior, transposed = self._prior_variances(loss), self._X.T
        return Maps(lambda weights: prior * (transposed @ weights), self._X.__matmul__)

    def _prior_variances(self, loss: Loss) -> Array:
        total = self._variances.sum()
        if self._prior == "even" or total <= _TINY:
            return np.full((1, 1), 1 / total if total > _TINY else 0, np.float32)
        counts = np.maximum(loss.known.sum(axis=0), 1)
        rates = loss.targets.sum(axis=0) / counts
        sums = self._X.T @ ((loss.targets - rates) * loss.known)
        if self._prior == "focused":
            totals = self._variances @ np.abs(sums)
            return np.asarray(np.abs(sums) / np.where(totals > _TINY, totals, np.inf))
        by_chance = np.sqrt(self._variances[:, None] * (rates * (1 - rates)))
        beyond = np.maximum(np.abs(sums) / np.sqrt(counts) - _SIGNIFICANT * by_chance, 0)
        return np.asarray(beyond * (_SPARSE_SCALE / total**1.5))


class KernelSpace:
    """Sums of Gaussian bumps on the `landmarks`: all rows, or some of them (Nyström's method)."""

    def __init__(self, X: Matrix, sharpness: float, landmarks: Array) -> None:
        gamma = choose_kernel(TrainingSet(X, np.empty((X.shape[0], 0))), "rbf", "scale").gamma
        self.kernel, self.n_coefficients = Kernel("rbf", sharpness * gamma), len(landmarks)
        self._values = np.empty((X.shape[0], len(landmarks)), np.float32)
        rows = for_products(X[landmarks])
        width = len(landmarks) if sparse.issparse(rows) else max(rows.shape)
        for block in row_blocks(X.shape[0], width):
            # The floor keeps subnormal numbers, which are very slow, out of the products.
            self._values[block] = np.maximum(self.kernel.between(X[block], rows), _TINY)
        self._scale = np.float32(1 / max(1 - self._values.mean(dtype=float), 0.1))
        self._whitener: Array | None = None
        if len(landmarks) < X.shape[0]:
            among = self._values[landmarks] + _JITTER * np.eye(len(landmarks))
            inverse, _ = linalg.lapack.dtrtri(linalg.cholesky(among, lower=True), lower=True)
            self._whitener = np.where(np.abs(inverse) > _TINY, inverse, 0).astype(np.float32)

    def for_columns(self, loss: Loss, labels: Array) -> Maps:
        return Maps(self._to_coefficients, self._values.__matmul__)

    def _to_coefficients(self, weights: Array) -> Array:
        if self._whitener is not None:
            weights = self._whitener.T @ (self._whitener @ (weights.T @ self._values).T)
        return np.asarray(self._scale * weights)
