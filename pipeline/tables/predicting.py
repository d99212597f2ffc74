"""Apply a saved model to new rows."""

from typing import TYPE_CHECKING

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix, dense
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.loading import Source, read_cells
from labelgap.pipeline.model_file import Model
from labelgap.pipeline.readers.features import encode_features
from labelgap.pipeline.readers.sheets.frames import edited_cells, read_frame
from labelgap.pipeline.readers.sheets.sheet import Edits, Sheet
from labelgap.pipeline.readers.table import Table
from labelgap.pipeline.tables.codings import Coding, Numbers, encode_columns, find_columns
from labelgap.pipeline.tables.earlier import DIGITS
from labelgap.pipeline.tables.filling import chance_word
from labelgap.pipeline.tables.labels import Spelling

if TYPE_CHECKING:
    from pandas import DataFrame


def predict_table(model: Model, table: Source) -> "DataFrame":
    """Return a copy of a data frame or a table's cells, with the model's labels added."""
    sheet, X = read_features(model, table)
    return edited_cells(sheet, predict_labels(model, sheet, X))


def read_features(model: Model, source: Source) -> tuple[Sheet, Matrix]:
    """Find the model's columns by name. A file that is no spreadsheet gives numbered rows."""
    codings: list[Coding] = (
        model.schema.codings
        if model.schema
        else [Numbers(column=name) for name in model.feature_names]
    )
    cells = read_cells(source, [coding.column for coding in codings])
    if isinstance(cells, Sheet):
        return cells, encode_columns(cells, codings)
    import pandas as pd

    rows = pd.DataFrame({"row": np.arange(cells.cells.shape[0]) + 1})
    return read_frame(rows), _named_features(cells, model.feature_names)


def predict_labels(model: Model, sheet: Sheet, X: Matrix) -> Edits:
    """A label goes in a column of its name, unless that has values. Those are never used."""
    X, names = model.preprocessor.transform(X), model.label_names
    decisions = dense(model.learner.predict(X)).astype(int)
    spelling = model.schema.spelling if model.schema else Spelling(words=[("0", "1")] * len(names))
    if spelling.tag_column:
        columns = {spelling.tag_column: spelling.join_tags(decisions == 1, names)}
    else:
        words = np.array(spelling.words, dtype=object)
        columns = {name: words[label, decisions[:, label]] for label, name in enumerate(names)}
    changed, added = {}, {}
    for (name, cells), index in zip(columns.items(), find_columns(sheet, columns), strict=True):
        if index is None:
            added[name] = cells
        elif sheet.known(index).null_count == sheet.n_rows:
            changed[index] = {row: word for row, word in enumerate(cells) if word}
        else:
            added[f"{name}_predicted"] = cells
    chances = _chances(model, X).round(DIGITS)
    suffix = chance_word(model.learner)
    added |= {f"{name}_{suffix}": chances[:, label] for label, name in enumerate(names)}
    return sheet.edits(changed, added)


def _chances(model: Model, X: Matrix) -> Array:
    if hasattr(model.learner, "predict_proba"):
        return np.asarray(model.learner.predict_proba(X), dtype=float)
    return np.asarray(model.learner.decision_function(X), dtype=float)


def _named_features(table: Table, names: list[str]) -> Matrix:
    features = encode_features(table, list(range(len(table.columns))))
    position = {name: index for index, name in enumerate(features.names)}
    if missing := [repr(name) for name in names if name not in position]:
        raise InputError(
            f"{table.source} lacks features that the model learned from: {', '.join(missing[:20])}."
        )
    return features.X[:, [position[name] for name in names]]
