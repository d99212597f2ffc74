"""Kernel ridge regression, with leave-one-out scores and their calibration."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit

from labelgap.algorithms.arrays import Array, for_products
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.kernels import Kernel, kernel_matrix
from labelgap.algorithms.training import TrainingSet

# Above this, a second square matrix costs more than sharing the kernel between fits saves.
_MOST_ROWS_TO_SHARE = 5000
_MOST_LEFT_OUT_ROWS = 1000
# Without a limit, the noise of a column with a handful of known cells would swamp the others.
_MOST_GAIN = 3
# Scores that say nothing would get a slope of 0 or less, which leaves no threshold.
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class RidgeFit:
    """Scores are K(x, X) @ weights + means. `left_out` scores each of `rows` by the other rows."""

    weights: Array
    means: Array
    rows: Array
    left_out: Array


def kernel_ridge(
    training: TrainingSet, kernel: Kernel, targets: Array, ridge: float, centre: bool
) -> RidgeFit:
    """Solve (K + ridge I) weights = targets, where NaN counts as 0.

    If `centre`, each column's known targets lose their mean first, so NaN counts as that mean. They
    are then divided by the share that is known, up to a limit, to undo the pull of the NaNs.
    """
    n_rows = len(targets)
    system = _own_kernel_matrix(training, kernel)
    system[np.diag_indices(n_rows)] += ridge
    try:
        # The transpose is the same matrix in LAPACK's order, so it is factored where it lies.
        factor = linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ValueError(
            f"A ridge of {ridge:g} is lost in the rounding of the kernel matrix. Lower C."
        ) from None
    known = ~np.isnan(targets)
    n_known = np.maximum(known.sum(axis=0), 1)
    means = centre * np.nansum(targets, axis=0) / n_known
    centred = np.where(known, targets - means, 0)
    if centre:
        centred *= np.minimum(n_rows / n_known, _MOST_GAIN)
    weights = linalg.cho_solve((factor, True), centred, check_finite=False)

    rows = np.linspace(0, n_rows - 1, min(n_rows, _MOST_LEFT_OUT_ROWS)).round().astype(np.intp)
    picks = np.zeros((n_rows, len(rows)), order="F")
    picks[rows, np.arange(len(rows))] = 1
    picks = linalg.solve_triangular(factor, picks, lower=True, overwrite_b=True, check_finite=False)
    inverse_diagonal = np.einsum("ij,ij->j", picks, picks)
    left_out = centred[rows] - weights[rows] / inverse_diagonal[:, None] + means
    return RidgeFit(weights, means, rows, left_out)


def logistic_link(scores: Array, Y: Array) -> tuple[float, float]:
    """Return the slope and cut with which expit(slope (score − cut)) best fits the known cells.

    As in Platt's method, the targets are smoothed, so that the fit is finite for any labels.
    """
    known = ~np.isnan(Y)
    if not known.any():
        return 1.0, 0.0
    scores, positive = scores[known], Y[known] == 1
    n_positive, n_negative = positive.sum(), (~positive).sum()
    wanted = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    centre = scores.mean()
    scores -= centre

    def loss(line: Array) -> tuple[float, Array]:
        log_odds = line[0] * scores + line[1]
        errors = expit(log_odds) - wanted
        value = np.mean(np.logaddexp(0, log_odds) - wanted * log_odds)
        return value, np.array([np.mean(errors * scores), errors.mean()])

    bounds = [(_LEAST_SLOPE, None), (None, None)]
    slope, offset = optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=bounds, tol=1e-8).x
    return float(slope), float(centre - offset / slope)


def _own_kernel_matrix(training: TrainingSet, kernel: Kernel) -> Array:
    n_rows = len(training.Y)
    if n_rows <= _MOST_ROWS_TO_SHARE:
        return kernel_matrix(training, kernel, copies=2).copy()
    require_memory(
        8 * n_rows * (n_rows + _MOST_LEFT_OUT_ROWS),
        f"Kernel ridge regression on {n_rows:,} rows",
        "Use fewer rows, or a linear learner such as BinaryRelevance.",
    )
    X = for_products(training.X)
    return kernel.between(X, X)
