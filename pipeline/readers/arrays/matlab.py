"""MATLAB files of every version."""

import io
from pathlib import Path

from scipy import sparse
from scipy.io import matlab

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arrays import matlab_v5
from labelgap.pipeline.readers.arrays.matrices import read_variables
from labelgap.pipeline.readers.arrays.variables import (
    COMPLEX,
    DENSE,
    SPARSE,
    TEXT,
    Variable,
    reporting_damage,
)
from labelgap.pipeline.readers.files import read_bytes
from labelgap.pipeline.readers.table import Table

_HDF5_SIGNATURE, _HDF5_OFFSETS = b"\x89HDF\r\n\x1a\n", (0, 512)


def read_matlab(path: Path) -> Table:
    content = read_bytes(path)
    with reporting_damage(path, "a MATLAB file"):
        variables = _list_variables(content, path)
    return read_variables(variables, path, is_matlab=True)


def _list_variables(content: bytes, path: Path) -> dict[str, Variable]:
    if content.startswith(b"# Created by Octave"):
        raise InputError(f"{path} is in Octave's text format. Save it again with -v7.")
    if any(content.startswith(_HDF5_SIGNATURE, offset) for offset in _HDF5_OFFSETS):
        from labelgap.pipeline.readers.arrays import matlab_v73  # Loads HDF5.

        return matlab_v73.list_variables(content, path)
    major_version, _ = matlab.matfile_version(io.BytesIO(content))
    if major_version == 0:
        return _list_version_4(content)
    if major_version == 1:
        return matlab_v5.list_variables(content, path)
    raise ValueError("it has the header of v7.3, but no HDF5 data")


def _list_version_4(content: bytes) -> dict[str, Variable]:
    """Version 4 has no compression, so nothing in it is larger than the file."""
    variables = {}
    for name, array in matlab.loadmat(io.BytesIO(content), spmatrix=False).items():
        kind = {"U": TEXT, "c": COMPLEX}.get(array.dtype.kind, DENSE)
        if kind == DENSE and sparse.issparse(array):
            kind = SPARSE
        load = array.tolist if kind == TEXT else array.copy
        variables[name] = Variable(kind, array.shape, load)
    return variables
