"""Parse lines such as `2,5 1:0.5 7:3`, with array operations on their bytes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.words import NUMBER, matches

_SEPARATORS = bytes(range(ord(" ") + 1)) + b",:"
_COLON, _COMMA, _NEWLINE, _SPACE = b":,\n "
_FORM = "A row is labels joined by commas, then index:value pairs, as in `2,5 1:0.5 7:3`."
# Far above the limit on columns, which is checked later, yet within a 32-bit index.
_LARGEST_INDEX = 2**30


class Rows(NamedTuple):
    """The lines that are not blank. Row i has `n_labels[i]` labels and `n_pairs[i]` features."""

    lines: Array
    n_labels: Array
    labels: Array
    n_pairs: Array
    indices: Array
    values: Array


def parse_rows(text: str, path: Path, first_line: int) -> Rows:
    content = f"\n{text}\n".encode()
    codes = np.frombuffer(content, np.uint8)
    # Word i, which may be empty, lies between separators i and i + 1.
    places = np.flatnonzero((codes <= _SPACE) | (codes == _COLON) | (codes == _COMMA))
    separators = codes.take(places)
    before, after = separators[:-1], separators[1:]
    offsets = places - np.arange(len(places))
    is_word = offsets[1:] > offsets[:-1]

    def require(holds: Array, cause: str, words: Array | None = None) -> None:
        if not holds.all():
            place = places[holds.argmin() if words is None else words[holds.argmin()]] + 1
            line = first_line + content.count(b"\n", 1, place)
            start = max(content.rfind(space, 0, place) for space in b" \t\n") + 1
            [found, *_] = content[start : start + 40].decode(errors="replace").split() or [""]
            raise InputError(f"{path}, line {line}: {found!r} {cause}")

    buffers = (
        np.packbits(is_word, bitorder="little"),
        offsets,
        content.translate(None, _SEPARATORS),
    )
    words = pa.Array.from_buffers(pa.large_string(), len(is_word), list(map(pa.py_buffer, buffers)))
    try:
        # An empty word's place in the buffer holds no number, and is never read.
        numbers = np.frombuffer(words.cast(pa.float64()).buffers()[1], np.float64, len(words))
    except pa.ArrowInvalid:
        require(matches(words, NUMBER) | ~is_word, f"is not made of numbers. {_FORM}")
        raise
    is_index, is_value = after == _COLON, before == _COLON
    in_pair = is_index | is_value
    is_whole = is_word & (is_index != is_value) & (before != _COMMA) & (after != _COMMA)
    require(is_whole | ~in_pair, f"is not an index:value pair. {_FORM}")

    line_starts = np.flatnonzero(separators == _NEWLINE)
    pairs, labels = np.flatnonzero(is_index), np.flatnonzero(is_word & ~in_pair)
    pair_bounds, label_bounds = pairs.searchsorted(line_starts), labels.searchsorted(line_starts)
    n_pairs, n_labels = np.diff(pair_bounds), np.diff(label_bounds)
    label_lines = np.repeat(np.arange(len(n_labels)), n_labels)
    first_pairs = np.append(pairs, len(words))[pair_bounds]
    require(labels < first_pairs[label_lines], f"is not an index:value pair. {_FORM}", labels)
    is_joined = (after[labels[:-1]] == _COMMA) | (np.diff(label_lines) > 0)
    require(is_joined, f"is not joined to the label before it. {_FORM}", labels[1:])

    def whole_numbers(chosen: Array, cause: str) -> Array:
        found = numbers.take(chosen)
        require(found == np.abs(np.floor(found)), cause, chosen)
        return np.asarray(found.clip(0, _LARGEST_INDEX).astype(np.int32))

    filled = np.flatnonzero(n_labels + n_pairs)
    return Rows(
        first_line + filled,
        n_labels[filled],
        whole_numbers(
            labels,
            "does not list labels, which are whole numbers from 0 or 1. "
            "A file with one signed or measured target is not multi-label.",
        ),
        n_pairs[filled],
        whole_numbers(pairs, "must start with a feature's index, a whole number from 0 or 1."),
        numbers[1:].take(pairs),
    )
