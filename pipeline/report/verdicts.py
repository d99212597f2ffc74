"""Which method leads, by how much, and whether that is beyond noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from labelgap.algorithms import significance
from labelgap.algorithms.arrays import Array
from labelgap.pipeline.report.blocks import p_value
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.wording import listed

FEWEST_SPLITS = 3
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Verdict:
    """The first method of a table of merits, set against each of the others."""

    leader: str
    merit: float
    leads: dict[str, float]
    p_values: dict[str, float] | None
    """None if there is too little data for a test. All must pass, so none needs a correction."""

    @property
    def runner_up(self) -> str | None:
        return next(iter(self.leads), None)

    @property
    def within_noise(self) -> list[str]:
        p_values = self.p_values or dict.fromkeys(self.leads, 1.0)
        return [
            name
            for name, p in p_values.items()
            if not (p < significance.LEVEL and self.leads[name] > 0)
        ]

    @property
    def is_beyond_noise(self) -> bool:
        return bool(self.leads) and not self.within_noise

    def describe_noise(self) -> str:
        if not self.p_values:
            return "untested: too little data"
        if self.is_beyond_noise:
            return f"beyond noise (p ≤ {p_value(max(self.p_values.values()))})"
        close = self.within_noise
        names = close[:_NAMES_SHOWN]
        if len(close) > len(names):
            names.append(f"{len(close) - len(names)} more")
        return f"within noise of {listed(names)}"


def on_dataset(study: Study, merits: pd.DataFrame) -> Verdict:
    """Rates and mask seeds share their split's test rows, so each split counts once."""
    by_split = merits.groupby(level="split_seed").mean()
    can_test = study.spec["split"] == "random" and len(by_split) >= FEWEST_SPLITS
    test = partial(significance.over_splits, test_size=study.spec["test_size"])
    return _verdict(merits, by_split, test if can_test else None)


def over_datasets(merits: pd.DataFrame) -> Verdict:
    can_test = len(merits) >= significance.FEWEST_DATASETS
    return _verdict(merits, merits, significance.over_datasets if can_test else None)


def _verdict(
    merits: pd.DataFrame, samples: pd.DataFrame, test: Callable[[Array], float] | None
) -> Verdict:
    leader, *others = merits.columns
    means, p_values = merits.mean(), None
    if test and others:
        p_values = {name: test((samples[leader] - samples[name]).to_numpy()) for name in others}
    leads = {name: float(means[leader] - means[name]) for name in others}
    return Verdict(leader, float(means[leader]), leads, p_values)
