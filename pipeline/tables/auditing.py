"""The known labels that are most likely to be wrong, and the blank ones most worth labelling."""

import numpy as np
import pandas as pd

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.reports import rank_cells
from labelgap.pipeline.tables.earlier import DIGITS
from labelgap.pipeline.tables.kinds import IDENTIFIER
from labelgap.pipeline.tables.reading import Reading

LIKELY_WRONG, LABEL_NEXT = "likely wrong", "label next"
_FORMULA = r"^([=@]|[-+](?![\d.,]*$))"


def audit_cells(reading: Reading, chances: Array, top: int) -> pd.DataFrame:
    """Return up to `top` cells of each kind, the most pressing first."""
    sheet, (Y, names, spelling, only_positive, _) = reading.sheet, reading.labels
    against = np.abs(Y - chances)
    unsure = np.minimum(chances, 1 - chances)
    lists = {
        # Where no cell says no, a mark with a low chance is only an unusual row.
        LIKELY_WRONG: rank_cells(against, (against > 0.5) & ~only_positive),
        LABEL_NEXT: rank_cells(unsure, np.isnan(Y) & ~np.isnan(chances)),
    }
    rows, labels, doubts = (
        np.concatenate([part[:top] for part in parts])
        for parts in zip(*lists.values(), strict=True)
    )
    words = np.array(spelling.words or [("no", "yes")] * len(names), dtype=object)
    given = Y[rows, labels]
    columns = {
        "finding": np.repeat(list(lists), [len(cells.rows[:top]) for cells in lists.values()]),
        sheet.parts[0].unit: sheet.parts[0].positions[rows],
        "label": np.array(names, dtype=object)[labels],
        "given": np.where(np.isnan(given), None, words[labels, (given == 1).astype(int)]),
        "suggested": words[labels, (chances[rows, labels] > 0.5).astype(int)],
        "doubt": doubts.round(DIGITS),
    }
    frame = pd.DataFrame(columns)
    identifiers = [name for name, use in reading.uses.items() if use == IDENTIFIER]
    for name in identifiers[:1]:
        keys = sheet.words(sheet.names.index(name)).take(rows).to_pylist()
        frame.insert(2, f"{name}_" if name in columns else name, keys)
    return frame


def as_plain_text(findings: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula from CSV."""
    guarded = findings.replace(_FORMULA, r"'\1", regex=True)
    return guarded.set_axis(guarded.columns.str.replace(_FORMULA, r"'\1", regex=True), axis=1)
