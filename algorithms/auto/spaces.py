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
_TINY = 1e-12


def single_precision(X: Matrix) -> Matrix:
    """Return X as float32, in the storage that multiplies fastest."""
    n_filled = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
    X = X.astype(np.float32)
    return dense(X) if n_filled >= _DENSE_SHARE * X.shape[0] * X.shape[1] else sparse.csr_array(X)


class LinearSpace:
    """Linear functions. A `focus` above 0 favours, for each label, the features that vary with it.

    A coefficient's prior variance is |covariance with the label| ** focus, so that a few features
    can dominate as under an L1 penalty, at the cost of one L2 fit.
    """

    def __init__(self, X: Matrix, focus: int) -> None:
        self._X, self._focus = single_precision(X), focus
        self.n_coefficients: int = X.shape[1]
        means, squares = (np.asarray(part.mean(axis=0)).ravel() for part in (X, X * X))
        self._variances = np.maximum(squares - means**2, 0).astype(np.float32)

    def for_columns(self, loss: Loss, labels: Array) -> Maps:
        X, prior = self._X, np.ones((self.n_coefficients, 1), np.float32)
        if self._focus:
            counts = np.maximum(loss.known.sum(axis=0), 1)
            centred = (loss.targets - loss.targets.sum(axis=0) / counts) * loss.known
            prior = np.abs(X.T @ centred) ** self._focus
        total = self._variances @ prior
        prior = prior / np.where(total > _TINY, total, np.inf)
        transposed = X.T
        return Maps(lambda weights: prior * (transposed @ weights), X.__matmul__)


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
