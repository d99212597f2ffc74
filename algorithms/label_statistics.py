"""How a label matrix is made up. Every figure uses the known cells alone."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from labelgap.algorithms.arrays import Array

_LEVEL = 0.01
# Below this many expected rows in a cell of a pair's table, the χ² test cannot be trusted.
_SMALLEST_EXPECTED = 5


class Dependence(NamedTuple):
    """How strongly labels go together, over the pairs that have enough rows to be tested."""

    n_pairs: int
    mean_correlation: float
    """The mean of |φ|, the pairs' absolute correlation. NaN without a pair, like the next."""
    dependent_share: float
    """The share of pairs that a χ² test finds dependent at 1%. Chance alone gives 0.01."""


def label_dependence(Y: Array) -> Dependence:
    """Test each pair of labels on the rows where both are known."""
    on, known = (Y == 1).astype(np.float64), (~np.isnan(Y)).astype(np.float64)
    pairs = np.triu_indices(Y.shape[1], 1)
    margins = on.T @ known
    n, both = (known.T @ known)[pairs], (on.T @ on)[pairs]
    first, second = margins[pairs], margins.T[pairs]
    rarest = np.minimum(first, n - first) * np.minimum(second, n - second)
    testable = rarest >= _SMALLEST_EXPECTED * np.maximum(n, 1)
    if not testable.any():
        return Dependence(0, np.nan, np.nan)
    n, both, first, second = (counts[testable] for counts in (n, both, first, second))
    phi = (n * both - first * second) / np.sqrt(first * (n - first) * second * (n - second))
    dependent = chdtrc(1, n * phi**2) < _LEVEL
    return Dependence(len(phi), float(np.abs(phi).mean()), float(dependent.mean()))


def positive_shares(Y: Array) -> Array:
    """Return each label's share of positives, or 0 if it has no known cell."""
    return np.asarray((Y == 1).sum(axis=0) / np.maximum((~np.isnan(Y)).sum(axis=0), 1))


def mean_imbalance(Y: Array) -> float:
    """Return MeanIR: how many times rarer than the commonest a label with positives is."""
    shares = positive_shares(Y)
    return float((shares.max() / shares[shares > 0]).mean()) if shares.any() else np.nan
