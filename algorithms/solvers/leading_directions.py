"""A preconditioner for features too many to decompose: their few widest directions, exactly."""

from dataclasses import dataclass, replace

import numpy as np

from labelgap.algorithms.arrays import Array, row_blocks
from labelgap.algorithms.solvers.logistic_design import Design, Preconditioner, column_dots

_N_DIRECTIONS = 24
_POWER_STEPS = 2


@dataclass(frozen=True, kw_only=True)
class LeadingPreconditioner(Preconditioner):
    """Exact along the orthonormal `directions`, and diagonal across them.

    `inverse_curvatures` has a column for each column of weights, or else a square matrix for each.
    """

    directions: Array
    inverse_curvatures: Array

    def solve(self, gradient: Array) -> Array:
        step, across = np.empty_like(gradient), self.centred(gradient)
        along = self.directions.T @ across
        across -= self.directions @ along
        across /= self.diagonal
        if self.inverse_curvatures.ndim == 2:
            along *= self.inverse_curvatures
        else:
            along = (self.inverse_curvatures @ along.T[:, :, None])[:, :, 0].T
        along -= self.directions.T @ across
        np.add(across, self.directions @ along, step[:-1])
        step[-1] = gradient[-1] / self.total_curvature - column_dots(self.means, step[:-1])
        return step


def leading_preconditioner(
    design: Design, penalty: float, total_curvature: Array
) -> LeadingPreconditioner:
    """Model the Hessians as if all rows were equally curved. On text it halves the iterations."""
    shared = design.shared("leading directions", (), lambda: _leading_directions(design))
    means, directions, along, across = (part.astype(total_curvature.dtype) for part in shared)
    rate = total_curvature / design.n_rows
    return LeadingPreconditioner(
        means,
        across * rate + penalty,
        total_curvature,
        None,
        directions=directions,
        inverse_curvatures=1 / (along * rate + penalty),
    )


def weighted_leading_preconditioner(
    design: Design, penalty: float, curvature: Array, total_curvature: Array
) -> LeadingPreconditioner:
    """Model the Hessians from each cell's own curvature, as rows of very unlike lengths need."""
    even = leading_preconditioner(design, penalty, total_curvature)
    X, transposed = design.products(curvature.dtype)
    means = (transposed @ curvature)[:-1] / total_curvature
    size = even.directions.shape[1]
    scores = X @ np.vstack([even.directions, np.zeros((1, size), curvature.dtype)])
    centres = means.T @ even.directions
    blocks = -total_curvature[:, None, None] * centres[:, :, None] * centres[:, None]
    for rows in row_blocks(len(scores), size**2):
        squares = scores[rows, :, None] * scores[rows, None]
        blocks += np.tensordot(curvature[rows], squares, (0, 0))
    values, vectors = np.linalg.eigh(blocks)
    inverses = vectors / (np.maximum(values, 0) + penalty)[:, None] @ vectors.mT
    return replace(even, means=means, inverse_curvatures=inverses)


def _leading_directions(design: Design) -> tuple[Array, Array, Array, Array]:
    """Return the means, the directions, their eigenvalues, and the diagonal that they leave."""
    unit = design.preconditioner(0.0, np.array([float(design.n_rows)]), spectral=False)
    X, transposed = design.products(np.float64)

    def scatter_times(vectors: Array) -> Array:
        scores = X @ np.vstack([vectors, -unit.means.T @ vectors])
        return np.asarray(transposed @ scores)[:-1]

    shape = (len(unit.means), min(_N_DIRECTIONS, len(unit.means)))
    image = scatter_times(np.random.default_rng(0).normal(size=shape))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(image).Q
        image = scatter_times(basis)
    values, rotation = np.linalg.eigh(basis.T @ image)
    directions, values = basis @ rotation, np.maximum(values, 0)[:, None]
    return unit.means, directions, values, np.maximum(unit.diagonal - directions**2 @ values, 0)
