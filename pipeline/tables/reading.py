"""From a sheet to a dataset, with the codings that can read another sheet in the same way."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.readers.choosing import choose_columns
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct
from labelgap.pipeline.tables.codings import encode_columns
from labelgap.pipeline.tables.columns import FeatureColumns, layout
from labelgap.pipeline.tables.earlier import added_columns
from labelgap.pipeline.tables.labels import Labels, read_labels
from labelgap.pipeline.tables.schema import Schema

UNNAMED = "not used: no name"
EARLIER_OUTPUT = "not used: added by an earlier run"


@dataclass(frozen=True, eq=False)
class Reading:
    """A sheet, and what was made of it."""

    sheet: Sheet
    data: Dataset
    labels: Labels
    label_columns: list[int]
    uses: dict[str, str]
    """For each column, how it was read or why it was not."""

    @property
    def unused(self) -> list[str]:
        """The columns that are left out although nobody asked for that."""
        return [name for name, use in self.uses.items() if use.startswith("not used")]


def read_columns(
    sheet: Sheet,
    labels: int | Sequence[str] | None,
    ignore: Sequence[str] = (),
    groups: str | None = None,
    unmarked: str | None = None,
    positive_above_zero: Collection[str] = (),
) -> Reading:
    roles = choose_columns(sheet.source, sheet.names, labels, ignore, groups)
    found = read_labels(sheet, roles.labels, unmarked, positive_above_zero)
    added = added_columns(sheet, roles.labels, found.names).values()
    earlier = set(roles.features).intersection(chain(*added))
    # Without its source, the sheet is small enough to travel with the dataset.
    bare = replace(sheet, original=None, write_edited={})
    columns = FeatureColumns(bare, [index for index in roles.features if index not in earlier])
    n_train = len(sheet.parts[0].positions)
    choices = columns.choose(np.arange(sheet.n_rows) < n_train)
    codings = columns.in_order(choices)
    data = Dataset(
        X=encode_columns(bare, codings),
        Y=found.Y,
        label_names=found.names,
        n_train=n_train if len(sheet.parts) > 1 else None,
        groups=None if roles.groups is None else _read_groups(sheet, roles.groups),
        schema=Schema(codings=codings, spelling=found.spelling),
        columns=columns,
        **layout(codings),
    )
    uses = {index: str(choice) for index, choice in choices.items()}
    uses |= dict.fromkeys(earlier, EARLIER_OUTPUT)
    uses |= dict.fromkeys(roles.labels, "tags" if found.spelling.tag_column else "label")
    uses |= {} if roles.groups is None else {roles.groups: "groups"}
    described = {
        name or f"column {index + 1}": uses.get(index, "ignored" if name else UNNAMED)
        for index, name in enumerate(sheet.names)
        if name or sheet.columns[index].null_count < sheet.n_rows
    }
    if n_cells := found.model_labelled.sum():
        warnings.warn(
            f"{sheet.source}: cells that an earlier `fill` has filled count as unknown: "
            f"{n_cells:,}. To confirm one, empty its probability.",
            stacklevel=1,
        )
    elif earlier:
        warnings.warn(
            f"{sheet.source}: {sheet.names[min(earlier)]!r} is named like a model's output, so it "
            "is not a feature. All labels count as known, so check any that a model wrote.",
            stacklevel=1,
        )
    return Reading(sheet, data, found, roles.labels, described)


def _read_groups(sheet: Sheet, index: int) -> Array:
    words, codes = distinct(sheet.known(index))
    sheet.refuse(codes == len(words), index, "leaves the row without a group.")
    return np.unique(np.array(words, dtype=object), return_inverse=True)[1][codes]
