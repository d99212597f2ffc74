"""Losses on the pairs' shortfalls, 1 − margin.

Each is the largest inner product of the shortfalls with a set of multipliers: its dual's domain.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.solvers.ranking.pairs import Pairs


@dataclass(frozen=True)
class PairLoss(ABC):
    C: float

    @abstractmethod
    def value(self, pairs: Pairs, shortfalls: Array) -> float:
        """Return the loss on one block of rows."""

    @abstractmethod
    def project(self, pairs: Pairs, multipliers: Array) -> Array:
        """Return the nearest multipliers that the dual allows, in a new array."""

    def at_zero(self, blocks: list[Pairs]) -> float:
        """Return the loss when all scores are equal."""
        return sum(self.value(pairs, pairs.ones()) for pairs in blocks)


class MeanHinge(PairLoss):
    """C times each row's mean hinge loss."""

    def value(self, pairs: Pairs, shortfalls: Array) -> float:
        return float(self.C * (shortfalls.clip(0, np.inf).sum(axis=0) / pairs.per_row).sum())

    def project(self, pairs: Pairs, multipliers: Array) -> Array:
        allowed: Array = multipliers.clip(0, np.inf)
        np.minimum(allowed, self.C / pairs.per_row, out=allowed)
        return allowed


class GroupHinge(PairLoss):
    """C times the Euclidean length of the hinge losses of each absent cell."""

    def value(self, pairs: Pairs, shortfalls: Array) -> float:
        return float(self.C * _lengths(shortfalls.clip(0, np.inf)).sum())

    def project(self, pairs: Pairs, multipliers: Array) -> Array:
        allowed: Array = multipliers.clip(0, np.inf)
        allowed *= self.C / _lengths(allowed).clip(self.C, np.inf)
        return allowed


def _lengths(values: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("prq,prq->rq", values, values)))
