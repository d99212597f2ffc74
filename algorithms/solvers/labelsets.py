"""Choosing sets of labels, and reading the value patterns within one as classes."""

import math
from itertools import combinations

import numpy as np

from labelgap.algorithms.arrays import Array


def disjoint_labelsets(n_labels: int, size: int, rng: np.random.Generator) -> list[Array]:
    """Cut the shuffled labels into blocks. A single label left over joins the last block."""
    cuts = range(size, n_labels - (size > 1), size)
    return [np.sort(block) for block in np.split(rng.permutation(n_labels), cuts)]


def overlapping_labelsets(
    n_labels: int, size: int, count: int, rng: np.random.Generator
) -> list[Array]:
    """Draw `count` distinct sets: fewer if no more exist, and more if a label would be in none."""
    if count >= math.comb(n_labels, size):
        return [np.array(labels) for labels in combinations(range(n_labels), size)]
    # The first sets go once round the shuffled labels.
    cover = np.resize(rng.permutation(n_labels), (math.ceil(n_labels / size), size))
    drawn = dict.fromkeys(tuple(sorted(labels)) for labels in cover)
    while len(drawn) < count:
        drawn[tuple(sorted(rng.choice(n_labels, size, replace=False)))] = None
    return [np.array(labels) for labels in drawn]


def distinct_patterns(values: Array) -> tuple[Array, Array]:
    """Return a boolean matrix's distinct rows in order, and each row's place among them."""
    packed = np.ascontiguousarray(np.packbits(values, axis=1))
    width = packed.shape[1]
    keys = packed.view(f"V{width}") if width > 1 else packed
    _, first, places = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    return values[first], places.astype(np.min_scalar_type(len(first)))


def count_conflicts(patterns: Array, Y: Array) -> Array:
    """Count the known cells that each pattern contradicts, as (n_patterns, n_rows)."""
    positive = (Y == 1).astype(np.float32)
    return np.asarray(patterns @ ((Y == 0) - positive).T + positive.sum(axis=1))
