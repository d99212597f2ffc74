"""A sweep's output folder, read for its report."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from labelgap.algorithms import significance
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.folder import DETAILS, PROVENANCE, RESULTS
from labelgap.pipeline.results import SCHEMA
from labelgap.pipeline.store import require_known_version
from labelgap.pipeline.summary import Summary, sign, summarise

TRIAL = ["missing", "split_seed", "mask_seed"]
_SHARE_OF_TRIALS = 0.9
_USUAL_METRICS = (
    "average_precision",
    "ranking_loss",
    "one_error",
    "coverage",
    "hamming_loss",
    "micro_f1",
    "macro_f1",
    "macro_auc",
)


@dataclass(frozen=True)
class Study:
    results: pd.DataFrame
    provenance: dict[str, Any]
    details: dict[str, Any]

    @property
    def spec(self) -> dict[str, Any]:
        return dict(self.provenance["spec"])

    @cached_property
    def metric(self) -> str:
        """`select_by`, unless it is undefined on every test part, as with a single label."""
        names = [self.spec["select_by"], *_USUAL_METRICS]
        return str(next((name for name in names if self.tests[name].notna().any()), names[0]))

    @cached_property
    def methods(self) -> list[str]:
        """The methods that compete. Twins have seen hidden cells, so they only stand beside."""
        return [name for name, method in self.details["methods"].items() if not method["twin_of"]]

    @cached_property
    def tests(self) -> pd.DataFrame:
        fits = self.fits("test")
        return fits[fits["method"].isin(self.methods)]

    @cached_property
    def summaries(self) -> list[Summary]:
        return list(summarise(self.results, "test"))

    @cached_property
    def datasets(self) -> list[str]:
        """Those with a test score."""
        return list(self.tests.dropna(subset=self.metric)["dataset"].unique())

    @cached_property
    def rates(self) -> list[float]:
        return sorted(self.tests["missing"].unique())

    @cached_property
    def main_metrics(self) -> list[str]:
        names = dict.fromkeys([self.metric, *_USUAL_METRICS])
        return [name for name in names if self.tests[name].notna().any()]

    def fits(self, stage: str) -> pd.DataFrame:
        return self.results[(self.results["stage"] == stage) & (self.results["status"] == "ok")]

    def merits(self, dataset: str, metric: str = "", rate: float | None = None) -> pd.DataFrame:
        """Return a row per trial and a column per method, best first. Losses are negated."""
        metric = metric or self.metric
        fits = self.tests[self.tests["dataset"] == dataset]
        fits = fits if rate is None else fits[fits["missing"] == rate]
        table = fits.set_index([*TRIAL, "method"])[metric].unstack("method")
        table = comparable(table.reindex(columns=self.methods), _SHARE_OF_TRIALS) * sign(metric)
        return table[table.mean().sort_values(ascending=False, kind="stable").index]

    def merits_by_dataset(self, metric: str = "", rate: float | None = None) -> pd.DataFrame:
        """Return a row per dataset and a column per method, in the order of their average ranks."""
        means = {name: self.merits(name, metric, rate).mean() for name in self.datasets}
        table = comparable(pd.DataFrame(means).T.reindex(columns=self.methods), 1)
        if table.empty:
            return table
        ranks = significance.average_ranks(table.to_numpy())
        order = sorted(zip(ranks, -table.mean(), range(len(ranks)), strict=True))
        return table.iloc[:, [column for *_, column in order]]


def comparable(table: pd.DataFrame, share: float) -> pd.DataFrame:
    """Keep the rows that all methods have, since a mean over easier rows would flatter one.

    Methods with the most gaps are left out until that share of the rows remains, or only two do.
    """
    table = table.dropna(how="all").dropna(how="all", axis="columns")
    while len(table.dropna()) < (share * len(table) if table.shape[1] > 2 else min(len(table), 1)):
        table = table.drop(columns=table.count().idxmin()).dropna(how="all")
    return table.dropna()


def read_study(folder: Path) -> Study:
    contents: dict[str, Any] = {}
    for name in (PROVENANCE, DETAILS, RESULTS):
        path = folder / name
        if not path.is_file():
            raise InputError(f"There is no {name} in {folder}. Give the output folder of a sweep.")
        try:
            is_table = name == RESULTS
            contents[name] = pd.read_parquet(path) if is_table else json.loads(path.read_bytes())
        except (ValueError, pa.ArrowException) as error:
            raise InputError(f"{path} is damaged ({error}). Run the sweep again.") from error
    require_known_version(contents[PROVENANCE]["format_version"], folder)
    # An older folder lacks the metrics that have been added since.
    results = contents[RESULTS].reindex(columns=SCHEMA.names)
    return Study(results, contents[PROVENANCE], contents[DETAILS])
