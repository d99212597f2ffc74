"""Markdown tables of AutoLabeler's results: a row per dataset, averaged over the seeds at hand."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from benchmarks.auto_labeler_peers import PEERS
from benchmarks.auto_labeler_trials import CONFIRMATION, DEVELOPMENT, GENERATED, Scores, Trial

Results = dict[Trial, dict[str, Scores]]
Reading = Callable[[Results, Trial], float]


class _Column(NamedTuple):
    title: str
    read: Reading
    style: str = ".3f"


def _of(measure: str, key: str, **change: float) -> Reading:
    return lambda results, trial: results[trial._replace(**change)][measure][key]


def _ours(key: str, **change: float) -> Reading:
    return _of("effort=2", key, **change)


def _best_peer(key: str, **change: float) -> Reading:
    """The peer with the best mean over the dataset's seeds, of those that ran on this seed."""

    def read(results: Results, trial: Trial) -> float:
        trial = trial._replace(**change)
        seeds = [results[other] for other in results if other._replace(seed=trial.seed) == trial]
        peers = [peer for peer in PEERS if peer in results[trial]]
        means = {peer: np.mean([s[peer][key] for s in seeds if peer in s]) for peer in peers}
        return results[trial][max(means, key=means.__getitem__, default="")][key]

    return read


def _minus(left: Reading, right: Reading) -> Reading:
    return lambda *place: left(*place) - right(*place)


def _over(left: Reading, right: Reading) -> Reading:
    return lambda *place: left(*place) / max(right(*place), 1e-9)


def _where(measured: Reading, read: Reading) -> Reading:
    """Keep to the trials that another reading has, so that two means cover the same ones."""
    return lambda *place: (measured(*place), read(*place))[1]


def _lead(**change: float) -> Reading:
    return _minus(_ours("ap", **change), _best_peer("ap", **change))


def _error_cut(**change: float) -> Reading:
    ours, best = _ours("fill", **change), _best_peer("fill", **change)
    return _over(_minus(ours, best), lambda *place: 1 - best(*place))


def _loop_and_trees(results: Results, trial: Trial) -> float:
    measured = results[trial]
    trees = measured.get("trees leaf=1") or measured["trees leaf=3"]
    return measured["L2"]["seconds"] + trees["seconds"]


_TABLES: dict[str, list[_Column]] = {
    "Accuracy": [
        _Column("Average precision", _ours("ap")),
        _Column("Lead on best peer", _lead(), "+.3f"),
        _Column("Micro-F1", _ours("micro_f1")),
        _Column("Loop's", _of("L2", "micro_f1")),
        _Column("Macro-F1", _ours("macro_f1")),
        _Column("Loop's", _of("L2", "macro_f1")),
        _Column("Filling", _ours("fill")),
        _Column("Best peer's", _best_peer("fill")),
        _Column("Error cut", _error_cut(), ".0%"),
    ],
    "Other rates": [
        *(_Column(f"Lead, {rate:.0%}", _lead(hidden=rate), "+.3f") for rate in (0.0, 0.2, 0.6)),
        *(_Column(f"Error cut, {rate:.0%}", _error_cut(hidden=rate), ".0%") for rate in (0.2, 0.6)),
    ],
    "Calibration": [
        _Column(title, _ours(f"{cells}_{key}"))
        for cells, name in (("test", "New rows"), ("fill", "Filled cells"))
        for title, key in ((name, "ece"), ("Above 0.1", "likely_ece"), ("Luck", "likely_luck"))
    ],
    "Own estimate minus the truth": [
        _Column(title, _minus(_ours(f"estimated_{key}"), _ours(key)), "+.3f")
        for key, title in {
            "ap": "Average precision",
            "micro_f1": "Micro-F1",
            "accuracy": "Filling accuracy",
            "fill": "Filling area",
        }.items()
    ],
    "Flipped labels": [
        _Column("Found", _ours("found", flipped=0.05)),
        _Column("cleanlab", _of("cleanlab", "found", flipped=0.05)),
        _Column("Lead, none", _where(_ours("ap", flipped=0.05), _lead()), "+.3f"),
        *(_Column(f"Lead, {rate:.0%}", _lead(flipped=rate), "+.3f") for rate in (0.05, 0.2)),
    ],
    "Positives only, and labelling": [
        _Column("Share given", _of("positives", "given")),
        _Column("Estimated", _of("positives", "estimated")),
        _Column("As no, tuned cut", _of("positives", "as_no")),
        _Column("As no, cut at 0.5", _of("positives", "as_no_at_half")),
        _Column("Its estimate of 0.5", _of("positives", "share"), ".2f"),
        _Column(
            "Wrong cells left",
            _over(_of("labelling", "suggested"), _of("labelling", "random")),
            ".2f",
        ),
    ],
    "Effort": [
        _Column("Seconds", _ours("seconds"), ".1f"),
        _Column("Faster than loop and trees", _over(_loop_and_trees, _ours("seconds")), ".1f"),
        _Column(
            "1: faster than loop", _over(_of("L2", "seconds"), _of("effort=1", "seconds")), ".1f"
        ),
        _Column("1: lead on loop", _minus(_of("effort=1", "ap"), _of("L2", "ap")), "+.3f"),
        _Column("3: slower than 2", _over(_of("effort=3", "seconds"), _ours("seconds")), ".1f"),
        _Column("3: lead on 2", _minus(_of("effort=3", "ap"), _ours("ap")), "+.3f"),
    ],
}


def tables(results: Results) -> str:
    parts = {name: (DEVELOPMENT + CONFIRMATION, columns) for name, columns in _TABLES.items()}
    parts["Generated tables"] = (GENERATED, _TABLES["Accuracy"])
    return "\n\n".join(f"### {name}\n\n{_table(results, *part)}" for name, part in parts.items())


def _table(results: Results, sets: tuple[str, ...], columns: list[_Column]) -> str:
    rows = {}
    for name in sets:
        trials = [trial for trial in results if trial == Trial(name, seed=trial.seed)]
        rows[name] = [_seed_mean(results, trials, column.read) for column in columns]
    rows["**Mean**"] = [_mean(list(values)) for values in zip(*rows.values(), strict=True)]
    lines = [["Data", *(column.title for column in columns)], ["---", *["--:"] * len(columns)]]
    for name, values in rows.items():
        pairs = zip(values, columns, strict=True)
        cells = ["" if value is None else format(value, column.style) for value, column in pairs]
        lines += [[name, *cells]] * any(cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _seed_mean(results: Results, trials: list[Trial], read: Reading) -> float | None:
    values: list[float | None] = []
    for trial in trials:
        with suppress(KeyError):  # Not measured.
            values.append(read(results, trial))
    return _mean(values)


def _mean(values: list[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return float(np.mean(measured)) if measured else None
