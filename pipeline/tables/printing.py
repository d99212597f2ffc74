"""What the commands on tables print."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.labels import name_labels
from labelgap.pipeline import terminal
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.tables.leaks import find_leaks
from labelgap.pipeline.tables.reading import Reading

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelgap.pipeline.tables.filling import Filling
    from labelgap.pipeline.tables.training import Progress, Trained

_MAX_LEAKS = 10
_MAX_FINDINGS = 5
_FEW_CELLS = 50
# A gain over guessing that would not show in the table's figures.
_NO_GAIN = 0.001


def print_columns(reading: Reading) -> None:
    by_use = defaultdict(list)
    for name, use in reading.uses.items():
        by_use[use].append(name)
    rows = [
        [use, textwrap.fill(", ".join(names), 70, break_long_words=False, break_on_hyphens=False)]
        for use, names in by_use.items()
    ]
    title = f"{reading.sheet.source}: {reading.sheet.n_rows:,} rows"
    terminal.print_table(title, ["read as", "columns"], [rows])


def print_leaks(data: Dataset) -> bool:
    """Print the columns that look like leaks, and tell whether there are any."""
    if leaks := find_leaks(data):
        more = f" These are {_MAX_LEAKS} of {len(leaks):,}." if len(leaks) > _MAX_LEAKS else ""
        terminal.print_table(
            "Possible leaks: one column alone gives a label away. If it is filled in only after "
            f"the label is known, --ignore it.{more}",
            ["column", "label", "accuracy"],
            [[[leak.column, leak.label, _percent(leak.accuracy)] for leak in leaks[:_MAX_LEAKS]]],
            [2],
        )
    return bool(leaks)


def print_by_label(title: str, names: Sequence[str], columns: dict[str, Array]) -> None:
    """Print whole numbers as counts, and others as shares."""
    cells = [
        [_percent(value) if values.dtype.kind == "f" else f"{value:,}" for value in values]
        for values in columns.values()
    ]
    rows = list(zip(names, *cells, strict=True))
    terminal.print_table(title, ["label", *columns], [rows], range(1, len(columns) + 1))


def print_filling(reading: Reading, filling: "Filling") -> None:
    Y, names, _, only_positive, model_labelled = reading.labels
    n_known, n_filled = (~np.isnan(Y)).sum(axis=0), filling.n_yes + filling.n_no
    n_blank = len(Y) - n_known - model_labelled.sum(axis=0)
    if not n_blank.any():
        print("Filled 0 cells: no label is blank.")
        return
    print_by_label(
        f"Filled {n_filled.sum():,} of {n_blank.sum():,} blank label cells. These cells are "
        "model-labelled.",
        names,
        {
            "known": n_known,
            "filled yes": filling.n_yes,
            "filled no": filling.n_no,
            "left blank": n_blank - n_filled,
            "expected accuracy": filling.accuracy,
            "always guessing": filling.guessing_accuracy,
        },
    )
    print(
        "Accuracy comes from known cells that the model was not shown, beside that of always\n"
        "guessing the commoner value. It holds if cells were not left blank because of their value."
    )
    for labels, remark in (
        (filling.accuracy < filling.guessing_accuracy + _NO_GAIN, "No better than guessing"),
        (
            (n_known < _FEW_CELLS) & ~np.isnan(filling.accuracy),
            f"Only a rough figure, from fewer than {_FEW_CELLS} known cells",
        ),
        (
            np.isnan(filling.accuracy) & (n_filled > 0) & ~only_positive,
            "Too few known cells to check, so treat what was filled as a guess",
        ),
        (only_positive, "Accuracy cannot be checked where no cell says no"),
    ):
        if labels.any():
            print(f"{remark}: {name_labels(np.flatnonzero(labels), names)}.")


def print_training(trained: "Trained", names: list[str], only_positive: Array) -> None:
    """Print the accuracy that the learner expects on new rows, if it estimates that."""
    if not hasattr(trained.learners.groups[0][1], "prediction_accuracy_"):
        return

    def figures(name: str) -> Array:
        found = trained.learners.gather(lambda one, _: one.prediction_accuracy_.per_label[name])
        return np.where(only_positive, np.nan, found)

    print_by_label(
        "What to expect on new rows, from rows that the model was not shown:",
        names,
        {
            "accuracy": figures("accuracy"),
            "always guessing": figures("baseline_accuracy"),
            "F1": figures("f1"),
        },
    )


def print_audit(findings: "DataFrame") -> None:
    if findings.empty:
        print("No known label is in doubt, and none is blank.")
    for finding, cells in findings.groupby("finding", sort=False):
        shown = cells.iloc[:_MAX_FINDINGS, 1:].fillna("").astype(str)
        title = f"{str(finding).capitalize()}: the first {len(shown)} of {len(cells):,} listed"
        terminal.print_table(title, list(shown.columns), [shown.to_numpy().tolist()])


@contextmanager
def learning_progress() -> Iterator["Progress"]:
    with terminal.progress("Learning", 100) as advance:
        shown = 0

        def reach(share: float) -> None:
            nonlocal shown
            if steps := round(100 * share) - shown:
                shown += steps
                advance(steps)

        yield reach
        reach(1)


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"
