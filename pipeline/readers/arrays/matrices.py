"""Make a table of a feature matrix and a label matrix that a file holds as variables."""

import math
import warnings
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Matrix, dense
from labelgap.algorithms.labels import from_signed
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arrays.variable_names import Pair, find_name_lists, find_pairs
from labelgap.pipeline.readers.arrays.variables import (
    DENSE,
    SPARSE,
    Variable,
    as_floats,
    reporting_damage,
)
from labelgap.pipeline.readers.limits import check_cells, check_matrices
from labelgap.pipeline.readers.table import (
    Column,
    DeclaredLabels,
    Part,
    Table,
    numbered,
    side_by_side,
    stack_rows,
)


def read_variables(variables: Mapping[str, Variable], path: Path, *, is_matlab: bool) -> Table:
    """MATLAB's users often put examples in columns, and write 0 for unknown beside +1 and -1."""

    if len(variables) == 1 and next(iter(variables.values())).is_matrix:
        return _read_only_matrix(variables, path)
    pairs = find_pairs(variables, path)
    turn_x, turn_y = _orient(variables, pairs, path, is_matlab)
    heights = [variables[pair.features].shape[turn_x] for pair in pairs]
    n_features = variables[pairs[0].features].shape[not turn_x]
    n_labels = variables[pairs[0].labels].shape[not turn_y]
    check_matrices(path, sum(heights), n_features, n_labels)
    if any(variables[pair.features].kind == DENSE for pair in pairs):
        check_cells(path, sum(heights) * (n_features + n_labels))
    _mention_unused(variables, pairs, path)
    X = stack_rows([_load(variables, pair.features, turn_x, path) for pair in pairs])
    Y = stack_rows([_load(variables, pair.labels, turn_y, path) for pair in pairs])
    Y = _without_signs(Y, path, is_matlab)
    parts = tuple(
        Part(f"{path} ({' and '.join(pair)})", np.arange(1, height + 1), "example")
        for pair, height in zip(pairs, heights, strict=True)
    )
    label_names = _names(variables, "labels", n_labels, set(), path)
    feature_names = _names(variables, "features", n_features, set(label_names), path)
    return side_by_side(X, Y, feature_names, label_names, parts)


def _load(variables: Mapping[str, Variable], name: str, turn: bool, path: Path) -> Matrix:
    with reporting_damage(f"{path}: {name}", "a matrix"):
        matrix = as_floats(variables[name].load())
    matrix = matrix.T if turn else matrix
    return sparse.csr_matrix(matrix) if sparse.issparse(matrix) else matrix


def _read_only_matrix(variables: Mapping[str, Variable], path: Path) -> Table:
    [(name, (kind, (n_rows, width), _))] = variables.items()
    check_matrices(path, n_rows, width, 0)
    if kind == DENSE:
        check_cells(path, n_rows * width)

    def ask_for_labels() -> DeclaredLabels:
        raise InputError(
            f"{path} must hold features and labels, but it has: {name}, one matrix. Give `labels`: "
            "n for its first n columns or -n for the last n. Or give a folder with X.npz and Y.npz."
        )

    columns = list(map(Column, numbered("column", width)))
    part = Part(path, np.arange(1, n_rows + 1), "row")
    return Table(columns, _load(variables, name, False, path), (part,), ask_for_labels)


def _orient(
    variables: Mapping[str, Variable], pairs: list[Pair], path: Path, is_matlab: bool
) -> tuple[bool, bool]:
    """Tell whether the features, and the labels, have a column for each example."""
    sizes = ", ".join(f"{name} is {variables[name].size}" for pair in pairs for name in pair)
    shapes = [(variables[x].shape, variables[y].shape) for x, y in pairs]
    fitting = [
        (turn_x, turn_y)
        for turn_x, turn_y in product((False, True), repeat=2)
        if all(x[turn_x] == y[turn_y] for x, y in shapes)
        and len({(x[not turn_x], y[not turn_y]) for x, y in shapes}) == 1
    ]
    if not fitting:
        raise InputError(f"{path}: the sizes of the matrices do not fit together: {sizes}.")
    turn_x, turn_y = fitting[0]
    if len(fitting) == 1 or not (is_matlab or turn_x or turn_y):
        return turn_x, turn_y
    if (turn_x, not turn_y) in fitting and shapes[0][1] != (1, 1):
        raise InputError(
            f"{path}: the label matrix is square ({sizes}), so its rows could be examples or "
            "labels. Save the data as ARFF or CSV."
        )
    warnings.warn(
        f"{path}: the sizes fit either way round ({sizes}). "
        f"Each {'column' if turn_x else 'row'} of {pairs[0].features} is read as an example.",
        stacklevel=1,
    )
    return turn_x, turn_y


def _without_signs(Y: Matrix, path: Path, is_matlab: bool) -> Matrix:
    if not ((Y.data if sparse.issparse(Y) else Y) == -1).any():
        return Y
    Y = dense(Y)
    if n_zeros := np.count_nonzero(Y == 0):
        if not is_matlab:
            raise InputError(
                f"{path}: the labels hold both -1 and 0, and either could mean unknown. "
                "Save them as 1 for yes, 0 for no and NaN for unknown."
            )
        warnings.warn(
            f"{path}: the labels hold -1, which is read as no, so 0 is read as unknown "
            f"({n_zeros:,} of {Y.size:,} cells).",
            stacklevel=1,
        )
    # Any other value is left as it is, to be reported with its place like every bad label.
    return np.where(np.isin(Y, (-1, 0, 1)), from_signed(np.sign(Y)), Y)


def _mention_unused(variables: Mapping[str, Variable], pairs: list[Pair], path: Path) -> None:
    used = [name for pair in pairs for name in pair]
    unused = [
        name
        for name, (kind, shape, _) in variables.items()
        if name not in used and kind in (DENSE, SPARSE) and math.prod(shape) > 1
    ]
    if unused:
        warnings.warn(
            f"{path}: {', '.join(used)} are read, and not {', '.join(unused[:10])}.", stacklevel=1
        )


def _names(
    variables: Mapping[str, Variable], role: str, count: int, taken: set[str], path: Path
) -> list[str]:
    """Return the file's own names for the features or the labels, or else number them."""
    lists = find_name_lists(variables, role)
    for name in lists:
        if count in variables[name].shape:
            with reporting_damage(f"{path}: {name}", "a list of names"):
                names = [text.strip() for text in variables[name].load()]
            if len(names) == count == len(set(names) - taken - {""}):
                return names
    if lists:
        warnings.warn(
            f"{path}: the {role} are numbered, since {lists[0]} does not give each of the "
            f"{count} a name of its own.",
            stacklevel=1,
        )
    return numbered(role.removesuffix("s"), count)
