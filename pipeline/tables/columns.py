"""A table's feature columns, and the features that some of its rows choose for them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix, dense
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.sheets.sheet import Sheet
from labelgap.pipeline.readers.table import stack_rows
from labelgap.pipeline.tables.codings import Categories, Coding, Text, YesNo, join_blocks
from labelgap.pipeline.tables.kinds import choose_coding
from labelgap.pipeline.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class FeatureColumns:
    """The columns of a sheet that may become features."""

    sheet: Sheet
    indices: list[int]

    def choose(self, rows: Array, usual: Iterable[Coding] = ()) -> dict[int, Coding | str]:
        """Return each column's coding by the rows of a mask, or the reason why it is not used."""
        sheet = self.sheet if rows.all() else self.sheet.without(~rows)
        by_name = {coding.column: coding for coding in usual}
        return {i: choose_coding(sheet, i, by_name.get(sheet.names[i])) for i in self.indices}

    def in_order(self, choices: dict[int, Coding | str]) -> list[Coding]:
        """Return the codings as their features stand, with text last."""
        codings = [choice for choice in choices.values() if not isinstance(choice, str)]
        if not codings:
            first = list(choices.items())[:5]
            reasons = "".join(f" {self.sheet.names[index]!r} is {why}." for index, why in first)
            raise InputError(
                f"{self.sheet.source} has no column left to use as a feature.{reasons}"
            )
        return sorted(codings, key=lambda coding: isinstance(coding, Text))

    def recode(self, data: Dataset, rows: Array) -> Dataset:
        """Do `data.coded_by(rows)`. Only a column whose coding changes is read again."""
        assert data.schema is not None
        old, sheet = data.schema.codings, self.sheet
        chosen = np.isin(np.arange(sheet.n_rows), rows)
        codings = self.in_order(self.choose(chosen, old))
        if codings == old:
            return data
        kept = {
            coding.column: (coding, span) for coding, span in zip(old, _spans(old), strict=True)
        }
        parts = [sheet.without(mask) for mask in (~chosen, chosen) if not mask.all()]
        order = np.argsort(np.argsort(~chosen, kind="stable"))

        def block(coding: Coding) -> Matrix:
            before, span = kept.get(coding.column, (None, range(0)))
            if coding != before:
                index = sheet.names.index(coding.column)
                return stack_rows([coding.encode(part, index) for part in parts])[order]
            cells = data.X[:, span.start : span.stop]
            return cells if isinstance(coding, Text) else dense(cells)

        schema = Schema(codings=codings, spelling=data.schema.spelling)
        return replace(
            data, X=join_blocks(list(map(block, codings))), schema=schema, **layout(codings)
        )


def layout(codings: list[Coding]) -> dict[str, Any]:
    """Return the fields of a Dataset that describe the columns of X."""
    spans = list(zip(codings, _spans(codings), strict=True))
    return {
        "feature_names": [name for coding in codings for name in coding.names],
        "nominal": tuple(tuple(span) for c, span in spans if isinstance(c, Categories | YesNo)),
        "n_text_features": sum(len(span) for coding, span in spans if isinstance(coding, Text)),
    }


def _spans(codings: list[Coding]) -> list[range]:
    widths = [len(coding.names) for coding in codings]
    return [range(stop - n, stop) for n, stop in zip(widths, accumulate(widths), strict=True)]
