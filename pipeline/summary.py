"""Results averaged over folds and seeds: what the terminal, the report and MLflow show."""

import json
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.results import METRIC_COLUMNS


@dataclass(frozen=True)
class Summary:
    """A method on a dataset at one rate: its test fits, or one grid point's validation fits."""

    stage: str
    dataset: str
    method: str
    learner: str
    missing: float
    params: dict[str, Any]
    """In the test stage, the choice that most seeds made."""
    mean: dict[str, float]
    spread: dict[str, float]
    """The sample standard deviation. Undefined values are absent, here and in `mean`."""
    fits: pd.DataFrame

    @property
    def errors(self) -> list[str]:
        return list(self.fits["error"].dropna())

    @property
    def votes(self) -> int:
        """How many of the fits used `params`."""
        return sum(json.loads(params) == self.params for params in self.fits["params"])

    @property
    def selected_at(self) -> float | None:
        """The rate at which the parameters were chosen, or None if there was nothing to choose."""
        return next(iter(self.fits["selected_at"].dropna()), None)

    def place(self, metric: str) -> tuple[bool, float]:
        """Return a key that sorts the best first, and those without the metric last."""
        mean = self.mean.get(metric, 0)
        return metric not in self.mean, -sign(metric) * mean


def higher_is_better(metric: str) -> bool:
    return metric not in METRICS or METRICS[metric].higher_is_better


def sign(metric: str) -> int:
    return 1 if higher_is_better(metric) else -1


def summarise(results: pd.DataFrame, stage: str) -> Iterator[Summary]:
    """Yield the stage's summaries in the order of the results."""
    keys = ["dataset", "missing", "method"] + (["params"] if stage == "validation" else [])
    groups = results[results["stage"] == stage].groupby(keys, sort=False)
    numbers = groups[[*METRIC_COLUMNS, "fit_seconds"]]
    means, spreads = numbers.mean().to_dict("records"), numbers.std().to_dict("records")
    for (_, fits), mean, spread in zip(groups, means, spreads, strict=True):
        first = fits.iloc[0]
        choices = list(fits["params"][fits["status"] == "ok"]) or list(fits["params"])
        yield Summary(
            stage,
            first["dataset"],
            first["method"],
            first["learner"],
            float(first["missing"]),
            json.loads(statistics.mode(choices)),
            _defined(mean),
            _defined(spread),
            fits,
        )


def _defined(values: dict[Any, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if not math.isnan(value)}
