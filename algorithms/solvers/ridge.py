"""The choice of a ridge penalty by closed-form leave-one-out error."""

import numpy as np
from scipy import linalg

from labelgap.algorithms.arrays import Array, row_blocks
from labelgap.algorithms.solvers.features import Features

_RELATIVE_PENALTIES = 2.0 ** np.arange(-4, 12.5, 0.5)


def leave_one_out_ridge(features: Features, targets: Array) -> float:
    """Return the best penalty among 2^-4, 2^-3.5, ... 2^12 times the mean squared row length."""
    n_rows = features.n_rows
    scale = features.squares.sum() / n_rows
    if features.centre:
        targets = targets - targets.mean(axis=0)

    # Rotated, the features have orthogonal columns, and each penalty only rescales those.
    wide = n_rows < features.n_columns
    spectrum, basis = linalg.eigh(
        (features.kernel() if wide else features.gram) / scale, driver="evd", overwrite_a=True
    )
    spectrum = np.maximum(spectrum, 0)
    if wide:
        basis *= np.sqrt(spectrum)
        moments = basis.T @ targets
    else:
        basis /= np.sqrt(scale)
        moments = basis.T @ features.transposed_times(targets)
    shrinkage = 1 / (spectrum[:, None] + _RELATIVE_PENALTIES)

    errors = np.zeros(len(_RELATIVE_PENALTIES))
    for rows in row_blocks(n_rows, max(len(spectrum), targets.shape[1])):
        rotated = basis[rows] if wide else features.times(basis, rows)
        leverage = rotated**2 @ shrinkage + features.centre / n_rows
        # The candidates' errors differ far above single precision, which halves the cost.
        rotated, wanted = rotated.astype(np.float32), targets[rows].astype(np.float32)
        for index, factors in enumerate(shrinkage.T):
            residuals = rotated @ (factors[:, None] * moments).astype(np.float32) - wanted
            squares = np.einsum("ij,ij->i", residuals, residuals)
            errors[index] += squares @ (1 - leverage[:, index]) ** -2
    return float(scale * _RELATIVE_PENALTIES[np.argmin(errors)])
