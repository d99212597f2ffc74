"""From a sheet to a dataset, with the codings that can read another sheet in the same way."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.choosing import ADDED_COLUMN, choose_columns
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct
from labelgap.pipeline.tables.codings import Categories, Coding, Text, YesNo, encode_columns
from labelgap.pipeline.tables.kinds import choose_coding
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
    label_names = {*found.names, *(sheet.names[index] for index in roles.labels)}
    choices = {
        index: EARLIER_OUTPUT
        if (added := ADDED_COLUMN.fullmatch(sheet.names[index])) and added[1] in label_names
        else choose_coding(sheet, index)
        for index in roles.features
    }
    codings: list[Coding] = [choice for choice in choices.values() if not isinstance(choice, str)]
    codings.sort(key=lambda coding: isinstance(coding, Text))
    if not codings:
        reasons = "".join(f" {sheet.names[i]!r} is {why}." for i, why in list(choices.items())[:5])
        raise InputError(f"{sheet.source} has no column left to use as a feature.{reasons}")
    names = [coding.names for coding in codings]
    stops = accumulate(map(len, names))
    blocks = [range(stop - len(each), stop) for each, stop in zip(names, stops, strict=True)]
    spans = list(zip(codings, blocks, strict=True))
    data = Dataset(
        X=encode_columns(sheet, codings),
        Y=found.Y,
        feature_names=[name for each in names for name in each],
        label_names=found.names,
        n_train=len(sheet.parts[0].positions) if len(sheet.parts) > 1 else None,
        nominal=tuple(tuple(span) for c, span in spans if isinstance(c, Categories | YesNo)),
        groups=None if roles.groups is None else _read_groups(sheet, roles.groups),
        n_text_features=sum(len(span) for coding, span in spans if isinstance(coding, Text)),
        schema=Schema(codings=codings, spelling=found.spelling),
    )
    uses = {index: str(choice) for index, choice in choices.items()}
    uses |= dict.fromkeys(roles.labels, "tags" if found.spelling.tag_column else "label")
    uses |= {} if roles.groups is None else {roles.groups: "groups"}
    described = {
        name or f"column {index + 1}": uses.get(index, "ignored" if name else UNNAMED)
        for index, name in enumerate(sheet.names)
        if name or sheet.columns[index].null_count < sheet.n_rows
    }
    return Reading(sheet, data, found, roles.labels, described)


def _read_groups(sheet: Sheet, index: int) -> Array:
    words, codes = distinct(sheet.known(index))
    if (codes == len(words)).any():
        raise sheet.fault(codes.argmax(), index, "leaves the row without a group.")
    return np.unique(np.array(words, dtype=object), return_inverse=True)[1][codes]
