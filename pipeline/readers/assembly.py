"""Divide a table's columns into labels, features and groups."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.readers.choosing import choose_columns
from labelgap.pipeline.readers.features import encode_features
from labelgap.pipeline.readers.table import Table, look_up
from labelgap.pipeline.readers.words import meaning, not_a_label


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
    Y = table.block(columns)
    sharing_values = defaultdict(list)
    for label, index in enumerate(columns):
        sharing_values[table.columns[index].values].append(label)
    for values, labels in sharing_values.items():
        # A word with no meaning becomes infinity, which is refused below if a cell uses it.
        meanings = [np.inf if (found := meaning(value)) is None else found for value in values]
        if meanings != list(range(len(values))):
            Y[:, labels] = look_up(np.array(meanings), Y[:, labels])
    wrong = (Y != 0) & (Y != 1) & ~np.isnan(Y)
    if wrong.any():
        row, label = divmod(int(wrong.argmax()), len(columns))
        raise table.fault(row, columns[label], not_a_label(Y[row, label]))
    return Y


def _encode_groups(table: Table, index: int) -> Array:
    cells = table.block([index]).ravel()
    if np.isnan(cells).any():
        raise table.fault(int(np.isnan(cells).argmax()), index, "leaves the row without a group.")
    return np.unique(cells, return_inverse=True)[1]
