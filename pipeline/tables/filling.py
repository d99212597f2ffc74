"""Fill a table's blank labels, and say how far the result can be trusted."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.label_statistics import positive_shares
from labelgap.algorithms.learners import AutoLabeler
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.loading import Source, read_table
from labelgap.pipeline.readers.sheets.frames import edited_cells
from labelgap.pipeline.readers.sheets.sheet import Edits
from labelgap.pipeline.tables.earlier import DIGITS
from labelgap.pipeline.tables.judging import judge_cells
from labelgap.pipeline.tables.reading import Reading
from labelgap.pipeline.tables.training import Progress

if TYPE_CHECKING:
    from pandas import DataFrame

MIN_CHECKED_CELLS = 10


class Filling(NamedTuple):
    """The edits, and for each label what was filled and the accuracy to expect there."""

    edits: Edits
    n_yes: Array
    n_no: Array
    accuracy: Array
    """NaN where it cannot be checked, like the next."""
    guessing_accuracy: Array


def fill_table(
    table: Source,
    labels: int | Iterable[str],
    *,
    ignore: Iterable[str] = (),
    unmarked: str | None = None,
    learner: Any = None,
    min_confidence: float = 0.5,
) -> "DataFrame":
    """Return a copy of a data frame or a table's cells, with its blank labels filled in.

    The arguments are those of `load_dataset` and of `labelgap fill`. `learner` is an unfitted
    learner, by default `AutoLabeler()`. `attrs["expected_accuracy"]` has a figure for each label.
    """
    reading = read_table(table, labels, ignore, unmarked)
    learner = AutoLabeler() if learner is None else learner
    filling = fill_labels(reading, learner, min_confidence, lambda share: None)
    frame = edited_cells(reading.sheet, filling.edits)
    accuracies = zip(reading.labels.names, filling.accuracy.tolist(), strict=True)
    frame.attrs["expected_accuracy"] = dict(accuracies)
    return frame


def fill_labels(
    reading: Reading, learner: Any, min_confidence: float, progress: Progress
) -> Filling:
    if not 0 <= min_confidence <= 1:
        raise InputError(f"The least confidence must be from 0 to 1, not {min_confidence}.")
    Y, names, spelling, only_positive, model_labelled = reading.labels
    unknown = np.isnan(Y) & ~model_labelled
    chances = np.full(Y.shape, np.nan)
    if unknown.any():
        judged = judge_cells(reading.data, learner, only_positive, progress)
        chances = np.where(np.isnan(Y), judged.chances, judged.checks).round(DIGITS)
    confident = np.maximum(chances, 1 - chances).round(DIGITS) >= min_confidence
    if spelling.tag_column:
        # A list with a doubtful tag left out would pass for a complete one.
        untagged = np.asarray(reading.sheet.known(reading.label_columns[0]).is_null())[:, None]
        confident &= ~untagged | confident.all(axis=1, keepdims=True)
    filled, yes = unknown & confident, chances > 0.5
    added = {
        f"{name}_{chance_word(learner)}": np.where(unknown[:, label], chances[:, label], np.nan)
        for label, name in enumerate(names)
    }
    if spelling.tag_column:
        tags = spelling.join_tags(filled & yes, names)
        rows = np.flatnonzero(untagged.ravel() & filled.any(axis=1) & (tags != ""))
        changed = {reading.label_columns[0]: dict(zip(rows.tolist(), tags[rows], strict=True))}
        if only_positive.any():  # A cell that has tags is never changed.
            has_more = ~untagged.ravel() & (filled & yes).any(axis=1)
            added[f"{spelling.tag_column}_predicted"] = np.where(has_more, tags, "")
    else:
        changed = {
            index: {
                row: words[int(yes[row, label])]
                for row in np.flatnonzero(filled[:, label]).tolist()
            }
            for label, (index, words) in enumerate(
                zip(reading.label_columns, spelling.words, strict=True)
            )
        }
    checked = ~np.isnan(Y) & confident
    checked &= checked.sum(axis=0) >= MIN_CHECKED_CELLS
    return Filling(
        reading.sheet.edits(changed, added),
        (filled & yes).sum(axis=0),
        (filled & ~yes).sum(axis=0),
        expected_accuracy(Y, chances, yes, filled, checked),
        expected_accuracy(Y, chances, positive_shares(Y) > 0.5, filled, checked),
    )


def expected_accuracy(
    Y: Array, chances: Array, says_yes: Array, filled: Array, checked: Array
) -> Array:
    """Return the accuracy on the checked cells, moved by how much surer the filled ones are.

    Blank cells can be harder than known ones, as in rows that have no known label to go by.
    """
    sureness = np.where(says_yes, chances, 1 - chances)
    with np.errstate(invalid="ignore"):
        error = np.where(checked, (says_yes == Y) - sureness, 0).sum(axis=0) / checked.sum(axis=0)
        claimed = np.where(filled, sureness, 0).sum(axis=0) / filled.sum(axis=0)
    return np.asarray(np.clip(claimed + error, 0, 1))


def chance_word(learner: Any) -> str:
    return "probability" if hasattr(learner, "predict_proba") else "score"
