"""Divide a table's columns into labels, features and groups."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from difflib import get_close_matches

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.features import encode_features
from labelgap.pipeline.readers.table import DeclaredLabels, Table, first_or_last, look_up
from labelgap.pipeline.readers.words import meaning


def assemble(
    table: Table,
    labels: int | Sequence[str] | None,
    ignore: Sequence[str],
    groups: str | None,
    positive_above_zero: Collection[str] = (),
) -> Dataset:
    """Build the dataset. Labels in `positive_above_zero` are counts or codes, where 0 is absent."""
    names = table.names
    grouping = [] if groups is None else [groups]
    _check_names(table, ignore, "ignore")
    _check_names(table, grouping, "groups")
    removed = {*ignore, *grouping}
    declared = _choose_labels(table, labels, removed)
    chosen = set(declared.names) - removed
    if not chosen:
        raise InputError(f"{table.source}: no label is left.")
    label_columns = [index for index, name in enumerate(names) if name in chosen]
    label_names = [names[index] for index in label_columns]
    Y = _encode_labels(table, label_columns, positive_above_zero)
    taken = removed | chosen
    features = encode_features(table, [i for i, name in enumerate(names) if name not in taken])
    position = {name: index for index, name in enumerate(label_names)}
    pairs = {(position[a], position[b]) for a, b in declared.hierarchy if {a, b} <= chosen}
    return Dataset(
        X=features.X,
        Y=Y,
        feature_names=features.names,
        label_names=label_names,
        hierarchy=sorted(pairs) or None,
        n_train=len(table.parts[0].positions) if len(table.parts) > 1 else None,
        nominal=features.nominal,
        groups=None if groups is None else _encode_groups(table, names.index(groups)),
    )


def _choose_labels(
    table: Table, labels: int | Sequence[str] | None, removed: set[str]
) -> DeclaredLabels:
    if labels is None:
        if table.find_labels is None:
            raise InputError(
                f"{table.source} does not say which columns are labels. Give `labels`: their "
                "names, n for the first n columns, or -n for the last n."
            )
        return table.find_labels()
    if isinstance(labels, int):
        kept = [name for name in table.names if name not in removed]
        return DeclaredLabels(first_or_last(kept, labels, f"{table.source}: labels={labels}"))
    _check_names(table, labels, "labels")
    if both := sorted(removed.intersection(labels)):
        raise InputError(
            f"{table.source}: {both[0]!r} is in `labels` and also in `ignore` or `groups`."
        )
    return DeclaredLabels(list(labels))


def _check_names(table: Table, wanted: Sequence[str], option: str) -> None:
    present = set(table.names)
    for name in wanted:
        if name not in present:
            spellings = {known.lower(): known for known in table.names}
            close = get_close_matches(name.lower(), spellings, n=1)
            advice = f" Did you mean {spellings[close[0]]!r}?" if close else ""
            raise InputError(f"{table.source} has no column {name!r} (in `{option}`).{advice}")


def _encode_labels(table: Table, columns: list[int], above_zero: Collection[str]) -> Array:
    Y = table.block(columns)
    sharing_values = defaultdict(list)
    for label, index in enumerate(columns):
        sharing_values[table.columns[index].values].append(label)
    for values, labels in sharing_values.items():
        # A word with no meaning becomes infinity, which is refused below if a cell uses it.
        meanings = [np.inf if (found := meaning(value)) is None else found for value in values]
        if meanings != list(range(len(values))):
            Y[:, labels] = look_up(np.array(meanings), Y[:, labels])
    for label, index in enumerate(columns):
        if table.columns[index].name in above_zero:
            Y[:, label] = np.sign(Y[:, label])
    wrong = (Y != 0) & (Y != 1) & ~np.isnan(Y)
    if wrong.any():
        row, label = divmod(int(wrong.argmax()), len(columns))
        advice = (
            "-1 can mean either no or unknown, so write which one it is."
            if Y[row, label] == -1
            else "Correct it, or check that this column is a label."
        )
        cause = f"is not a label value, which is 1, 0, yes, no or ? for unknown. {advice}"
        raise table.fault(row, columns[label], cause)
    return Y


def _encode_groups(table: Table, index: int) -> Array:
    cells = table.block([index]).ravel()
    if np.isnan(cells).any():
        raise table.fault(int(np.isnan(cells).argmax()), index, "leaves the row without a group.")
    return np.unique(cells, return_inverse=True)[1]
