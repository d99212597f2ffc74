"""The variables of a MATLAB file from v5 to v7, after MathWorks' "MAT-File Format".

SciPy's reader is not used: an invalid tag crashes it, and it allocates whatever a header claims.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.readers.arrays.variables import (
    CELLS,
    COMPLEX,
    DENSE,
    SPARSE,
    TEXT,
    Variable,
    character_rows,
    compressed_rows,
    strings_in,
)
from labelgap.pipeline.readers.limits import MAX_STRUCT_DEPTH, check_bytes, check_variables

_HEADER_BYTES, _TAG_BYTES = 128, 8
_DOUBLE, _COMPRESSED, _UTF8 = 9, 15, 16
# fmt: off
_NUMBER_TYPES = {
    1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8",
    _UTF8: "u1", 17: "u2", 18: "u4",
}
# fmt: on
_STRUCT, _OBJECT = "a struct", "a MATLAB object"
_CLASSES = {1: CELLS, 2: _STRUCT, 4: TEXT, 5: SPARSE} | dict.fromkeys(range(6, 16), DENSE)
_OPAQUE_CLASS, _COMPLEX_FLAG, _LOGICAL_FLAG = 17, 0x800, 0x200
_MAX_DIMENSIONS = 32


class _Element(NamedTuple):
    """A tagged run of bytes: numbers, or further elements."""

    type: int
    data: memoryview
    order: str

    def numbers(self) -> Array:
        if self.type not in _NUMBER_TYPES:
            raise ValueError(f"an array has the invalid type {self.type}")
        return np.frombuffer(self.data, self.order + _NUMBER_TYPES[self.type])

    def children(self) -> Iterator["_Element"]:
        start = 0
        while start + _TAG_BYTES <= len(self.data):
            kind, size = struct.unpack_from(self.order + "II", self.data, start)
            tag_bytes = _TAG_BYTES
            if kind >> 16:  # A small element keeps its size and its data inside the tag.
                kind, size, tag_bytes = kind & 0xFFFF, kind >> 16, 4
            start += tag_bytes
            if start + size > len(self.data):
                raise ValueError("it ends inside a variable")
            yield _Element(kind, self.data[start : start + size], self.order)
            start += size + (0 if kind == _COMPRESSED else -(tag_bytes + size) % 8)


def list_variables(content: bytes, path: Path) -> dict[str, Variable]:
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    stored = []
    for element in _Element(0, memoryview(content)[_HEADER_BYTES:], order).children():
        stored.append(element)
        check_variables(path, len(stored))
    check_bytes(path, sum(map(_unpacked_size, stored)))
    variables: dict[str, Variable] = {}
    pending = [("", _unpack(element), 0) for element in stored]
    for field, element, depth in pending:
        name, variable = _describe(element)
        name = field or name
        if variable.kind == _STRUCT and math.prod(variable.shape) == 1 and depth < MAX_STRUCT_DEPTH:
            for field, value in _fields(element):
                pending.append((f"{name}.{field}", value, depth + 1))
                check_variables(path, len(pending))
        elif name:  # The one with no name is MATLAB's store for its objects.
            variables[name] = variable
    return variables


def _unpacked_size(element: _Element) -> int:
    if element.type != _COMPRESSED:
        return len(element.data)
    tag = zlib.decompressobj().decompress(element.data, _TAG_BYTES)
    return _TAG_BYTES + int(struct.unpack(element.order + "II", tag)[1])


def _unpack(element: _Element) -> _Element:
    if element.type != _COMPRESSED:
        return element
    stream = zlib.decompressobj()
    # The spare room lets zlib reach the checksum.
    content = stream.decompress(element.data, _unpacked_size(element) + _TAG_BYTES)
    if stream.unconsumed_tail:
        raise ValueError("a variable unpacks to more than it declares")
    return next(element._replace(data=memoryview(content)).children())


def _describe(matrix: _Element) -> tuple[str, Variable]:
    if not matrix.data:
        return "", Variable("empty")
    first, second, third = islice(matrix.children(), 3)
    flags = int(first.numbers()[0])
    if flags & 0xFF == _OPAQUE_CLASS:
        return _text(second), Variable(_OBJECT)
    shape = tuple(second.numbers()[:_MAX_DIMENSIONS].astype(int, casting="same_kind").tolist())
    kind = COMPLEX if flags & _COMPLEX_FLAG else _CLASSES.get(flags & 0xFF, _OBJECT)
    loaders: dict[str, Callable[..., object]] = {
        DENSE: _dense,
        SPARSE: partial(_sparse, is_logical=bool(flags & _LOGICAL_FLAG)),
        TEXT: _rows_of_text,
        CELLS: _cells_of_text,
    }
    if kind not in loaders:
        return _text(third), Variable(kind, shape)
    return _text(third), Variable(kind, shape, partial(loaders[kind], matrix, shape))


def _contents(matrix: _Element) -> Iterator[_Element]:
    """Return what follows a matrix's flags, dimensions and name."""
    return islice(matrix.children(), 3, None)


def _fields(matrix: _Element) -> Iterator[tuple[str, _Element]]:
    contents = _contents(matrix)
    length, names = islice(contents, 2)
    step = int(length.numbers()[0])
    for start, value in zip(range(0, len(names.data), step or 1), contents, strict=True):
        yield _text(names._replace(data=names.data[start : start + step])), value


def _text(element: _Element) -> str:
    return bytes(element.data[:256]).partition(b"\0")[0].decode(errors="replace")


def _dense(matrix: _Element, shape: tuple[int, ...]) -> Array:
    [values] = islice(_contents(matrix), 1)
    return values.numbers().reshape(shape, order="F")


def _sparse(matrix: _Element, shape: tuple[int, ...], is_logical: bool) -> Matrix:
    rows, starts, values = islice(_contents(matrix), 3)
    # MATLAB tags logical values as doubles, yet writes a byte for each.
    in_bytes = is_logical and values.type == _DOUBLE and len(values.data) <= len(rows.numbers())
    numbers = np.frombuffer(values.data, "u1") if in_bytes else values.numbers()
    return compressed_rows(numbers, rows.numbers(), starts.numbers(), shape[::-1]).T


def _rows_of_text(matrix: _Element, shape: tuple[int, ...]) -> list[str]:
    [values] = islice(_contents(matrix), 1)
    codes = values.numbers()
    if values.type == _UTF8:
        codes = np.frombuffer(str(values.data, "utf-8", "replace").encode("utf-32-le"), "<u4")
    return character_rows(codes, shape[0])


def _cells_of_text(matrix: _Element, shape: tuple[int, ...]) -> list[str]:
    return strings_in(_describe(cell)[1] for cell in islice(_contents(matrix), max(shape)))
