import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.readers import limits

X = np.arange(15).reshape(5, 3)
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [0, 1]])
PIECES = {"X_data": [7], "X_indices": [2], "X_indptr": [0, 0, 1, 1, 1, 1], "X_shape": [5, 3]}


@pytest.fixture
def load(tmp_path):
    def load(**variables):
        np.savez_compressed(tmp_path / "d.npz", **variables)
        return load_dataset(tmp_path / "d.npz")

    return load


def save_dense(path, matrix):
    np.savez(path, np.asfortranarray(matrix))


def save_as(layout):
    return lambda path, matrix: sparse.save_npz(path, layout(matrix))


SAVERS = [save_dense, *map(save_as, [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])]


@given(data=st.data(), shape=st.tuples(*[st.integers(1, 4)] * 3))
def test_round_trip(tmp_path_factory, data, shape):
    numbers = st.floats(allow_infinity=False)
    features = data.draw(arrays(float, shape[:2], elements=numbers))
    labels = data.draw(arrays(float, shape[::2], elements=st.sampled_from([0, 1, np.nan])))
    folder = tmp_path_factory.mktemp("round")
    data.draw(st.sampled_from(SAVERS))(folder / "X.npz", features)
    data.draw(st.sampled_from(SAVERS))(folder / "Y.npz", labels)
    np.savez(folder.with_suffix(".npz"), X=features, Y=labels)
    for dataset in map(load_dataset, (folder, folder.with_suffix(".npz"))):
        assert_array_equal(dense(dataset.X), features)
        assert_array_equal(dataset.Y, labels)


def test_a_file_for_each_matrix_of_a_split(tmp_path):
    for name, matrix in {"X.trn": X[:3], "Y.trn": Y[:3], "X.tst": X[3:], "Y.tst": Y[3:]}.items():
        sparse.save_npz(tmp_path / f"{name}.npz", sparse.csr_matrix(matrix))
    data = load_dataset(tmp_path)
    assert (data.n_train, data.X.format) == (3, "csr")
    assert_array_equal(np.hstack([dense(data.X), data.Y]), np.hstack([X, Y]))


def test_a_file_for_each_part(tmp_path):
    np.savez(tmp_path / "train_data.npz", X=X[:3], Y=Y[:3])
    np.savez(tmp_path / "test_data.npz", X=X[3:], Y=Y[3:])
    data = load_dataset(tmp_path)
    assert data.n_train == 3
    assert_array_equal(np.hstack([data.X, data.Y]), np.hstack([X, Y]))


def test_one_matrix_is_divided_by_labels(tmp_path):
    sparse.save_npz(tmp_path / "d.npz", sparse.csr_matrix(np.hstack([X, Y])))
    assert_array_equal(load_dataset(tmp_path / "d.npz", -2).Y, Y)


def test_sparse_pieces_names_and_signs(load):
    data = load(**PIECES, y=2 * Y[:, 0] - 1, label_names=[b"sea"], feature_names=list("abc"))
    assert (data.X.nnz, data.X[1, 2]) == (1, 7)
    assert (data.feature_names, data.label_names) == (list("abc"), ["sea"])
    assert_array_equal(data.Y, Y[:, :1])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": sparse.csr_matrix(X), "Y": Y}, "X must be .* a pickle.*save_npz"),
        ({"X": X, "Y": Y - Y[::-1]}, "both -1 and 0"),
        ({"arr_0": X, "arr_1": Y}, "usual names.* arr_0"),
        (PIECES | {"Y": Y, "X_indices": [3]}, "X is damaged"),
        (PIECES | {"Y": Y, "X_indptr": [0, 9, 0, 0, 0, 0]}, "do not ascend"),
        (PIECES | {"Y": Y, "X_shape": [5, 10**9]}, "2,000,000 columns"),
    ],
)
def test_a_bad_file_is_explained(load, variables, message):
    with pytest.raises(InputError, match=message):
        load(**variables)


def test_an_archive_that_expands_is_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="once unpacked"):
        load(X=np.zeros((5, 1000)), Y=Y)


@pytest.mark.parametrize(
    ("method", "message"),
    [(zipfile.ZIP_STORED, "too short for its shape"), (zipfile.ZIP_BZIP2, "other than deflate")],
)
def test_a_header_is_not_believed(tmp_path, method, message):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "d.npz", "w", method) as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "d.npz")
