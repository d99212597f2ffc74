"""The choice of a ridge penalty by the error on rows that the fit has not seen."""

import numpy as np
from scipy import linalg, optimize, sparse

from labelgap.algorithms.arrays import Array, Matrix, row_blocks
from labelgap.algorithms.solvers.curvature import IterativeCurvature
from labelgap.algorithms.solvers.features import Features

_RELATIVE_PENALTIES = 2.0 ** np.arange(-4, 12.5, 0.5)
# Up to this norm, single precision blurs eigenvalues by a thousandth of the least penalty.
_SINGLE_NORM = 1e3
_HELD_OUT_SHARE = 0.2
_MOST_TARGETS = 16
_HELD_OUT_TOL = 3e-3


def leave_one_out_ridge(features: Features, targets: Array) -> float:
    """Return the best penalty among 2^-4, 2^-3.5, ... 2^12 times the mean squared row length."""
    n_rows = features.n_rows
    scale = features.squares.sum() / n_rows
    if features.centre:
        targets = targets - targets.mean(axis=0)

    # Rotated, the features have orthogonal columns, and each penalty only rescales those.
    wide = n_rows < features.n_columns
    matrix = (features.kernel() if wide else features.gram) / scale
    if np.linalg.norm(matrix) < _SINGLE_NORM:
        matrix = matrix.astype(np.float32)
    spectrum, basis = linalg.eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    spectrum = np.maximum(spectrum, 0)
    if wide:
        basis *= np.sqrt(spectrum)
        moments = basis.T @ targets
    else:
        basis = basis / np.sqrt(scale)
        moments = basis.T @ features.transposed_times(targets)
    shrinkage = 1 / (spectrum[:, None] + _RELATIVE_PENALTIES)
    # The candidates' errors differ far above single precision, which halves the cost.
    factors, moments = (part.T.astype(np.float32, order="C") for part in (shrinkage, moments))

    errors = np.zeros(len(_RELATIVE_PENALTIES))
    for rows in row_blocks(n_rows, max(len(spectrum), targets.shape[1])):
        rotated = basis[rows] if wide else features.times(basis, rows)
        leverage = rotated**2 @ shrinkage + features.centre / n_rows
        rotated, wanted = rotated.astype(np.float32), targets[rows].T.astype(np.float32, order="C")
        # With few targets, only several candidates together fill a matrix product.
        for chosen in row_blocks(len(errors), max(rotated.shape) * len(moments)):
            weights = factors[chosen, None] * moments
            residuals = weights.reshape(-1, len(spectrum)) @ rotated.T
            residuals = residuals.reshape(-1, *wanted.shape)
            residuals -= wanted
            squares = np.einsum("cji,cji->ic", residuals, residuals)
            errors[chosen] += (squares / (1 - leverage[:, chosen]) ** 2).sum(axis=0)
    return float(scale * _RELATIVE_PENALTIES[np.argmin(errors)])


def held_out_ridge(
    X: Matrix, features: Features, targets: Array, rng: np.random.Generator
) -> float:
    """Estimate the choice of `leave_one_out_ridge` without a square matrix.

    Ridge regression on four fifths of the rows is judged on the rest. Many targets are replaced by
    a few random mixtures of them, which have the same squared error on average.
    """
    n_rows, n_targets = targets.shape
    scale = features.squares.sum() / n_rows
    if n_targets > _MOST_TARGETS:
        targets = targets @ np.linalg.qr(rng.normal(size=(n_targets, _MOST_TARGETS))).Q
    held_out, rest = np.split(rng.permutation(n_rows), [int(_HELD_OUT_SHARE * n_rows)])
    seen = Features(X[rest], features.centre)
    if features.centre:
        targets = targets - targets[rest].mean(axis=0)
    # In this unit, single precision suits features of any size.
    scaled = seen.scaled(scale**-0.5).rounded()
    curvature = IterativeCurvature(scaled, sparse.csr_array((len(rest), len(rest))), 0.0)
    moments = scaled.transposed_times(targets[rest].astype(np.float32)).T
    X_held_out = X[held_out][:, seen.columns]

    def error(exponent: float) -> float:
        shift = np.full(seen.n_columns, 2**exponent, np.float32)
        weights = curvature.solve(shift, moments, _HELD_OUT_TOL).T / np.sqrt(scale)
        return float(
            np.linalg.norm(X_held_out @ weights - seen.means @ weights - targets[held_out])
        )

    exponents = np.log2(_RELATIVE_PENALTIES)
    best = optimize.minimize_scalar(error, bounds=exponents[[0, -1]], options={"xatol": 0.4}).x
    return float(scale * _RELATIVE_PENALTIES[np.argmin(np.abs(exponents - best))])
