"""Write MATLAB files. Version 7.3 follows the layout that MATLAB gives HDF5."""

import h5py
import numpy as np
from scipy import sparse
from scipy.io import savemat

VERSIONS = ["5", "7", "7.3"]


def save_matlab(path, variables, version):
    if version != "7.3":
        savemat(path, variables, format=min(version, "5"), do_compression=version == "7")
        return
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _write(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def _write(group, name, value):
    kind = "double"
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, inner in value.items():
            _write(node, field, inner)
    elif sparse.issparse(value):
        node, value = group.create_group(name), sparse.csc_matrix(value)
        node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        node["jc"] = value.indptr.astype("u8")
        if value.nnz:
            node["ir"], node["data"] = value.indices.astype("u8"), value.data.astype(float)
    else:
        array = np.atleast_2d(value)
        if array.dtype == object:
            store, kind = group.file.require_group("#refs#"), "cell"
            cells = [_write(store, str(len(store)), cell).ref for cell in array.flat]
            array = np.array(cells, h5py.ref_dtype).reshape(array.shape)
        elif array.dtype.kind == "U":
            array, kind = array.view("u4").reshape(array.size, -1).astype("u2"), "char"
        elif array.dtype == bool:
            array, kind = array.astype("u1"), "logical"
        node = group.create_dataset(name, data=array.T, compression="gzip")
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node
