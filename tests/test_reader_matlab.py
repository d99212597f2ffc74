import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.readers import limits

X = np.arange(200, 215, dtype=np.uint8).reshape(5, 3)
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [0, 1]])


@pytest.fixture
def load(tmp_path):
    def load(**variables):
        savemat(tmp_path / "d.mat", variables)
        return load_dataset(tmp_path / "d.mat")

    return load


@pytest.mark.parametrize("features", [X, X.T, sparse.csc_matrix(X.astype(float))])
@pytest.mark.parametrize("labels", [Y, Y.T, 2 * Y.T - 1, sparse.csc_matrix(Y.astype(bool))])
def test_any_orientation_and_coding(load, features, labels):
    data = load(data=features, target=labels)
    assert (data.X.dtype, data.n_train) == (np.float64, None)
    assert sparse.issparse(data.X) == sparse.issparse(features)
    assert_array_equal(dense(data.X), X)
    assert_array_equal(data.Y, Y)


def test_zero_is_unknown_in_both_parts_if_either_is_signed(load):
    # The training labels are square, so only the test part shows their orientation.
    data = load(
        train_data=X[:2],
        train_target=[[1, 1], [0, 1]],
        test_data=X[2:],
        test_target=2 * Y[2:].T - 1,
    )
    assert data.n_train == 2
    assert_array_equal(data.Y, [[1, nan], [1, 1], *Y[2:]])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"stuff": X}, "it has: stuff"),
        ({"data": X, "target": Y[:4]}, "data is 5×3, target is 4×2"),
        ({"data": X[:2], "target": Y[:2]}, "square"),
        ({"data": X, "target": "words"}, "target must be a matrix of numbers"),
        ({"data": X * 1j, "target": Y}, "complex"),
        ({"data": X, "target": 3 * Y - 1}, "example 1, column 'label1': 2 is not a label"),
        ({"data": np.where(X == 204, np.inf, X), "target": Y}, "example 2, column 'feature2'"),
    ],
)
def test_a_bad_file_is_explained(load, variables, message):
    with pytest.raises(InputError, match=message):
        load(**variables)


def test_a_huge_sparse_matrix_is_refused(load):
    with pytest.raises(InputError, match=f"limit of {limits.MAX_COLUMNS:,}"):
        load(data=sparse.csc_matrix((10**9, 5)), target=Y)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"MATLAB 7.3".ljust(124) + b"\0\2IM", r"v7\.3"), (b"just some words", "not a MATLAB file")],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "d.mat").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "d.mat")


def test_an_invalid_type_tag_does_not_crash(tmp_path):
    path = tmp_path / "d.mat"
    savemat(path, {"data": X, "target": Y})
    content = bytearray(path.read_bytes())
    content[content.index(X.tobytes("F")) - 8] = 0
    path.write_bytes(content)
    with pytest.raises(InputError, match="invalid type"):
        load_dataset(path)
