"""Tests of whether methods differ. Scores are arrays with a column per method; higher is better."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from labelgap.algorithms.arrays import Array

LEVEL = 0.05
FEWEST_DATASETS = 6
"""With fewer, a signed-rank test cannot pass `LEVEL` even if one method wins on all of them."""

# Scores that agree to this many decimals are tied, so that rounding never decides a rank.
_DECIMALS = 10


class Friedman(NamedTuple):
    chi_square: float
    p: float


def average_ranks(scores: Array) -> Array:
    """Return each method's mean rank over the rows. The best is 1, and ties share their ranks."""
    return np.asarray(stats.rankdata(-scores.round(_DECIMALS), axis=1).mean(axis=0))


def friedman(scores: Array) -> Friedman | None:
    """Test whether any methods differ over independent datasets, if there is anything to test."""
    scores = scores.round(_DECIMALS)
    if len(scores) < 2 or scores.shape[1] < 3 or not np.ptp(scores, axis=1).any():
        return None
    return Friedman(*map(float, stats.friedmanchisquare(*scores.T)))


def critical_difference(n_datasets: int, n_methods: int) -> float:
    """Return the gap between two average ranks that Nemenyi's test calls significant."""
    q = stats.studentized_range.ppf(1 - LEVEL, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets)))


def wins_ties_losses(leads: Array) -> tuple[int, int, int]:
    leads = leads.round(_DECIMALS)
    return int((leads > 0).sum()), int((leads == 0).sum()), int((leads < 0).sum())


def over_datasets(leads: Array) -> float:
    """Return the two-sided p of Wilcoxon's signed-rank test, for one lead per dataset."""
    leads = leads.round(_DECIMALS)
    return float(stats.wilcoxon(leads[leads != 0]).pvalue) if leads.any() else 1.0


def over_splits(leads: Array, test_size: float) -> float:
    """Return the two-sided p for one lead per random split of a single dataset.

    The splits share rows, so a plain t-test would be too sure. This is the corrected resampled
    t-test of Nadeau and Bengio (Machine Learning 52, 2003).
    """
    leads, n = leads.round(_DECIMALS), len(leads)
    if not np.ptp(leads):
        return 2.0 ** (1 - n) if leads.any() else 1.0  # The sign test, as t is undefined.
    error = math.sqrt((1 / n + test_size / (1 - test_size)) * leads.var(ddof=1))
    return float(2 * stats.t.sf(abs(leads.mean()) / error, n - 1))


def holm(p_values: Array) -> Array:
    """Correct p-values so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
