"""Read whole files: the optional line of sizes, and where the numbering starts."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_bytes
from labelgap.pipeline.readers.libsvm.rows import Rows, parse_rows
from labelgap.pipeline.readers.limits import check_cells, check_matrices
from labelgap.pipeline.readers.lines import blocks_of_lines, read_rows
from labelgap.pipeline.readers.table import Part, Table, numbered, side_by_side, stack_rows

_COMMENT = re.compile(r"#.*")
_QUERY = re.compile(r"qid:[^\s]+")
_SIZES = re.compile(r"\s*+([0-9]{1,30})[ \t]+([0-9]{1,30})(?:[ \t]+([0-9]{1,30}))?[ \t]*$", re.M)
_FIRST_PAIR = re.compile(rb"(?:#[^\r\n]*+|[0-9.+-]++(?!:)|[\s,]++|qid:)*+[0-9]+:[0-9.+-]")
# scikit-learn writes a row with no label and no feature as one space.
_EMPTY_ROW = re.compile(r"\n $", re.M)
_TELLING_BYTES = 2**16


class _Sizes(NamedTuple):
    rows: int
    features: int
    labels: int


class _File(NamedTuple):
    path: Path
    rows: Rows
    sizes: _Sizes | None


def looks_like_libsvm(path: Path) -> bool:
    """Published files end in .txt, .train, nothing at all and more, so their start must tell."""
    start = read_bytes(path, only_start=True)[:_TELLING_BYTES]
    # Dropping these bytes leaves the digits of UTF-16, and removes any byte-order mark.
    return bool(_FIRST_PAIR.match(start.translate(None, b"\0\xef\xbb\xbf\xfe\xff")))


def read_libsvm(*paths: Path) -> Table:
    """Read one file, or a train and a test file, which share their numbering and widths."""
    files = [_read_file(path) for path in paths]
    first_feature, n_features = _numbering(files, "features", [f.rows.indices for f in files])
    first_label, n_labels = _numbering(files, "labels", [f.rows.labels for f in files])
    check_matrices(paths[0], sum(len(file.rows.lines) for file in files), n_features, n_labels)
    return side_by_side(
        stack_rows([_features(file, first_feature, n_features) for file in files]),
        stack_rows([_labels(file.rows, first_label, n_labels) for file in files]),
        numbered("feature", n_features, first_feature),
        numbered("label", n_labels, first_label),
        tuple(Part(file.path, file.rows.lines) for file in files),
    )


def _read_file(path: Path) -> _File:
    original = text = read_rows(path)
    if "#" in text:
        text = _COMMENT.sub("", text)
    if "q" in text:
        text, n_queries = _QUERY.subn("", text)
        if n_queries:
            warnings.warn(f"{path}: the rows' qid numbers are not used.", stacklevel=1)
    sizes, start = _read_sizes(text, path)
    blocks, n_cells = [], 0
    for block, line in blocks_of_lines(text, start, path):
        blocks.append(parse_rows(block, path, line))
        n_cells += len(blocks[-1].labels) + len(blocks[-1].values)
        check_cells(path, n_cells)
    rows = Rows(*map(np.concatenate, zip(*blocks, strict=True)))
    if sizes is None:
        rows = _with_empty_rows(rows, _lines_of_one_space(original, rows, path))
    elif sizes.rows != len(rows.lines):
        rows = _with_empty_rows(rows, _declared_lines(text, start, sizes.rows, rows, path))
    if not len(rows.lines):
        raise InputError(f"{path} has no rows of data.")
    return _File(path, rows, sizes)


def _read_sizes(text: str, path: Path) -> tuple[_Sizes | None, int]:
    """Return the sizes on the first line, if there are any, and where the rows start."""
    match = _SIZES.match(text)
    if not match:
        return None, 0
    if match[3] is None:
        raise InputError(
            f"{path} starts with two sizes, so it holds only features or only labels. Join both "
            "in one file that starts with three: rows, features and labels."
        )
    sizes = _Sizes(*map(int, match.groups()))
    check_matrices(path, *sizes)
    return sizes, match.end()


def _lines_of_one_space(text: str, rows: Rows, path: Path) -> Array:
    has_gaps = len(rows.lines) and rows.lines[-1] > len(rows.lines)
    if not has_gaps and not text.endswith(("\n ", "\n \n", "\n\n")):
        return rows.lines[:0]
    pieces = _EMPTY_ROW.split(f"\n{text}")[:-1]
    if pieces:
        warnings.warn(
            f"{path}: a line of one space is read as a row with no label and no feature.",
            stacklevel=1,
        )
    return np.cumsum([piece.count("\n") + 1 for piece in pieces], dtype=int)


def _declared_lines(text: str, start: int, n_rows: int, rows: Rows, path: Path) -> Array:
    """Return the lines below the sizes, if the blank ones among them make up the count."""
    first = 2 + text.count("\n", 0, start)
    if text.count("\n", start, -1) < n_rows or (rows.lines >= first + n_rows).any():
        raise InputError(
            f"{path}, line {first - 1} declares {n_rows:,} rows, but {len(rows.lines):,} follow. "
            "Correct it, or check that the file is whole."
        )
    return np.arange(first, first + n_rows)


def _with_empty_rows(rows: Rows, lines: Array) -> Rows:
    if not len(lines):
        return rows
    lines = np.flatnonzero(np.bincount(np.append(rows.lines, lines)))
    counts = np.zeros((2, len(lines)), dtype=int)
    counts[:, lines.searchsorted(rows.lines)] = rows.n_labels, rows.n_pairs
    return rows._replace(lines=lines, n_labels=counts[0], n_pairs=counts[1])


def _numbering(files: list[_File], role: str, used: list[Array]) -> tuple[int, int]:
    """Return the number of the first feature or label, and how many there are.

    Without sizes, numbers start at 1 unless a 0 occurs. With sizes, they start at 0 unless only
    a start at 1 fits. Either way, a wrong start could only add or drop a column of zeros.
    """
    has_zero = any((numbers == 0).any() for numbers in used)
    largest = [int(numbers.max(initial=-1)) for numbers in used]
    declared = [getattr(file.sizes, role, None) for file in files]
    starts_at_one = any(count in (None, top) for count, top in zip(declared, largest, strict=True))
    first = int(starts_at_one and not has_zero)
    for file, numbers, count in zip(files, used, declared, strict=True):
        if count is not None and (beyond := numbers >= first + count).any():
            counts = file.rows.n_labels if role == "labels" else file.rows.n_pairs
            raise InputError(
                f"{file.path}, line {np.repeat(file.rows.lines, counts)[beyond.argmax()]}: number "
                f"{numbers[beyond.argmax()]} is not among the {count} {role} declared."
            )
    if len(set(declared) - {None}) > 1:
        warnings.warn(
            f"{files[0].path} declares {declared[0]} {role} and {files[1].path} {declared[1]}. "
            "Equal numbers are read as the same column.",
            stacklevel=1,
        )
    width = max(max(largest) + 1 - first, *(count or 0 for count in declared))
    if width < 1:
        raise InputError(f"{files[0].path} has no {role} in any row.")
    return first, width


def _features(file: _File, first: int, width: int) -> Matrix:
    rows = file.rows
    X = _matrix(rows.values, rows.indices - first, rows.n_pairs, width)
    if not X.has_canonical_format:
        X.sum_duplicates()
        if (repeating := np.diff(X.indptr) < rows.n_pairs).any():
            line = rows.lines[repeating.argmax()]
            raise InputError(f"{file.path}, line {line}: a feature's index occurs twice.")
    return X


def _labels(rows: Rows, first: int, width: int) -> Matrix:
    Y = _matrix(np.ones(len(rows.labels)), rows.labels - first, rows.n_labels, width)
    Y.sum_duplicates()
    return Y.sign()


def _matrix(values: Array, columns: Array, counts: Array, width: int) -> Matrix:
    return sparse.csr_matrix((values, columns, np.append(0, counts.cumsum())), (len(counts), width))
