"""How many products a point of WSML's grid takes, and how near they run to the machine's rate.

A product multiplies all labels' coefficients by a d×d matrix. The rate counts those, the
factorisations and the q×q×d products, over all of the solver's time. The set-up is left out.
"""

import time
from collections import Counter
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Row, timed
from benchmarks.wsml import GRID
from labelgap import WSML
from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.curvature import TallCurvature
from labelgap.algorithms.solvers.krylov import Operator
from labelgap.algorithms.solvers.wsml import assembly
from labelgap.algorithms.solvers.wsml.problem import Point, Problem

_SIDE = 2000


def run() -> Iterator[Row]:
    square = np.random.default_rng(0).random((_SIDE, _SIDE), dtype=np.float32)
    other = square.copy()
    best_rate = 2 * _SIDE**3 / timed(lambda: square @ other)[0]
    splits = {name: standard_split(name) for name in ("yeast", "business", "enron", "bibtex")}
    for name, split in (splits | {"generated": text_like_split(3_000, 1_500, 60)}).items():
        counts = _count(split)
        rate = counts["flops"] / counts["nanoseconds"] * 1e9
        yield {
            "Data": name,
            "Products a point": f"{counts['products'] / len(GRID):.1f}",
            "Factorisations a grid": str(counts["factorisations"]),
            "GFLOP/s": f"{rate / 1e9:.0f} of {best_rate / 1e9:.0f}",
            "Share": f"{rate / best_rate:.0%}",
        }


def _count(split: Split) -> Counter[str]:
    counts: Counter[str] = Counter()

    def counted(operator: Operator, B: Array) -> Array:
        counts.update(products=1, flops=2 * B.size * B.shape[1])
        return operator(B)

    class CountedCurvature(TallCurvature):
        def times(self, W: Array) -> Array:
            return counted(super().times, W)

        def solve(self, shift: Array, B: Array) -> Array:
            counts.update(factorisations=1, flops=len(shift) ** 3 // 3)
            return counted(lambda B: TallCurvature.solve(self, shift, B), B)

        def inverse(self, shift: Array) -> Operator:
            counts.update(factorisations=1, flops=len(shift) ** 3)
            inverse = super().inverse(shift)
            return lambda B: counted(inverse, B)

    class CountedProblem(Problem):
        def gradient_W(self, W: Array, C: Array, WA: Array) -> Array:
            counts.update(flops=4 * len(W) * W.size)
            return super().gradient_W(W, C, WA)

        def pull_on_C(self, W: Array) -> Array:
            counts.update(flops=3 * len(W) * W.size)  # W Wᵀ is symmetric, so it costs half.
            return super().pull_on_C(W)

    class TimedWSML(WSML):
        def _solve(self, problem: Problem) -> tuple[Point, int]:
            start = time.process_time_ns()
            result = super()._solve(problem)
            counts.update(nanoseconds=time.process_time_ns() - start)
            return result

    with patch.multiple(assembly, TallCurvature=CountedCurvature, Problem=CountedProblem):
        list(TimedWSML(ridge=1.0).fit_grid(split.X_train, split.Y_train, GRID))
    return counts
