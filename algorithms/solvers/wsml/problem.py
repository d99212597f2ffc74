"""WSML's objective, in terms of products that do not grow with the number of rows.

The intercept is eliminated by centring. W is q×d here, like `coef_`.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.curvature import Curvature
from labelgap.algorithms.solvers.features import Features
from labelgap.algorithms.solvers.proximal import l1_gap, nonnegative_gap
from labelgap.algorithms.training import Result, SharedWork

# Without a ridge the objective can be flat; the stopping rule then assumes this much curvature.
_FLAT_FEATURES = 1e-6
_FLAT_LABELS = 1e-2


class Penalties(NamedTuple):
    lambda1: float
    lambda2: float
    lambda3: float
    lambda4: float
    ridge: float
    correlation: float


class Point(NamedTuple):
    """An iterate, and how far it is from optimal."""

    W: Array
    C: Array
    gradient_W: Array
    objective: float
    gap_W: float
    residual: float
    """The root of the relative gap in both blocks. It shrinks like the distance to the optimum."""


class Moments:
    """Products of the coded labels T, none of whose columns is 0, with themselves and with X."""

    def __init__(self, features: Features, T: Array) -> None:
        self.means = T.mean(axis=0) if features.centre else np.zeros(T.shape[1])
        self.TT = T.T @ T
        self.centred_TT = self.TT - len(T) * np.outer(self.means, self.means)
        self.TX = np.ascontiguousarray(features.transposed_times(T.astype(features.dtype)).T)
        self.feature_squares = features.squares.astype(features.dtype)
        self.label_squares = self.TT.diagonal()[:, None]

    @cached_property
    def label_spectrum(self) -> tuple[float, float]:
        """The extreme eigenvalues of TᵀT scaled to a unit diagonal."""
        lengths = np.sqrt(self.label_squares)
        values = linalg.eigvalsh(self.TT / lengths / lengths.T)
        return max(float(values[0]), _FLAT_LABELS), float(values[-1])


@dataclass(frozen=True)
class Problem:
    """One grid point on one training set. λ5 is part of `curvature`."""

    moments: Moments
    curvature: Curvature
    penalties: Penalties
    work: SharedWork
    key: Hashable
    """Tells this problem's moments and curvature from others that use the same `work`."""

    def shared(
        self, kind: str, key: Hashable, compute: Callable[[], Result], n_bytes: int
    ) -> Result:
        """Share a result among the grid points with this curvature, ridge and `key`."""
        return self.work.shared(kind, (self.key, self.penalties.ridge, key), compute, n_bytes)

    @cached_property
    def least_curvature(self) -> Array:
        """A lower bound on the curvature along each feature's coefficients."""
        least: Array = np.maximum(
            self.penalties.ridge, _FLAT_FEATURES * self.moments.feature_squares
        )
        return least

    @cached_property
    def label_curvature(self) -> Array:
        return np.asarray(self.moments.centred_TT + self.penalties.lambda2 * self.moments.TT)

    def coupling(self, C: Array) -> Array:
        """Return 2 λ4 L1, the curvature that ties related labels' coefficients together."""
        coupling: Array = -self.penalties.lambda4 * (C + C.T)
        np.fill_diagonal(coupling, 0)
        np.fill_diagonal(coupling, -coupling.sum(axis=1))
        return coupling

    def gradient_W(self, W: Array, C: Array, WA: Array) -> Array:
        """Return the gradient of the smooth terms, given WA = W @ curvature."""
        mixing = self.coupling(C)
        mixing.flat[:: len(C) + 1] += self.penalties.ridge
        gradient: Array = mixing.astype(W.dtype) @ W
        gradient -= C.T.astype(W.dtype) @ self.moments.TX
        gradient += WA
        return gradient

    def pull_on_C(self, W: Array) -> Array:
        """Return the part of the gradient in C that depends on W alone."""
        inner = (W @ W.T).astype(np.float64)
        half_norms = inner.diagonal() / 2
        half_distances = half_norms[:, None] + half_norms - inner
        pull: Array = self.penalties.lambda4 * half_distances + self.penalties.lambda3
        pull -= self.moments.TX @ W.T
        return pull

    def gradient_C(self, C: Array, pull: Array) -> Array:
        p = self.penalties
        gradient: Array = self.label_curvature @ C - p.lambda2 * self.moments.TT + pull
        if p.correlation:
            gradient += p.correlation * without_diagonal(C)
        return gradient

    def gap_W(self, W: Array, gradient: Array) -> float:
        return l1_gap(W, gradient, self.penalties.lambda1, self.least_curvature)

    def gap_C(self, C: Array, gradient: Array) -> float:
        # W can follow C and so cancel the curvature of the fit term; only that of λ2 is certain.
        weight = max(self.penalties.lambda2, _FLAT_LABELS) * self.moments.label_spectrum[0]
        return nonnegative_gap(C, gradient, weight * self.moments.label_squares)

    def objective(self, W: Array, C: Array, WA: Array, pull: Array) -> float:
        p, m = self.penalties, self.moments
        change, off_diagonal = C - np.eye(len(C)), without_diagonal(C)
        return float(
            (_dot(W, WA) + p.ridge * _dot(W, W)) / 2
            + p.lambda1 * float(np.abs(W).sum())
            + np.vdot(C, m.centred_TT @ C / 2 + pull)
            + p.lambda2 * np.vdot(change, m.TT @ change) / 2
            + p.correlation * np.vdot(off_diagonal, off_diagonal) / 2
        )

    def examine(self, W: Array, C: Array) -> Point:
        WA, pull = self.curvature.times(W), self.pull_on_C(W)
        gradient = self.gradient_W(W, C, WA)
        objective = self.objective(W, C, WA, pull)
        gap_W = self.gap_W(W, gradient)
        gap = gap_W + self.gap_C(C, self.gradient_C(C, pull))
        residual = float(np.sqrt(max(gap, 0) / self._scale(objective)))
        return Point(W, C, gradient, objective, gap_W, residual)

    def allowed_gap(self, point: Point, tol: float) -> float:
        return tol**2 * self._scale(point.objective)

    def _scale(self, objective: float) -> float:
        """Return what gaps are relative to. It needs a floor: with λ2 = 0 the minimum is 0."""
        return max(objective, 1e-6 * float(self.moments.label_squares.sum()))


def without_diagonal(C: Array) -> Array:
    off_diagonal = C.copy()
    np.fill_diagonal(off_diagonal, 0)
    return off_diagonal


def _dot(left: Array, right: Array) -> float:
    """Sum row by row, because one long sum loses digits in single precision."""
    return float(np.vecdot(left, right).sum(dtype=np.float64))
