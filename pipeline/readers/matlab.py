"""MATLAB v5 files that hold a feature matrix and a label matrix, or a train and a test pair."""

import io
import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import matlab

from labelgap.algorithms.arrays import Matrix, dense
from labelgap.algorithms.labels import from_signed
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_bytes
from labelgap.pipeline.readers.limits import check_cells, check_columns
from labelgap.pipeline.readers.matlab_tags import check_tags
from labelgap.pipeline.readers.table import Column, DeclaredLabels, Part, Table, stack_rows

# The variables of each layout, in lower case: features then labels, training part first.
_LAYOUTS = (
    ("train_data", "train_target", "test_data", "test_target"),
    ("x_train", "y_train", "x_test", "y_test"),
    ("x_tr", "y_tr", "x_te", "y_te"),
    ("data", "target"),
    ("features", "labels"),
    ("x", "y"),
)
_VERSION_5, _VERSION_7_3 = 1, 2
_NUMBER_CLASSES = ("double", "single", "int", "uint", "logical", "sparse")


def read_matlab(path: Path) -> Table:
    variables = _load(path)
    features, labels = _orient(variables, path)
    names = list(variables)
    parts = tuple(
        Part(f"{path} ({x} and {y})", np.arange(1, block.shape[0] + 1), "example")
        for x, y, block in zip(names[::2], names[1::2], features, strict=True)
    )
    X, Y = stack_rows(features), stack_rows(labels)
    check_columns(path, X.shape[1] + Y.shape[1])
    check_cells(path, math.prod(Y.shape))
    Y = dense(Y)
    # Any other value is left as it is, to be reported with its place like every bad label.
    if (Y == -1).any():
        Y = np.where(np.isin(Y, (-1, 0, 1)), from_signed(np.sign(Y)), Y)
    label_names = [f"label{j + 1}" for j in range(Y.shape[1])]
    feature_names = [f"feature{j + 1}" for j in range(X.shape[1])]
    return Table(
        [Column(name) for name in feature_names + label_names],
        sparse.hstack([X, sparse.csr_matrix(Y)], "csr")
        if sparse.issparse(X)
        else np.hstack([X, Y]),
        parts,
        lambda: DeclaredLabels(label_names),
    )


def _load(path: Path) -> dict[str, Matrix]:
    content = read_bytes(path)
    stream = io.BytesIO(content)
    try:
        version = matlab.matfile_version(stream)[0]
        if version == _VERSION_5:
            check_tags(content, path)
        if version == _VERSION_7_3:
            raise InputError(
                f"{path} is a MATLAB v7.3 file, which cannot be read. Save it again with -v7."
            )
        names = _choose_variables(matlab.whosmat(stream), path)
        variables = matlab.loadmat(stream, variable_names=names)
        return {name: _as_floats(variables[name], name, path) for name in names}
    except InputError:
        raise
    except Exception as error:  # SciPy reports damage through a dozen unrelated exception types.
        raise InputError(f"{path} is damaged or is not a MATLAB file ({error}).") from error


def _choose_variables(listing: list[tuple[str, tuple[int, ...], str]], path: Path) -> list[str]:
    """Find a known layout, and check its variables' sizes before any is unpacked."""
    found = {name.lower(): (name, shape, kind) for name, shape, kind in reversed(listing)}
    layout = next((layout for layout in _LAYOUTS if found.keys() >= set(layout)), None)
    if layout is None:
        raise InputError(
            f"{path} must hold the variables data and target, or train_data, train_target, "
            f"test_data and test_target, but it has: {', '.join(sorted(found)) or 'none'}."
        )
    for name, shape, kind in map(found.__getitem__, layout):
        if not kind.startswith(_NUMBER_CLASSES) or len(shape) != 2 or 0 in shape:
            raise InputError(
                f"{path}: {name} must be a matrix of numbers, but it is {kind} of size {shape}."
            )
        check_cells(path, max(shape) if kind == "sparse" else math.prod(shape))
    return [found[name][0] for name in layout]


def _as_floats(matrix: Any, name: str, path: Path) -> Matrix:
    if matrix.dtype.kind == "c":
        raise InputError(f"{path}: {name} holds complex numbers.")
    if sparse.issparse(matrix):
        matrix = sparse.csc_matrix(matrix)
        # SciPy's own check passes over the column pointers of a matrix with no entries.
        matrix.check_format()
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("a sparse matrix has invalid column pointers")
    return matrix.astype(np.float64, copy=False)


def _orient(variables: dict[str, Matrix], path: Path) -> tuple[list[Matrix], list[Matrix]]:
    """Return the feature and label blocks with one row for each example."""
    matrices = list(variables.values())
    sizes = ", ".join(f"{name} is {m.shape[0]}×{m.shape[1]}" for name, m in variables.items())
    fitting = {}
    for turn_features, turn_labels in product((False, True), repeat=2):
        features = [matrix.T if turn_features else matrix for matrix in matrices[::2]]
        labels = [matrix.T if turn_labels else matrix for matrix in matrices[1::2]]
        same_rows = [x.shape[0] for x in features] == [y.shape[0] for y in labels]
        if same_rows and all(side[0].shape[1] == side[-1].shape[1] for side in (features, labels)):
            fitting[turn_features, turn_labels] = features, labels
    if not fitting:
        raise InputError(f"{path}: the sizes of the matrices do not fit together: {sizes}.")
    # Where both fit, features are taken to have a row for each example, as is usual.
    turn_features, turn_labels = min(fitting)
    if (turn_features, not turn_labels) in fitting and matrices[1].shape != (1, 1):
        raise InputError(
            f"{path}: the label matrix is square ({sizes}), so its rows could be examples or "
            "labels. Save the data as ARFF or CSV."
        )
    features, labels = fitting[turn_features, turn_labels]
    return [sparse.csr_matrix(x) if sparse.issparse(x) else x for x in features], labels
