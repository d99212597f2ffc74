"""Turn the words of ARFF rows into a table's cells."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arff.layout import Layout, show_word
from labelgap.pipeline.readers.arff.syntax import MISSING, from_word, to_word
from labelgap.pipeline.readers.table import Column
from labelgap.pipeline.readers.words import NUMBER, matches

_NUMERIC, _NOMINAL, _FREE, _UNKNOWN = range(4)


class CellDecoder:
    """Decodes one file, a block of rows at a time, and collects its strings and dates."""

    def __init__(self, columns: list[Column], path: Path) -> None:
        self._columns = columns
        self._path = path
        roles = {"numeric": _NUMERIC, "nominal": _NOMINAL}
        # Thousands of neighbouring columns often have one type.
        runs = [(*type_, len(list(run))) for type_, run in groupby(columns, itemgetter(1, 2))]
        kinds, values_of_runs, lengths = zip(*runs, strict=True)
        self._roles = np.array([roles.get(kind, _FREE) for kind in kinds], np.int8).repeat(lengths)
        # A sparse row that omits a string has code 0, so that code is kept for the empty string.
        self._strings = {int(j): {to_word(""): 0} for j in np.flatnonzero(self._roles == _FREE)}

        # One sorted array maps (list of values, word) to a code, for all columns at once.
        lists: dict[tuple[str, ...], int] = {}
        self._list_of = np.repeat(
            [lists.setdefault(v, len(lists)) for v in values_of_runs], lengths
        )
        vocabulary: dict[str, int] = {}
        declared = [
            (vocabulary.setdefault(to_word(value), len(vocabulary)) * len(lists) + number, code)
            for values, number in lists.items()
            for code, value in enumerate(values)
        ]
        self._n_lists = len(lists)
        self._vocabulary = pa.array(list(vocabulary), pa.large_string())
        self._keys, self._codes = np.array(sorted(declared), np.int64).reshape(-1, 2).T.copy()

    def columns(self) -> list[Column]:
        """Return the columns, with the strings and dates met so far as their values."""
        columns = list(self._columns)
        for index, words in self._strings.items():
            columns[index] = columns[index]._replace(values=tuple(map(from_word, words)))
        return columns

    def decode(self, layout: Layout) -> Matrix:
        roles = self._roles[layout.columns]
        roles[pc.equal(layout.words, MISSING).to_numpy(zero_copy_only=False)] = _UNKNOWN
        cells = np.full(len(roles), np.nan)
        for role, convert in enumerate((self._numbers, self._nominal_codes, self._string_codes)):
            chosen = roles == role
            if chosen.any():
                cells[chosen] = convert(layout.words.filter(chosen), layout, chosen)
        shape = len(layout.counts), len(self._columns)
        if not layout.is_sparse:
            return cells.reshape(shape)
        return sparse.csr_matrix(
            (cells, layout.columns, np.append(0, layout.counts.cumsum())), shape=shape
        )

    def _numbers(self, words: Any, layout: Layout, chosen: Array) -> Any:
        try:
            return words.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            raise self._fault(layout, chosen, matches(words, NUMBER)) from None

    def _nominal_codes(self, words: Any, layout: Layout, chosen: Array) -> Any:
        numbers = pc.index_in(words, self._vocabulary).fill_null(-1).to_numpy().astype(np.int64)
        keys = numbers * self._n_lists + self._list_of[layout.columns[chosen]]
        found = self._keys.searchsorted(keys)
        declared = self._keys.take(found, mode="clip") == keys
        if not declared.all():
            raise self._fault(layout, chosen, declared)
        return self._codes[found]

    def _string_codes(self, words: Any, layout: Layout, chosen: Array) -> Any:
        seen = [self._strings[column] for column in layout.columns[chosen].tolist()]
        return [
            codes.setdefault(word, len(codes))
            for codes, word in zip(seen, words.to_pylist(), strict=True)
        ]

    def _fault(self, layout: Layout, chosen: Array, valid: Array) -> InputError:
        position = int(np.flatnonzero(chosen)[valid.argmin()])
        line = layout.lines[layout.counts.cumsum().searchsorted(position, side="right")]
        column = self._columns[layout.columns[position]]
        expected = f"among the declared values {column.type}" if column.values else "a number"
        return InputError(
            f"{self._path}, line {line}, column {column.name!r}: "
            f"{show_word(layout.words, position)} is not {expected}. "
            f"Write {MISSING} for an unknown value."
        )
