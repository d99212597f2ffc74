"""A damaged file gives a valid dataset or an InputError, and nothing else."""

import gzip
import io
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matlab_files import VERSIONS, save_matlab
from scipy import sparse

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset

ARFF = b"""@relation 'r: -C -1'
@attribute x numeric
@attribute c {'a b',c,d}
@attribute s string
@attribute y {0,1}
@data
1.5,'a b',"t",1 % note
{0 2,1 d,3 ?},{2}
{}
"""
XML = b'<?xml version="1.0" encoding="utf-8"?><labels><label name="y"/></labels>'
LIBSVM = b"0,2 1:0.5 3:1 # note\n 2:-1e3\n1 qid:4 0:1\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    X, Y = sparse.csr_matrix(np.eye(3)), np.array([[1, -1, 0]])
    struct = {"set": {"data": X, "target": Y, "label_names": np.array(["a"], object)}}
    for version in VERSIONS:
        save_matlab(folder / f"v{version}.mat", struct, version)
    save_matlab(folder / "v4.mat", {"X": X, "Y": Y}, "4")
    pieces = {f"X_{name}": getattr(X, name) for name in ("data", "indices", "indptr", "shape")}
    np.savez(folder / "d.npz", Y=Y > 0, **pieces)
    # The header of v5 holds the time of writing.
    return FILES | {
        file.name: re.sub(rb"(?<=Created on: ).{24}", b"." * 24, file.read_bytes())
        for file in folder.iterdir()
    }


def zip_file():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("d.arff"), ARFF, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


FILES = {
    "d.arff": ARFF,
    "d.xml": XML,
    "d.arff.gz": gzip.compress(ARFF, mtime=0),
    "d.arff.zip": zip_file(),
    "d.csv": b'x,c,y\n1.5,"a, b",1\n,c,\n2,d,no\n',
    "d.svm": LIBSVM,
    "d.txt": b"3 4 3\n" + LIBSVM,
}
INSERTIONS = st.binary(max_size=2) | st.text("{},:#;'\"%?\\\n 019-.e", max_size=3).map(str.encode)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*FILES, "d.npz", *(f"v{v}.mat" for v in ("4", *VERSIONS))])
@settings(max_examples=100)
@given(data=st.data())
def test_mutated_file(tmp_path_factory, files, name, data):
    content = bytearray(files[name])
    for _ in range(data.draw(st.integers(1, 3))):
        start, inserted = data.draw(st.integers(0, len(content))), data.draw(INSERTIONS)
        removed = data.draw(st.sampled_from([len(inserted), 0, 1, 5, len(content)]))
        content[start : start + removed] = inserted
    path = tmp_path_factory.mktemp("mutated") / name
    path.write_bytes(content)
    if name == "d.xml":
        path = path.with_suffix(".arff")
        path.write_bytes(ARFF)
    try:
        dataset = load_dataset(path, -1 if name == "d.csv" else None)
    except InputError as error:
        assert str(path.parent) in str(error)
    else:
        assert dataset.X.shape == (len(dataset.Y), len(dataset.feature_names))
        assert not np.isinf(dense(dataset.X)).any()
        assert np.isin(np.nan_to_num(dataset.Y), (0, 1)).all()
