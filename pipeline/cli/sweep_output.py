"""What `labelgap sweep` prints: the plan's size, or the results."""

import json
import sys
from itertools import groupby

import pandas as pd

from labelgap.pipeline.plan import Plan
from labelgap.pipeline.summary import Summary, higher_is_better, summarise
from labelgap.pipeline.terminal import print_table
from labelgap.pipeline.wording import percent

_PROBLEMS_SHOWN = 5


def print_plan(plan: Plan) -> None:
    spec = plan.spec
    shapes = [
        [name, *(f"{size:,}" for size in (*data.X.shape, data.Y.shape[1]))]
        for name, data in plan.datasets.items()
    ]
    print_table(
        f"Sweep {spec.name}", ["dataset", "rows", "features", "labels"], [shapes], (1, 2, 3)
    )
    counts = {name: plan.count_fits(name) for name in plan.methods}
    rows = [
        [name, *(f"{size:,}" for size in (len(plan.grids[name]), *fits))]
        for name, fits in counts.items()
    ]
    print_table(
        f"Missing rates {spec.missing}, mask seeds {spec.mask_seeds}, "
        f"split seeds {spec.split_seeds}, {spec.folds} folds",
        ["method", "grid points", "validation fits", "test fits"],
        [rows],
        (1, 2, 3),
    )
    print(f"{sum(map(sum, counts.values())):,} fits in all")


def print_results(plan: Plan, results: pd.DataFrame) -> None:
    select_by = plan.spec.select_by
    others = [
        name
        for name in ("micro_f1", "hamming_loss", "recovery_auprc")
        if name != select_by and results[name].notna().any()
    ]
    for dataset, summaries in groupby(summarise(results, "test"), lambda each: each.dataset):
        rates = [
            sorted(rate, key=lambda each: each.place(select_by))
            for _, rate in groupby(summaries, lambda each: each.missing)
        ]
        print_table(
            f"{dataset}: test scores, mean ± standard deviation over seeds, best first",
            ["missing", "method", *(_header(name) for name in (select_by, *others)), "chosen"],
            [[_row(plan, each, [select_by, *others]) for each in rate] for rate in rates],
            range(3, 3 + len(others)),
        )
    for rate in {method.select_at for method in plan.methods.values()} - {None}:
        print(f"A choice made at {percent(rate or 0)} has seen cells that higher rates hide.")


def print_problems(results: pd.DataFrame) -> None:
    for column, verb in (("warning", "warned"), ("error", "failed")):
        if n_fits := results[column].count():
            print(f"{n_fits:,} of {len(results):,} fits {verb}:", file=sys.stderr)
            counts = results.value_counts(["method", "dataset", column]).head(_PROBLEMS_SHOWN)
            for method, dataset, message, count in counts.reset_index().itertuples(index=False):
                first_line = message.partition("\n")[0]
                print(f"  {count:,}× {method} on {dataset}: {first_line}", file=sys.stderr)


def _header(metric: str) -> str:
    return metric.replace("_", "\n", 1) + (" ↑" if higher_is_better(metric) else " ↓")


def _row(plan: Plan, summary: Summary, metrics: list[str]) -> list[str]:
    cells = [f"{summary.mean[name]:.3f}" if name in summary.mean else "–" for name in metrics]
    if metrics[0] in summary.spread:
        cells[0] += f"±{summary.spread[metrics[0]]:.3f}"
    axes = plan.axes(summary.method)
    notes = [f"{key}={json.dumps(value)}" for key, value in summary.params.items() if key in axes]
    if summary.errors:
        notes.append(f"({len(summary.errors)} of {len(summary.fits)} failed)")
    return [percent(summary.missing), summary.method, *cells, " ".join(notes)]
