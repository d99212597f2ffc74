"""What the grids show: sensitivity to each parameter, and choosing at one rate for all."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from labelgap.pipeline.report import plots
from labelgap.pipeline.report.blocks import Plot, Section, Table, metric_name, number
from labelgap.pipeline.report.study import TRIAL, Study
from labelgap.pipeline.summary import sign
from labelgap.pipeline.wording import percent

Axes: TypeAlias = dict[str, list[Any]]
"""The values that were tried, for each parameter that has several."""

_MOST_UNFOLDED = 3


def validated_axes(study: Study) -> dict[str, Axes]:
    found = {}
    fits = study.results[study.results["stage"] == "validation"]
    for method, points in fits.groupby("method", sort=False)["params"]:
        values: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for point in points.unique():
            for key, value in json.loads(point).items():
                values[key][json.dumps(value)] = value
        found[str(method)] = {k: list(v.values()) for k, v in values.items() if len(v) > 1}
    return found


def edges(params: Mapping[str, Any], axes: Axes) -> list[str]:
    """Return the parameters whose best value may lie outside the grid. None lies below 0."""
    found = []
    for key, value in params.items():
        numbers = [each for each in axes[key] if type(each) in (int, float)]
        if len(numbers) > 1 and value != 0 and value in (min(numbers), max(numbers)):
            found.append(key)
    return found


def parameters(study: Study) -> Section:
    figures = list(_sensitivity(study))
    folded = Section("The other methods", figures[_MOST_UNFOLDED:], folded=True)
    return Section("Parameters", [*figures[:_MOST_UNFOLDED], folded, *_twins(study)])


def _sensitivity(study: Study) -> Iterator[Plot]:
    for method, axes in validated_axes(study).items():
        fits = study.fits("validation")
        curves: dict[str, dict[str, dict[str, float]]] = {key: {} for key in axes}
        for dataset, own in fits[fits["method"] == method].groupby("dataset", sort=False):
            for key, losses in _losses(own, study.metric, axes).items():
                curves[key][str(dataset)] = losses
        if any(curves.values()):
            yield Plot(
                f"sensitivity {method}",
                f"{method}: sensitivity to each parameter",
                partial(plots.sensitivity, curves, axes, list(study.details["datasets"])),
                f"Validation {metric_name(study.metric)} lost against the best point, at the "
                "best point tried with each value. Means over the rates, seeds and folds that all "
                "points have: under halving, the first fold.",
            )


def _losses(fits: pd.DataFrame, metric: str, axes: Axes) -> dict[str, dict[str, float]]:
    """Return, for each parameter and each value as JSON, how far it falls short of the best."""
    table = fits.set_index([*TRIAL, "fold", "params"])[metric].unstack("params")
    # Under halving only the first fold has every point.
    merits = table.dropna(how="all", axis="columns").dropna().mean().dropna() * sign(metric)
    if merits.empty:
        return {}
    points, shortfall = [json.loads(point) for point in merits.index], merits - merits.max()
    values = {key: pd.Index([json.dumps(point[key]) for point in points]) for key in axes}
    return {key: dict(shortfall.groupby(values[key]).max()) for key in axes}


def _twins(study: Study) -> Iterator[Table]:
    means = {(s.dataset, s.missing, s.method): s.mean.get(study.metric) for s in study.summaries}
    rate, rows = study.spec.get("also_select_at"), []
    for (dataset, missing, method), once in means.items():
        original = study.details["methods"][method]["twin_of"]
        each = means.get((dataset, missing, original))
        if once is not None and each is not None and missing != rate:
            scores = [number(each), number(once), number(once - each, "+.3f")]
            rows.append([dataset, percent(missing), original, *scores])
    if rate is not None and rows:
        yield Table(
            "select at",
            f"Choosing at each rate, or once at {percent(rate)}: {metric_name(study.metric)}",
            ["dataset", "missing", "method", "at each rate", f"at {percent(rate)}", "difference"],
            rows,
            f"A choice made at {percent(rate)} has seen cells that higher rates hide, so these "
            "results take no part in the rest of the report.",
        )
