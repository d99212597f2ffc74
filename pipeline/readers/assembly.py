"""Divide a table's columns into labels, features and groups."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, dense
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.readers.choosing import choose_columns
from labelgap.pipeline.readers.features import encode_features
from labelgap.pipeline.readers.limits import check_cells
from labelgap.pipeline.readers.table import Table, look_up
from labelgap.pipeline.readers.words import label_meaning, not_a_label


def assemble(
    table: Table, labels: int | Sequence[str] | None, ignore: Sequence[str], groups: str | None
) -> Dataset:
    names = table.names
    roles = choose_columns(table.source, names, labels, ignore, groups, table.find_labels)
    label_names = [names[index] for index in roles.labels]
    Y = _encode_labels(table, roles.labels)
    features = encode_features(table, roles.features)
    position = {name: index for index, name in enumerate(label_names)}
    pairs = {(position[a], position[b]) for a, b in roles.hierarchy if {a, b} <= position.keys()}
    return Dataset(
        X=features.X,
        Y=Y,
        feature_names=features.names,
        label_names=label_names,
        hierarchy=sorted(pairs) or None,
        n_train=len(table.parts[0].positions) if len(table.parts) > 1 else None,
        nominal=features.nominal,
        groups=None if roles.groups is None else _encode_groups(table, roles.groups),
    )


def _encode_labels(table: Table, columns: list[int]) -> Array:
    check_cells(table.source, table.cells.shape[0] * len(columns))
    cells = table.select(columns)
    Y = dense(cells)
    # Checking only what a sparse table stores saves most of the time on a thousand labels.
    stored = cells.data if sparse.issparse(cells) else Y
    sharing_values = defaultdict(list)
    for label, index in enumerate(columns):
        sharing_values[table.columns[index].values].append(label)
    for values, labels in sharing_values.items():
        meanings = list(map(label_meaning, values))
        if meanings != list(range(len(values))):
            Y[:, labels] = look_up(np.array(meanings), Y[:, labels])
            stored = Y
    if _is_no_label(stored).any():
        row, label = divmod(int(_is_no_label(Y).argmax()), len(columns))
        raise table.fault(row, columns[label], not_a_label(Y[row, label]))
    return Y


def _is_no_label(cells: Array) -> Array:
    return np.asarray((cells != 0) & (cells != 1) & ~np.isnan(cells))


def _encode_groups(table: Table, index: int) -> Array:
    cells = table.block([index]).ravel()
    if np.isnan(cells).any():
        raise table.fault(int(np.isnan(cells).argmax()), index, "leaves the row without a group.")
    return np.unique(cells, return_inverse=True)[1]
