"""Find the row and column of every value in ARFF data, with array operations on its bytes."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arff.syntax import from_word
from labelgap.pipeline.readers.words import NUMBER, matches

_SEPARATORS = bytes(range(ord(" ") + 1)) + b",{}"


class Layout(NamedTuple):
    """The values of some rows in reading order. Row i has `counts[i]` and is on `lines[i]`."""

    words: Any
    columns: Array
    counts: Array
    lines: Array
    is_sparse: bool


def locate_values(text: str, n_columns: int, path: Path, first_line: int) -> Layout:
    """Split simplified text into rows: `a,b,c` or `{0 a,2 c}`, then an optional `{weight}`."""

    def require(holds: Array, lines: Array, cause: Callable[[int], str]) -> None:
        if not holds.all():
            first = int(holds.argmin())
            raise InputError(f"{path}, line {first_line + lines[first]}: {cause(first)}")

    content = f" {text}\n".encode()
    codes = np.frombuffer(content, np.uint8)
    is_brace = (codes == ord("{")) | (codes == ord("}"))
    words, starts = _split(content, (codes > ord(" ")) & (codes != ord(",")) & ~is_brace)
    line_ends = np.flatnonzero(codes == ord("\n"))
    # Line i holds words[bounds[i]:bounds[i + 1]].
    bounds = np.append(0, starts.searchsorted(line_ends))
    counts = np.diff(bounds)

    braces = np.flatnonzero(is_brace)
    brace_lines = line_ends.searchsorted(braces)
    paired = np.bincount(brace_lines)[brace_lines] % 2 == 0
    paired &= (codes[braces] == ord("{")) == (np.arange(len(braces)) % 2 == 0)
    require(paired, brace_lines, lambda _: "the braces do not pair up. Is the row cut short?")
    pair_lines = brace_lines[::2]
    opens, closes = starts.searchsorted(braces[::2]), starts.searchsorted(braces[1::2])
    is_row = (opens == bounds[pair_lines]) & (np.diff(pair_lines, prepend=-1) > 0)
    is_weight = ~is_row & (closes == opens + 1) & (closes == bounds[pair_lines + 1])
    counts[pair_lines[is_weight]] -= 1
    well_placed = is_weight | (is_row & (closes - opens == counts[pair_lines]))
    require(well_placed, pair_lines, lambda _: "braces must enclose a whole row or its weight.")

    if is_weight.any():
        weights = words.take(opens[is_weight])
        require(
            matches(weights, NUMBER),
            pair_lines[is_weight],
            lambda i: f"the row's weight {show_word(weights, i)} is not a number.",
        )
        warnings.warn(f"{path}: the rows' weights are not used.", stacklevel=1)
        words = words.take(np.delete(np.arange(len(words)), opens[is_weight]))

    sparse_line = np.zeros(len(counts), dtype=bool)
    sparse_line[pair_lines[is_row]] = True
    lines = np.flatnonzero(sparse_line | (counts > 0))
    counts, sparse_row = counts[lines], sparse_line[lines]
    require(
        sparse_row | (counts == n_columns),
        lines,
        lambda i: f"the row has {counts[i]} values, but the header declares {n_columns}.",
    )
    require(
        ~sparse_row | (counts % 2 == 0),
        lines,
        lambda _: "a sparse row must be a list of pairs, as in {0 2.5, 3 1}.",
    )
    dense_columns = np.tile(np.arange(n_columns), np.count_nonzero(~sparse_row))
    if not sparse_row.any():
        return Layout(words, dense_columns, counts, first_line + lines, False)

    index_positions = np.flatnonzero(np.repeat(sparse_row, counts))[::2]
    index_words = words.take(index_positions)
    is_value = np.ones(len(words), dtype=bool)
    is_value[index_positions] = False
    counts = np.where(sparse_row, counts // 2, counts)
    index_lines = np.repeat(lines[sparse_row], counts[sparse_row])

    def bad_index(i: int) -> str:
        return (
            f"{show_word(index_words, i)} is not an attribute's index, from 0 to {n_columns - 1}."
        )

    is_integer = pc.ascii_is_decimal(index_words).to_numpy(zero_copy_only=False)
    require(is_integer & (pc.binary_length(index_words).to_numpy() < 19), index_lines, bad_index)
    indices = index_words.cast(pa.int64()).to_numpy()
    require(indices < n_columns, index_lines, bad_index)
    # Sorting keeps each key on its line, and is linear where the indices ascend already.
    keys = np.sort(index_lines * n_columns + indices, kind="stable")
    require(np.diff(keys) > 0, index_lines, lambda i: f"index {keys[i] % n_columns} occurs twice.")

    from_sparse = np.repeat(sparse_row, counts)
    columns = np.empty(len(from_sparse), dtype=np.intp)
    columns[from_sparse], columns[~from_sparse] = indices, dense_columns
    values = words.take(np.flatnonzero(is_value))
    return Layout(values, columns, counts, first_line + lines, True)


def _split(content: bytes, in_word: Array) -> tuple[Any, Array]:
    """Return the words as an Arrow array, and where each starts. Both ends must be separators."""
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    offsets = np.zeros(len(edges) // 2 + 1, dtype=np.int64)
    np.cumsum(edges[1::2] - edges[::2], out=offsets[1:])
    buffers = pa.py_buffer(offsets), pa.py_buffer(content.translate(None, _SEPARATORS))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers), edges[::2] + 1


def show_word(words: Any, index: int) -> str:
    return repr(from_word(words[index].as_py())[:40])
