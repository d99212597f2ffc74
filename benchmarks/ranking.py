"""RankSVM and MLRGL beside the textbook solvers of their duals, with 40% of the cells hidden.

No Python library has either method, so the peers are written here. They get our C, and only their
iterations are timed. They stop at a cap, so their dual objective shows how far short they fall.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from benchmarks.inputs import Split, standard_split
from benchmarks.timing import Comparison, timed
from labelgap import MLRGL, RankSVM
from labelgap.algorithms.arrays import Array, for_products

# The cap in the usual MATLAB code for Rank-SVM.
_FRANK_WOLFE_STEPS = 50
_GRADIENT_STEPS = 5_000


class Dual:
    """½ tr(BᵀKB) − Σα for the linear kernel, with one α a pair and B = Dᵀα."""

    def __init__(self, split: Split) -> None:
        self.X, Y = for_products(split.X_train), split.Y_train
        self.rows, present, absent = np.nonzero(Y[:, :, None] > Y[:, None, :])
        self.groups = self.rows * Y.shape[1] + absent
        cells = sparse.eye_array(Y.size, format="csr")
        self.D = cells[self.rows * Y.shape[1] + present] - cells[self.groups]
        labels = sparse.eye_array(Y.shape[1], format="csr")
        self.balances = (labels[present] - labels[absent]).T

    def margins(self, alpha: Array) -> Array:
        flows = (self.D.T @ alpha).reshape(self.X.shape[0], -1)
        return np.asarray(self.D @ (self.X @ (self.X.T @ flows)).ravel())

    def lower_bound(self, alpha: Array) -> float:
        return float(alpha.sum() - alpha @ self.margins(alpha) / 2)


def frank_wolfe(dual: Dual, C: float) -> Array:
    """Elisseeff and Weston's solver, with HiGHS for each step's linear programme."""
    alpha = np.zeros(len(dual.rows))
    bounds = np.column_stack([alpha, C / np.bincount(dual.rows)[dual.rows]])
    zeros = np.zeros(dual.balances.shape[0])
    for _ in range(_FRANK_WOLFE_STEPS):
        gradient = dual.margins(alpha) - 1
        move = optimize.linprog(gradient, A_eq=dual.balances, b_eq=zeros, bounds=bounds).x - alpha
        alpha += np.clip(-(gradient @ move) / (move @ dual.margins(move)), 0, 1) * move
    return alpha


def projected_gradient(dual: Dual, C: float, goal: float) -> Array:
    """Accelerated steps on MLR-GL's dual, until they are told that it has reached `goal`."""
    alpha = ahead = np.zeros(len(dual.rows))
    hessian = LinearOperator((len(alpha), len(alpha)), dual.margins, dtype=float)
    (curvature,), _ = eigsh(hessian, 1, tol=1e-3, v0=np.ones(len(alpha)))
    for step in range(_GRADIENT_STEPS):
        moved = np.maximum(ahead - (dual.margins(ahead) - 1) / curvature, 0)
        moved *= C / np.maximum(np.sqrt(np.bincount(dual.groups, moved**2)), C)[dual.groups]
        alpha, ahead = moved, moved + step / (step + 3) * (moved - alpha)
        if step % 10 == 0 and dual.lower_bound(alpha) >= goal:
            break
    return alpha


def run() -> Iterator[Comparison]:
    for name in ("emotions", "medical", "yeast", "enron"):
        split = standard_split(name)
        if name != "enron":  # Its linear programmes would outlast all the rest.
            yield _against_textbook(name, split, RankSVM())
        yield _against_textbook(name, split, MLRGL(fit_intercept=False))
    yield _grid("yeast")


def _against_textbook(name: str, split: Split, model: RankSVM | MLRGL) -> Comparison:
    seconds, _ = timed(lambda: model.fit(split.X_train, split.Y_train), repeats=3)
    dual = Dual(split)
    if isinstance(model, RankSVM):
        peer, solve = "Frank-Wolfe, 50 steps", partial(frank_wolfe, dual, model.C_)
    else:
        goal = model.objective_ * (1 - model.tol)
        peer, solve = "projected gradient", partial(projected_gradient, dual, model.C_, goal)
    peer_seconds, alpha = timed(solve, repeats=1)
    quality = (
        f"duality gap {model.duality_gap_:.2%} against "
        f"{1 - dual.lower_bound(alpha) / model.objective_:.2%}; "
        f"average precision {model.score(split.X_test, split.Y_test):.3f}"
    )
    return Comparison(f"{type(model).__name__} fit", name, peer, seconds, peer_seconds, quality)


def _grid(name: str) -> Comparison:
    X, Y, *_ = standard_split(name)
    grid = [{"C": C, "kernel": "rbf"} for C in 2.0 ** np.arange(-2, 6)]
    seconds, shared = timed(lambda: list(RankSVM().fit_grid(X, Y, grid)), repeats=1)
    peer_seconds, alone = timed(lambda: [RankSVM(**p).fit(X, Y) for p in grid], repeats=1)
    difference = max(abs(a.objective_ - b.objective_) for a, b in zip(shared, alone, strict=True))
    quality = f"objectives differ by at most {difference:.1g}"
    return Comparison("RankSVM rbf, 8 C", name, "separate fits", seconds, peer_seconds, quality)
