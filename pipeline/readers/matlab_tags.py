"""Check a MATLAB v5 file's structure, because SciPy crashes the process on an invalid type tag."""

import struct
import zlib
from pathlib import Path

from labelgap.pipeline.readers import limits

_HEADER_BYTES = 128
_COMPRESSED = 15
_VALUE_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_SPARSE_CLASS = 5
_MATRIX_CLASSES = range(_SPARSE_CLASS, 16)
_COMPLEX_FLAG, _LOGICAL_FLAG = 0x800, 0x200


def check_tags(content: bytes, path: Path) -> None:
    """Raise an error if a numeric matrix is malformed or the file unpacks past the size limit."""
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    start, unpacked = _HEADER_BYTES, 0
    while start < len(content):
        kind, size = struct.unpack_from(order + "II", content, start)
        variable = memoryview(content)[start : start + 8 + size]
        start += 8 + size
        if kind == _COMPRESSED:
            room = limits.MAX_BYTES + 1 - unpacked
            variable = memoryview(zlib.decompressobj().decompress(variable[8:], room))
        unpacked += len(variable)
        limits.check_bytes(path, unpacked)
        _check_matrix(variable, order)


def _check_matrix(variable: memoryview, order: str) -> None:
    [flags] = struct.unpack_from(order + "I", variable, 16)
    matrix_class = flags & 0xFF
    if matrix_class not in _MATRIX_CLASSES:
        if flags & _LOGICAL_FLAG:
            raise ValueError("a logical variable is not a matrix")
        return
    # Dimensions, name and values; two index arrays if sparse; imaginary parts if complex.
    n_elements = 3 + 2 * (matrix_class == _SPARSE_CLASS) + bool(flags & _COMPLEX_FLAG)
    start = 24
    for _ in range(n_elements):
        kind, size = struct.unpack_from(order + "II", variable, start)
        if kind >> 16:  # A small element keeps its size and its data inside the tag.
            kind, size = kind & 0xFFFF, 0
        if kind not in _VALUE_TYPES or start + 8 + size > len(variable):
            raise ValueError("a matrix has an invalid type or length")
        start += 8 + size + -size % 8
