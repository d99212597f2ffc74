"""A vote among the training rows whose labels, and whose scores, are most like a row's own.

Each prototype is a component of a mixture of independent labels, so whole labelsets are recalled
that no pairwise model can express.
"""

from dataclasses import dataclass

import numpy as np

from labelgap.algorithms.arrays import Array, row_blocks, squared_row_norms
from labelgap.algorithms.auto.dual import Loss

# A prototype's labels are moved this far towards the base rates, so one mismatch is not fatal.
_DOUBT = 0.1
_SCORE_SHARPNESS = 7.0
# The share of the vote that the row's own chance has.
_OWN_VOTE = 0.05
_MARGIN = 0.02


@dataclass(frozen=True)
class Prototypes:
    """Rows of `labels` (1, 0 or NaN), with their out-of-fold chances from the features."""

    labels: Array
    own_chances: Array

    def chances(self, chances: Array, Y: Array, own_prototypes: Array | None = None) -> Array:
        """Return each cell's vote. A row's own prototype, where that is not -1, has no say."""
        mine = Loss(self.labels)
        guesses = np.where(mine.known, mine.targets, self.own_chances)
        on = np.clip((1 - _DOUBT) * guesses + _DOUBT * mine.rates, 1e-5, 1 - 1e-5)
        roots = np.sqrt(self.own_chances)
        keys = np.hstack([np.log(on), np.log1p(-on), 2 * _SCORE_SHARPNESS * roots])
        bias = _SCORE_SHARPNESS * squared_row_norms(roots)
        ballots = np.stack([mine.targets, mine.known, np.ones_like(on)])
        # Dividing by a cell's own factor in the likelihood leaves that cell out of the match.
        if_on, if_off = ballots / on, ballots / (1 - on)
        votes = np.empty(Y.shape, np.float32)
        for block in row_blocks(len(Y), max(len(on), 3 * Y.shape[1])):
            is_on, is_off, own = Y[block] == 1, Y[block] == 0, chances[block]
            fit = np.hstack([is_on, is_off, np.sqrt(own)], dtype=np.float32) @ keys.T - bias
            if own_prototypes is not None:
                rows = np.flatnonzero(own_prototypes[block] >= 0)
                fit[rows, own_prototypes[block][rows]] = -1e30
            fit -= fit.max(axis=1, keepdims=True)
            weights = np.exp(np.maximum(fit, -50, out=fit), out=fit)
            known_way = np.where(is_on, weights @ if_on, weights @ if_off)
            positive, known, total = np.where(is_on | is_off, known_way, weights @ ballots)
            votes[block] = (positive / total + _OWN_VOTE * own) / (known / total + _OWN_VOTE)
        return (votes + _MARGIN) / (1 + 2 * _MARGIN)


def choose_prototypes(
    chances: Array, Y: Array, count: int, rng: np.random.Generator
) -> tuple[Prototypes, Array]:
    """Return at most `count` prototypes, and each row's own or -1. Blank rows are taken last."""
    rows = rng.permutation(len(Y))
    rows = np.sort(rows[np.argsort(np.isnan(Y[rows]).all(axis=1), kind="stable")[:count]])
    own = np.full(len(Y), -1)
    own[rows] = np.arange(len(rows))
    return Prototypes(Y[rows], chances[rows]), own
