"""A damaged file gives a valid dataset or an InputError, and nothing else."""

import gzip
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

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


def matlab_file(compress):
    stream = io.BytesIO()
    variables = {"data": sparse.csc_matrix(np.eye(3)), "target": [[1, -1, 0]]}
    savemat(stream, variables, do_compression=compress)
    return stream.getvalue()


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
    "packed.mat": matlab_file(compress=True),
    "plain.mat": matlab_file(compress=False),
}
INSERTIONS = st.binary(max_size=2) | st.text("{},;'\"%?\\\n 019-.e", max_size=3).map(str.encode)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FILES)
@settings(max_examples=100)
@given(data=st.data())
def test_mutated_file(tmp_path_factory, name, data):
    content = bytearray(FILES[name])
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
