"""The variables of a MATLAB v7.3 file, which is HDF5 with each array's axes reversed."""

import io
import math
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers import limits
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

_PLAIN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}
_CHECKSUM_BYTES = 4


def list_variables(content: bytes, path: Path) -> dict[str, Variable]:
    file = _File(content, path)
    variables = {}
    pending = [("", file.root, 0)]
    for name, node, depth in pending:
        is_struct = isinstance(node, h5py.Group) and "MATLAB_sparse" not in node.attrs
        if is_struct and depth <= limits.MAX_STRUCT_DEPTH:
            limits.check_variables(path, len(pending) + len(node))
            # MATLAB keeps the contents of cells and objects in groups such as #refs#.
            fields = [field for field in node if not field.startswith("#")]
            pending += [(f"{name}.{field}", _child(node, field), depth + 1) for field in fields]
        else:
            variables[name[1:]] = file.describe(node)
    return variables


def _child(group: Any, name: str) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"{name} is a link, and links are not followed")
    return group[name]


def _attribute(node: Any, name: str) -> Any:
    """Skip values of variable length. MATLAB's are fixed, and a damaged one can crash HDF5."""
    if name not in node.attrs or node.attrs.get_id(name).dtype.kind not in "biufS":
        return None
    return np.asarray(node.attrs[name]).item()


class _File:
    """Reads arrays within one allowance of unpacked bytes."""

    def __init__(self, content: bytes, path: Path) -> None:
        self.root = h5py.File(io.BytesIO(content), "r")
        self._path = path
        self._unpacked = 0

    def describe(self, node: Any) -> Variable:
        if isinstance(node, h5py.Group) and "MATLAB_sparse" in node.attrs:
            n_rows = int(_attribute(node, "MATLAB_sparse"))
            shape = n_rows, _child(node, "jc").size - 1
            if "data" in node and _child(node, "data").dtype.names:
                return Variable(COMPLEX, shape)
            return Variable(SPARSE, shape, partial(self._sparse, node, shape))
        if not isinstance(node, h5py.Dataset) or "MATLAB_object_decode" in node.attrs:
            return Variable("a MATLAB object")
        if _attribute(node, "MATLAB_empty") or not node.size:
            return Variable("empty")
        shape = node.shape[::-1]
        if h5py.check_ref_dtype(node.dtype) is h5py.Reference:
            return Variable(CELLS, shape, partial(self._cells_of_text, node))
        if node.dtype.kind not in "biuf":
            return Variable(COMPLEX if node.dtype.names else f"of type {node.dtype}", shape)
        if _attribute(node, "MATLAB_class") == b"char":
            return Variable(TEXT, shape, lambda: character_rows(self._read(node), shape[0]))
        return Variable(DENSE, shape, lambda: self._read(node).T)

    def _sparse(self, group: Any, shape: tuple[int, int]) -> Matrix:
        # A matrix of zeros has only jc.
        values, rows, starts = (
            self._read(_child(group, name)).ravel() if name in group else np.zeros(0, int)
            for name in ("data", "ir", "jc")
        )
        return compressed_rows(values, rows, starts, shape[::-1]).T

    def _cells_of_text(self, dataset: Any) -> list[str]:
        if dataset.size != max(dataset.shape):
            return []
        return strings_in(self.describe(self.root[cell]) for cell in self._read(dataset).flat)

    def _read(self, dataset: Any) -> Array:
        if dataset.external or dataset.is_virtual:
            raise ValueError("its values are kept in another file")
        chunk = dataset.chunks or dataset.shape
        n_chunks = math.prod(-(-n // max(k, 1)) for n, k in zip(dataset.shape, chunk, strict=True))
        chunk_bytes = math.prod(chunk) * dataset.dtype.itemsize
        self._unpacked += n_chunks * chunk_bytes
        limits.check_bytes(self._path, self._unpacked)
        limits.check_chunks(self._path, n_chunks)
        if dataset.chunks:
            self._check_packing(dataset, n_chunks, chunk_bytes)
        return np.asarray(dataset[()])

    def _check_packing(self, dataset: Any, n_chunks: int, chunk_bytes: int) -> None:
        """HDF5 unpacks a chunk to its end, whatever size the chunk should have."""
        settings = dataset.id.get_create_plist()
        filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
        if len(_PLAIN_FILTERS.intersection(filters)) < len(filters):
            raise InputError(f"{self._path} is compressed in a way that MATLAB does not use.")
        if h5py.h5z.FILTER_DEFLATE not in filters:
            return
        if dataset.id.get_num_chunks() > n_chunks:
            raise ValueError("it has more chunks than its size allows")
        skipped = 1 << filters.index(h5py.h5z.FILTER_DEFLATE)

        def check(chunk: Any) -> None:
            limits.check_bytes(self._path, chunk.size)
            mask, packed = dataset.id.read_direct_chunk(chunk.chunk_offset)
            if not mask & skipped:
                packed = zlib.decompressobj().decompress(packed, chunk_bytes + 2 * _CHECKSUM_BYTES)
            if not 0 <= len(packed) - chunk_bytes <= _CHECKSUM_BYTES:
                raise ValueError("a chunk does not unpack to the size that it declares")

        dataset.id.chunk_iter(check)
