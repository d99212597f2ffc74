"""Rules that turn scores into 0/1 predictions: the `threshold` parameter of every learner."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.metrics.counts import DEFINITIONS, Counts, Definition

Threshold: TypeAlias = float | str | None

# A cut fitted to fewer positives than this follows their noise.
_MIN_POSITIVES_FOR_OWN_CUT = 5
# Sums of gains this close differ by rounding alone.
_TIE_WIDTH = 1e-10


class Rule:
    """Predict the labels that score above the method's own cut. Other rules vary one step."""

    def cut(
        self, own_threshold: float, Y: Array, get_out_of_fold_scores: Callable[[], Array]
    ) -> float | Array:
        """Return the cut, or one per label. Only tuned rules ask for scores, which take fits."""
        return own_threshold

    @property
    def follows_method(self) -> bool:
        """Whether the rule starts from the method's own decisions."""
        return type(self) in (Rule, _AtLeastOne)

    def apply(
        self, scores: Array, cut: float | Array, allowed: Array, decisions: Array | None = None
    ) -> Array:
        """Return 0 or 1 for every cell, and always 0 for labels that are not `allowed`.

        `decisions` take the place of the cut, for a method that decides otherwise, as by votes.
        """
        passed = (scores > cut if decisions is None else decisions != 0) & allowed
        chosen = self._choose(np.where(allowed, scores, -np.inf), passed)
        return np.asarray(chosen & allowed, dtype=int)

    def _choose(self, scores: Array, passed: Array) -> Array:
        return passed


@dataclass(frozen=True)
class _Fixed(Rule):
    value: float

    def cut(
        self, own_threshold: float, Y: Array, get_out_of_fold_scores: Callable[[], Array]
    ) -> float:
        return self.value


@dataclass(frozen=True)
class _TopK(Rule):
    k: int

    def _choose(self, scores: Array, passed: Array) -> Array:
        k = min(self.k, scores.shape[1])
        kth = np.partition(scores, -k, axis=1)[:, [-k]]
        above, tied = scores > kth, scores == kth
        places_left = k - above.sum(axis=1, keepdims=True)
        return np.asarray(above | (tied & (tied.cumsum(axis=1) <= places_left)))


class _AtLeastOne(Rule):
    def _choose(self, scores: Array, passed: Array) -> Array:
        empty = np.flatnonzero(~passed.any(axis=1))
        passed[empty, scores[empty].argmax(axis=1)] = True
        return passed


@dataclass(frozen=True)
class _Tuned(Rule):
    metric: str
    per_label: bool = False

    def cut(
        self, own_threshold: float, Y: Array, get_out_of_fold_scores: Callable[[], Array]
    ) -> float | Array:
        n_positive = (Y == 1).sum(axis=0)
        if not n_positive.any():
            return own_threshold
        scores, metric = get_out_of_fold_scores(), DEFINITIONS[self.metric]

        def best_for(labels: Array | list[int]) -> float:
            return _best_cut(*_gains(metric, Y[:, labels], scores[:, labels]), own_threshold)

        # A label without a positive is never predicted, so its scores must not move the cut.
        shared = best_for(n_positive > 0)
        if not self.per_label:
            return shared
        has_enough = n_positive >= _MIN_POSITIVES_FOR_OWN_CUT
        return np.array([best_for([j]) if own else shared for j, own in enumerate(has_enough)])


_NAMED_RULES: dict[str, Rule] = {
    "default": Rule(),
    "at_least_one": _AtLeastOne(),
    # Precision and recall are left out: each is best at an extreme that is of no use.
    **{name: _Tuned(name) for name in DEFINITIONS if name.endswith(("f1", "accuracy"))},
    "hamming_loss": _Tuned("micro_accuracy"),
    "per_label_f1": _Tuned("macro_f1", per_label=True),
    "per_label_accuracy": _Tuned("macro_accuracy", per_label=True),
}


def parse_threshold(value: object) -> Rule:
    """Return the rule that a `threshold` value names, or raise an error that lists the choices."""
    if value is None:
        return _NAMED_RULES["default"]
    if isinstance(value, str):
        if value in _NAMED_RULES:
            return _NAMED_RULES[value]
        if top := re.fullmatch("top_([1-9][0-9]*)", value):
            return _TopK(int(top[1]))
    elif isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return _Fixed(float(value))
    raise ValueError(
        "threshold must be a finite number, 'top_K' with K of 1 or more (as in 'top_3'), "
        f"or one of {', '.join(map(repr, _NAMED_RULES))}, but it is {value!r}."
    )


def _gains(metric: Definition, Y: Array, scores: Array) -> tuple[Array, Array]:
    """Return each known cell's score, and the change in the metric as a falling cut passes it."""
    # Lay out as rows the groups that the metric averages over.
    if metric.axis is None:
        Y, scores = Y.reshape(1, -1), scores.reshape(1, -1)
    elif metric.axis == 0:
        Y, scores = Y.T, scores.T
    order = np.argsort(-scores, axis=1)
    Y, scores = np.take_along_axis(Y, order, axis=1), np.take_along_axis(scores, order, axis=1)
    known = ~np.isnan(Y)
    hits, predicted = (np.pad(cells.cumsum(axis=1), ((0, 0), (1, 0))) for cells in (Y == 1, known))
    values = metric.values(Counts(hits, predicted, hits[:, -1:], predicted[:, -1:]))
    return scores[known], np.diff(values, axis=1)[known] / len(Y)


def _best_cut(scores: Array, gains: Array, preferred: float) -> float:
    """Return a cut with the greatest sum of gains above it; of several, the nearest `preferred`."""
    order = np.argsort(-scores)
    edges = np.concatenate([[np.inf], scores[order], [-np.inf]])
    upper, lower = edges[:-1], edges[1:]
    totals = np.append(0, np.cumsum(gains[order]))
    totals[upper == lower] = -np.inf  # No cut can part equal scores.
    best = totals >= totals.max() - _TIE_WIDTH
    upper, lower = upper[best], lower[best]
    # The middle of a gap is safest on new rows. The two outer gaps have no middle.
    cuts = np.where(np.isinf(upper) | np.isinf(lower), preferred, upper / 2 + lower / 2)
    cuts = np.clip(cuts, lower, np.nextafter(upper, -np.inf))
    return float(cuts[np.argmin(np.abs(cuts - preferred))])
