"""Cross-validation folds that share out every label evenly."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length

from labelgap.algorithms.arrays import Array, TableLike, dense
from labelgap.algorithms.labels import cache_blocks, label_masks
from labelgap.algorithms.parameters import check_count


class MultilabelKFold(BaseCrossValidator):
    """K folds by iterative stratification, for label matrices of 1, 0 and NaN (unknown).

    As in Sechidis, Tsoumakas and Vlahavas (ECML PKDD 2011), rows with rare labels are placed
    first, each in the fold that most lacks them. Here all of a row's labels weigh on that choice,
    and a full fold takes no more, so sizes differ by at most one row unless groups are given.
    An unknown cell counts as neither class.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, Generator or None, default=0
        Orders the rows that are equally urgent. None gives new folds on every call.
    """

    # Asks for groups when scikit-learn's metadata routing is switched on.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self, n_splits: int = 5, random_state: int | np.random.Generator | None = 0
    ) -> None:
        check_count("n_splits", n_splits, minimum=2)
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: object = None, Y: object = None, groups: object = None) -> int:
        return self.n_splits

    def split(
        self, X: TableLike, Y: TableLike = None, groups: TableLike = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test indices of each fold. Rows of a group stay together."""
        if Y is None:
            raise ValueError("MultilabelKFold needs the labels: call split(X, Y).")
        strata = _strata(*label_masks(Y))
        check_consistent_length(X, strata, groups)
        unit_of_row = np.arange(len(strata))
        if groups is not None:
            unit_of_row = _number_groups(groups)
            membership = sparse.csr_array(
                (np.ones(len(strata)), (unit_of_row, np.arange(len(strata))))
            )
            strata = dense(membership @ strata)
        if len(strata) < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need at least {self.n_splits} "
                f"{'rows' if groups is None else 'groups'}, but there are {len(strata)}."
            )
        rng = np.random.default_rng(self.random_state)
        folds = _assign(strata, self.n_splits, rng)[unit_of_row]
        return (
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in range(self.n_splits)
        )


def _strata(positive: Array, negative: Array) -> Array:
    """Return a column for each set of rows to share out. The last one holds every row."""
    scarce = negative.sum(axis=0) < positive.sum(axis=0)
    return np.column_stack([positive, negative[:, scarce], np.ones(len(positive), dtype=bool)])


def _number_groups(groups: TableLike) -> Array:
    import pandas as pd  # Slow to import, and only groups need it.

    names = np.asarray(groups, dtype=object)
    if names.size != len(names):
        raise ValueError(f"groups must hold one value per row, but its shape is {names.shape}.")
    numbers, _ = pd.factorize(names.ravel())
    if numbers.min() < 0:
        raise ValueError(f"Every row needs a group, but groups[{numbers.argmin()}] is missing.")
    return numbers


def _assign(strata: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Return a fold for each unit (a row or a group), given its number of rows in each stratum.

    Each unit goes where it adds least to the weighted sum of the folds' squared stratum counts.
    """
    totals = strata.sum(axis=0)
    order, weights = _most_urgent_first(strata, totals, rng), _weights(totals)
    least, n_larger = divmod(int(totals[-1]), n_folds)
    load = np.zeros((n_folds, len(totals)))
    sizes, folds = load[:, -1], []
    for block in cache_blocks(strata):
        units = strata[order[block]].astype(np.float64)
        for unit, weighted in zip(units, units * weights, strict=True):
            costs = load.dot(weighted)
            if unit[-1] > 1:  # A group goes where it fits, or else to the smallest fold.
                costs[sizes > max(least - unit[-1], sizes.min())] = np.inf
            fold = costs.argmin()
            folds.append(fold)
            load[fold] += unit
            # An infinite size closes a fold. Only `n_larger` folds may pass the least size.
            if sizes[fold] >= least:
                n_larger -= sizes[fold] > least
                sizes[sizes >= least + (n_larger > 0)] = np.inf
    return np.array(folds)[np.argsort(order)]


def _weights(totals: Array) -> Array:
    """Measure each stratum's counts as shares of its total, so that rare ones weigh most."""
    # Whole numbers keep the sums exact, so that ties fall the same way on every machine.
    weights = np.ceil(256 * (totals[-1] / np.maximum(totals, 1)) ** 2)
    weights[-1] = 1  # Sizes are capped, so they need only settle ties.
    return np.asarray(weights)


def _most_urgent_first(strata: Array, totals: Array, rng: np.random.Generator) -> Array:
    """Order units by falling size, then by their rarest stratum, then by falling label count."""
    present, sizes = strata.astype(bool, copy=False), strata[:, -1].astype(int)
    by_rarity = np.lexsort((rng.random(len(totals)), totals))
    rarest = present[:, by_rarity].argmax(axis=1)
    return np.lexsort((rng.random(len(strata)), -present.sum(axis=1), rarest, -sizes))
