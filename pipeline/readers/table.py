"""A file's columns as they were written, before any is taken as a label or a feature."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix, dense
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_cells

Kind: TypeAlias = Literal["numeric", "nominal", "string", "date"]
"""A nominal column's values are declared in a header. Those of ARFF's strings and dates are
whatever its cells hold."""


class Column(NamedTuple):
    name: str
    kind: Kind = "numeric"
    values: tuple[str, ...] = ()
    """Unless the column is numeric, each of its cells is an index into these."""

    @property
    def type(self) -> str:
        """What the column holds, for a message."""
        if not self.values:
            return self.kind
        return "{" + ",".join(self.values[:10]) + (",...}" if len(self.values) > 10 else "}")


class Part(NamedTuple):
    """Where a run of rows came from: `positions` numbers them, in `unit`s of `source`."""

    source: Path | str
    positions: Array
    unit: str = "line"


class DeclaredLabels(NamedTuple):
    """The labels that a file names itself, and (parent, child) pairs among them."""

    names: list[str]
    hierarchy: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    """Cells are float64, dense or CSR, with NaN where empty. Two parts are a train/test split."""

    columns: list[Column]
    cells: Matrix
    parts: tuple[Part, ...]
    find_labels: Callable[[], DeclaredLabels] | None = None
    """Called only if the user names no labels, so that a broken XML file can be bypassed."""

    def __post_init__(self) -> None:
        check_shape(self.source, self.cells.shape[0], self.names)

    @property
    def source(self) -> Path | str:
        return self.parts[0].source

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def block(self, columns: list[int]) -> Array:
        """Return a dense copy of some columns."""
        check_cells(self.source, self.cells.shape[0] * len(columns))
        return dense(self.select(columns))

    def select(self, columns: list[int]) -> Matrix:
        """Return a copy of some columns, sparse if the table is."""
        if sparse.issparse(self.cells):
            return self.cells[:, columns]
        return self.cells.take(columns, axis=1)

    def fault(self, row: int, column: int, cause: str) -> InputError:
        """Return the error for one cell. `cause` follows the cell's value in the sentence."""
        name, kind, values = self.columns[column]
        cell = self.cells[row, column]
        if np.isnan(cell):
            value = "an empty cell"
        else:
            value = f"{cell:.10g}" if kind == "numeric" else repr(values[int(cell)])
        return InputError(f"{locate(self.parts, row)}, column {name!r}: {value} {cause}")


def check_shape(source: object, n_rows: int, names: list[str]) -> None:
    if not n_rows:
        raise InputError(f"{source} has a header but no rows of data.")
    if len(set(names)) < len(names):
        [(name, count)] = Counter(names).most_common(1)
        raise InputError(f"{source}: {count} columns are named {name!r}. Rename them.")


def locate(parts: Sequence[Part], row: int) -> str:
    """Return the file and the line or row that a row of the joined parts came from."""
    for part in parts:
        if row < len(part.positions):
            break
        row -= len(part.positions)
    return f"{part.source}, {part.unit} {part.positions[row]}"


def stack_rows(blocks: list[Matrix]) -> Matrix:
    """Join blocks of rows. The result is sparse if any block is."""
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.vstack(blocks)


def side_by_side(
    X: Matrix, Y: Matrix, feature_names: list[str], label_names: list[str], parts: tuple[Part, ...]
) -> Table:
    """Return the features followed by the labels, sparse if the features are."""
    names = feature_names + label_names
    if sparse.issparse(X):
        cells = sparse.hstack([X, sparse.csr_matrix(Y)], "csr")
    else:
        cells = np.hstack([X, dense(Y)])
    return Table(list(map(Column, names)), cells, parts, lambda: DeclaredLabels(label_names))


def numbered(stem: str, count: int, first: int = 1) -> list[str]:
    return [f"{stem}{number}" for number in range(first, first + count)]


def join_split(train: Table, test: Table) -> Table:
    """Put the test rows below the training rows, if both have the same columns."""
    if len(train.parts + test.parts) > 2:
        raise InputError(f"{train.source} or {test.source} has a split of its own. Give one file.")
    columns = list(train.columns)
    test_cells = test.cells
    for index, (ours, theirs) in enumerate(zip_longest(train.columns, test.columns)):
        if ours == theirs:
            continue
        if not _can_merge(train, test, index):
            raise InputError(
                f"The columns of {train.source} and {test.source} differ: column {index + 1} is "
                f"{_describe(ours)} in the first and {_describe(theirs)} in the second."
            )
        values = tuple(dict.fromkeys(ours.values + theirs.values))
        columns[index] = (ours if ours.values else theirs)._replace(values=values)
        test_cells = _recode(test_cells, index, theirs.values, values)
    cells = stack_rows([train.cells, test_cells])
    return replace(train, columns=columns, cells=cells, parts=train.parts + test.parts)


def _can_merge(train: Table, test: Table, index: int) -> bool:
    """Columns whose values come from their cells may hold different ones in each file."""
    if index >= min(len(train.columns), len(test.columns)):
        return False
    ours, theirs = train.columns[index], test.columns[index]
    if ours.name != theirs.name or "nominal" in (ours.kind, theirs.kind):
        return False
    return ours.kind == theirs.kind or any(
        np.isnan(table.block([index])).all() for table in (train, test)
    )


def _recode(cells: Matrix, index: int, old: tuple[str, ...], new: tuple[str, ...]) -> Matrix:
    position = {value: code for code, value in enumerate(new)}
    codes = dense(cells[:, [index]]).ravel()
    recoded = look_up(np.array([position[value] for value in old], dtype=float), codes)
    if sparse.issparse(cells):
        shift = sparse.csr_matrix(np.nan_to_num(recoded - codes)[:, None])
        return cells + shift @ sparse.eye(1, cells.shape[1], index, format="csr")
    cells[:, index] = recoded
    return cells


def look_up(meanings: Array, codes: Array) -> Array:
    """Return `meanings[codes]`, with NaN where the code is NaN."""
    indices = np.where(np.isnan(codes), len(meanings), codes).astype(np.intp)
    return np.asarray(np.append(meanings, np.nan)[indices])


def _describe(column: Column | None) -> str:
    return f"{column.name!r} {column.type}" if column else "absent"


def first_or_last(names: list[str], count: int, place: str) -> list[str]:
    """Return the first `count` names, or the last ones if it is negative."""
    if not 0 < abs(count) < len(names):
        raise InputError(
            f"{place} must leave at least one label and one feature among {len(names)} columns."
        )
    return names[:count] if count > 0 else names[count:]
