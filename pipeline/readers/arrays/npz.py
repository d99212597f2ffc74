"""NumPy archives: dense arrays, and sparse matrices as SciPy saves them. Nothing is unpickled."""

import io
import math
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arrays.matrices import read_variables
from labelgap.pipeline.readers.arrays.variable_names import role_of
from labelgap.pipeline.readers.arrays.variables import (
    COMPLEX,
    DENSE,
    SPARSE,
    TEXT,
    Variable,
    as_floats,
    compressed_rows,
    reporting_damage,
)
from labelgap.pipeline.readers.files import read_bytes, unpacked_name
from labelgap.pipeline.readers.limits import check_archive, check_variables
from labelgap.pipeline.readers.table import Table

_PICKLED = "a pickle, which could run code (save a sparse matrix with scipy.sparse.save_npz)"
_KINDS = {"U": TEXT, "S": TEXT, "c": COMPLEX, "O": _PICKLED} | dict.fromkeys("biuf", DENSE)
_SPARSE_PIECES = ("data", "shape", "format", "indices", "indptr", "row", "col", "_is_array")


def read_npz(path: Path) -> Table:
    return read_variables(_list_variables(path), path, is_matlab=False)


def are_single_matrices(files: Sequence[Path]) -> bool:
    """Tell whether files are named for features and for labels, like X.trn.npz and Y.trn.npz."""
    if any(unpacked_name(file).suffix != ".npz" for file in files):
        return False
    roles = [role_of(_variable_name(file)) for file in files]
    return {role[1] for role in roles if role} == {"features", "labels"}


def _variable_name(file: Path) -> str:
    return unpacked_name(file).stem.replace(".", "_")


def read_npz_files(folder: Path, files: Sequence[Path]) -> Table:
    """Read a folder with a file for each matrix, since SciPy saves one matrix to a file."""
    variables = {}
    for file in files:
        found = _list_variables(file)
        if len(found) != 1:
            raise InputError(f"{file} is named for one matrix, but it holds {len(found)}.")
        [variables[_variable_name(file)]] = found.values()
    return read_variables(variables, folder, is_matlab=False)


def _list_variables(path: Path) -> dict[str, Variable]:
    content = read_bytes(path)
    with reporting_damage(path, "a NumPy .npz archive"):
        archive = ZipFile(io.BytesIO(content))
        check_archive(path, archive)
        check_variables(path, len(archive.infolist()))
        variables = {
            member.filename.removesuffix(".npy"): _describe(archive, member)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        for prefix in [name.removesuffix("shape") for name in variables if name.endswith("shape")]:
            if prefix + "data" in variables and {prefix + "format", prefix + "indptr"} & {
                *variables
            }:
                names = [name for name in _SPARSE_PIECES if prefix + name in variables]
                pieces = {name: variables.pop(prefix + name) for name in names}
                variables[re.sub(r"[\W_]+$", "", prefix) or "matrix"] = _describe_sparse(pieces)
    return variables


def _describe(archive: ZipFile, member: ZipInfo) -> Variable:
    with archive.open(member) as stream:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
    kind = _KINDS.get(dtype.kind, f"an array of {dtype}")
    if kind not in (DENSE, TEXT):
        return Variable(kind)
    if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
        raise ValueError(f"{member.filename} is too short for its shape, {shape}")

    def load() -> Array:
        with archive.open(member) as stream:
            return npy.read_array(stream, allow_pickle=False)

    if kind == TEXT:
        return Variable(kind, shape, lambda: _strings(load()))
    shape = (*shape, 1) if len(shape) == 1 else shape
    return Variable(kind, shape, lambda: load().reshape(shape))


def _strings(array: Array) -> list[str]:
    return [
        text.decode(errors="replace") if isinstance(text, bytes) else text
        for text in array.ravel().tolist()
    ]


def _describe_sparse(pieces: dict[str, Variable]) -> Variable:
    if pieces["data"].kind != DENSE:
        return Variable(pieces["data"].kind)
    if pieces["shape"].shape != (2, 1):
        return Variable("a sparse array without two axes")
    shape = tuple(map(int, pieces["shape"].load().ravel()))
    if "format" in pieces:
        [layout] = pieces["format"].load()
    else:
        layout = "csr" if pieces["indptr"].shape[0] == shape[0] + 1 else "csc"
    if layout not in ("csr", "csc", "coo"):
        return Variable(f"sparse in the {layout!r:.20} layout (save it after calling tocsr)")
    return Variable(SPARSE, shape, partial(_sparse, pieces, layout, shape))


def _sparse(pieces: dict[str, Variable], layout: str, shape: tuple[int, ...]) -> Matrix:
    names = ("data", "row", "col") if layout == "coo" else ("data", "indices", "indptr")
    values, first, second = (np.ravel(pieces[name].load()) for name in names)
    if layout == "coo":
        return sparse.coo_matrix((as_floats(values), (first, second)), shape=shape)
    if layout == "csc":
        return compressed_rows(values, first, second, shape[::-1]).T
    return compressed_rows(values, first, second, shape)
