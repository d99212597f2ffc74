"""Each dataset's test scores: a table for each rate, and each metric against the rate."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from labelgap.pipeline.report import plots
from labelgap.pipeline.report.blocks import (
    Best,
    Block,
    Caution,
    Number,
    Plot,
    Section,
    Table,
    metric_heading,
    number,
)
from labelgap.pipeline.report.sections.parameters import Axes, edges, validated_axes
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.results import METRIC_COLUMNS
from labelgap.pipeline.summary import Summary, sign
from labelgap.pipeline.wording import listed, percent

_SPREAD = "Mean ± standard deviation over seeds."
_BAND = "A method far behind the others has its values in a grey band."
_MOST_UNFOLDED = 3


def scores(study: Study) -> Section:
    axes, folded = validated_axes(study), len(study.datasets) > _MOST_UNFOLDED
    parts = [Section(name, list(_dataset(study, name, axes)), folded) for name in study.datasets]
    return Section("Scores", parts)


def recovery_and_time(study: Study) -> Section:
    blocks: list[Block] = []
    tests = {name: study.tests[study.tests["dataset"] == name] for name in study.datasets}
    panels = [(name, fits, "recovery_auprc") for name, fits in tests.items()]
    if panels := [panel for panel in panels if panel[1]["recovery_auprc"].notna().any()]:
        blocks.append(
            Plot(
                "recovery",
                "Recovery of hidden cells: AUPRC ↑",
                partial(plots.against_rate, panels, study.methods),
                "The area under the precision-recall curve of the hidden training cells, pooled.",
            )
        )
    blocks.append(
        Plot(
            "time",
            "Accuracy against fit time",
            partial(plots.against_time, tests, study.metric, study.methods),
            "Means over rates and seeds. The time is that of one final fit, without its tuning.",
        )
    )
    return Section("Recovery and time", blocks)


def _dataset(study: Study, name: str, axes: dict[str, Axes]) -> Iterator[Block]:
    fits, main = study.tests[study.tests["dataset"] == name], study.main_metrics
    others = [each for each in METRIC_COLUMNS if each not in main and fits[each].notna().any()]
    folded: list[Block] = []
    for rate in study.rates:
        summaries = [
            each
            for each in study.summaries
            if (each.dataset, each.missing) == (name, rate) and each.method in study.methods
        ]
        if summaries:
            summaries.sort(key=lambda each: each.place(study.metric))
            label = f"{name}, {percent(rate)} missing"
            yield _table(f"scores {label}", label, summaries, main)
            folded.append(_table(f"other scores {label}", label, summaries, others))

    def curves(kind: str, metrics: list[str]) -> Plot:
        panels = [(metric_heading(metric), fits, metric) for metric in metrics]
        draw = partial(plots.against_rate, panels, study.methods)
        title = f"{name}: {kind} against the missing rate"
        return Plot(f"{kind} {name}", title, draw, f"{_SPREAD} {_BAND}")

    yield curves("metrics", main)
    tuned = [each for each in study.summaries if each.dataset == name and each.method in axes]
    if rows := [_choice(each, axes[each.method]) for each in tuned if each.mean]:
        yield Table(
            f"chosen {name}",
            f"{name}: the parameters that most seeds chose",
            ["method", "missing", "chosen", "seeds", "warning"],
            sorted(rows, key=lambda row: study.methods.index(row[0])),
            "Where a choice is on the edge of its grid, a wider grid may do better.",
        )
    yield Section("The other metrics", [*folded, curves("other metrics", others)], folded=True)


def _table(name: str, title: str, rows: list[Summary], metrics: Sequence[str]) -> Table:
    headers = ["method", *map(metric_heading, metrics)]
    columns: list[Sequence[str]] = [[_method(each) for each in rows]]
    columns += [_column(rows, metric) for metric in metrics]
    note = f"{_SPREAD} The best is bold; ↑ higher is better, ↓ lower is better."
    return Table(name, title, headers, list(zip(*columns, strict=True)), note)


def _method(summary: Summary) -> str:
    if not summary.errors:
        return summary.method
    return Caution(f"{summary.method} ({len(summary.errors)} of {len(summary.fits)} failed)")


def _column(rows: list[Summary], metric: str) -> list[Number]:
    means = [each.mean[metric] for each in rows if metric in each.mean]
    best = number(max(means, key=lambda mean: mean * sign(metric), default=None))
    cells = []
    for each in rows:
        mean = number(each.mean.get(metric))
        spread = f" ± {number(each.spread[metric])}" if metric in each.spread else ""
        cells.append((Best if mean == best and len(means) > 1 else Number)(mean + spread))
    return cells


def _choice(summary: Summary, axes: Axes) -> list[str]:
    params = {key: value for key, value in summary.params.items() if key in axes}
    text = ", ".join(
        f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in params.items()
    )
    on_edge, votes = edges(params, axes), Number(f"{summary.votes} of {len(summary.fits)}")
    warning = Caution(f"on the edge of the grid: {listed(on_edge)}") if on_edge else ""
    return [summary.method, percent(summary.missing), text, votes, warning]
