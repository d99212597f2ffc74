"""How true labels became recorded ones: exactly, with flips, or with only some positives marked."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array

# The lower bound of a share of n cells is this much over the root of n below it.
_CAUTION = 1.5


@dataclass(frozen=True)
class Channel:
    """The chance of a recorded 1 for a true negative, and for a true positive."""

    floor: float = 0.0
    ceiling: float = 1.0

    def recorded(self, scores: Array) -> Array:
        """Return the chance of a recorded 1, from the log-odds of a true one."""
        return np.asarray(self.floor + (self.ceiling - self.floor) * expit(scores))

    def true(self, scores: Array, Y: Array) -> Array:
        """Return the chance of a true 1, from its log-odds and its record in Y (Bayes' rule)."""
        with np.errstate(divide="ignore"):
            if_on, if_off = np.log([self.ceiling, 1 - self.ceiling]) - np.log(
                [self.floor, 1 - self.floor]
            )
        evidence = np.select([Y == 1, Y == 0], [if_on, if_off]).astype(scores.dtype)
        return np.asarray(expit(scores + evidence))


def estimate_marked_share(marks: Array, scores: Array) -> float:
    """Return the share of marks among the cells with the best out-of-fold scores.

    If those cells are all positives, that is the share of positives that were marked; if not, it
    is too low. The number of cells is the one whose share has the highest lower confidence bound.
    """
    hits = np.cumsum(marks.ravel()[np.argsort(-scores, axis=None, kind="stable")] == 1)
    sizes = np.arange(1, len(hits) + 1)
    shares = (hits + 1) / (sizes + 2)
    return float(shares[np.argmax(shares - _CAUTION / np.sqrt(sizes))])
