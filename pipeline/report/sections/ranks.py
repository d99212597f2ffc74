"""Comparisons across datasets. Each dataset counts once, with its mean over the seeds."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from labelgap.algorithms import significance
from labelgap.algorithms.arrays import Array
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
    metric_name,
    number,
    p_value,
)
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.summary import sign
from labelgap.pipeline.wording import counted, percent


def ranks(study: Study) -> Section:
    title, merits = "Ranks across datasets", study.merits_by_dataset()
    if merits.shape[1] < 2:
        return Section(title, [])
    if len(merits) < 2:
        reason = (
            "One dataset is too little data for the Friedman test or a critical-difference "
            "diagram: its seeds and folds are not independent datasets."
        )
        return Section(title, [reason])
    label = "all rates" if len(study.rates) > 1 else f"{percent(study.rates[0])} missing"
    blocks = [*_comparison(study, merits, label), _by_metric(study)]
    if len(merits) < significance.FEWEST_DATASETS:
        caution = (
            f"{len(merits)} datasets are too few for these tests to be reliable: Friedman's p is a "
            f"rough approximation, and Wilcoxon's test cannot pass 5% below "
            f"{significance.FEWEST_DATASETS} datasets."
        )
        blocks.insert(0, Caution(caution))
    for rate in study.rates if len(study.rates) > 1 else []:
        at_rate, label = study.merits_by_dataset(rate=rate), f"{percent(rate)} missing"
        if min(at_rate.shape) > 1:
            blocks.append(Section(f"At {label}", list(_comparison(study, at_rate, label)), True))
    return Section(title, blocks)


def _comparison(study: Study, merits: pd.DataFrame, label: str) -> Iterator[Block]:
    scores, methods = merits.to_numpy(), list(merits.columns)
    average = significance.average_ranks(scores)
    subject = f"{metric_name(study.metric)}, {label}"
    if test := significance.friedman(scores):
        yield (
            f"Friedman test on {subject}, over {counted(len(scores), 'dataset')} and "
            f"{len(methods)} methods: χ² = {test.chi_square:.2f}, p = {p_value(test.p)}."
        )
    else:
        yield "The Friedman test needs three methods that differ. See the pairwise test."
    gap = significance.critical_difference(*scores.shape)
    diagram = Plot(
        f"critical difference {label}",
        f"Critical-difference diagram: {subject}",
        partial(plots.critical_difference, dict(zip(methods, average, strict=True)), gap),
        f"A bar joins methods whose average ranks differ by less than {gap:.2f}, the critical "
        "difference of Nemenyi's test at 5%.",
    )
    if len(methods) > 2:
        yield diagram
    direction, rows = sign(study.metric), []
    tops = [number(merit * direction) for merit in scores.max(axis=1)]
    for method, rank, column in zip(methods, average, scores.T, strict=True):
        cells = [number(merit * direction) for merit in column]
        marked = [Best(c) if c == top else c for c, top in zip(cells, tops, strict=True)]
        rows.append([method, number(rank, ".2f"), *marked])
    yield Table(
        f"ranks {label}",
        f"Average ranks and means of {metric_heading(study.metric)}, {label}",
        ["method", "average rank", *merits.index],
        rows,
    )
    yield Section("Pairwise tests", [_pairs(merits, label)], folded=len(methods) > 4)


def _pairs(merits: pd.DataFrame, label: str) -> Table:
    pairs = list(combinations(merits.columns, 2))
    leads = [(merits[first] - merits[second]).to_numpy() for first, second in pairs]
    plain = np.array([significance.over_datasets(each) for each in leads])
    rows = [
        [*pair, _record(each), number(each.mean(), "+.3f"), p_value(p), p_value(corrected)]
        for pair, each, p, corrected in zip(
            pairs, leads, plain, significance.holm(plain), strict=True
        )
    ]
    note = "Wilcoxon signed-rank tests over the datasets, with Holm's correction over all pairs."
    if len(pairs) * 2.0 ** (1 - len(merits)) >= significance.LEVEL:
        note += " There are too few datasets for any of this many pairs to pass 5%."
    headers = ["method", "against", "win / tie / loss", "mean lead", "p", "corrected p"]
    return Table(f"pairs {label}", f"Pairwise tests, {label}", headers, rows, note)


def _record(leads: Array) -> Number:
    return Number(" / ".join(map(str, significance.wins_ties_losses(leads))))


def _by_metric(study: Study) -> Table:
    methods = list(study.merits_by_dataset().columns)
    columns: list[list[str]] = [[*methods, "Friedman χ²", "p"]]
    for metric in study.main_metrics:
        merits = study.merits_by_dataset(metric)
        average = dict(zip(merits, significance.average_ranks(merits.to_numpy()), strict=True))
        best, test = min(average.values()), significance.friedman(merits.to_numpy())
        cells = [number(average.get(name), ".2f") for name in methods]
        cells = [Best(cell) if cell == number(best, ".2f") else cell for cell in cells]
        outcome = [number(test.chi_square, ".2f"), p_value(test.p)] if test else [number(None)] * 2
        columns.append([*cells, *outcome])
    return Table(
        "ranks by metric",
        "Average ranks on each metric",
        ["method", *map(metric_name, study.main_metrics)],
        list(zip(*columns, strict=True)),
        f"1 is best. Parameters were chosen by {metric_name(study.metric)} throughout.",
    )
