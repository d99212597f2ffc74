import struct
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matlab_files import VERSIONS, save_matlab
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.readers import limits

X = np.arange(200, 215, dtype=np.uint8).reshape(5, 3)
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [0, 1]])


@pytest.fixture(params=VERSIONS)
def load(tmp_path, request):
    def load(**variables):
        save_matlab(tmp_path / "d.mat", variables, request.param)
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


@pytest.mark.filterwarnings("ignore:.*0 is read as unknown")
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
        ({"A": X, "B": Y}, r"it has: A \(an array of numbers of size 5×3\), B"),
        ({"X": X, "data": X, "Y": Y}, "X and data could each be the features"),
        ({"X": np.ones((5, 2, 2)), "Y": Y}, "X must be a matrix .* 5×2×2"),
        ({"X": X, "Y": np.array(list("abcde"), object)}, "Y must be .* a cell array"),
        ({"data": X, "target": Y[:4]}, "data is 5×3, target is 4×2"),
        ({"data": X[:2], "target": Y[:2]}, "square"),
        ({"data": X, "target": "words"}, "target must be a matrix of numbers"),
        ({"data": X * 1j, "target": Y}, "data must be a matrix of numbers, but it is .*complex"),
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
    [
        (b"MATLAB 7.3".ljust(124) + b"\0\2IM", r"v7\.3, but no HDF5"),
        (b"just some words", "not a MATLAB file"),
        (b"# Created by Octave 9.2.0", "Octave's text format"),
    ],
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


@pytest.mark.parametrize(
    "variables",
    [
        {"Xtrn": X[:3], "Ytrn": Y[:3].T, "Xtst": X[3:], "Ytst": Y[3:].T},
        {"data": {"X": X[:3], "Y": Y[:3], "Xt": X[3:], "Yt": Y[3:]}},
        {"train": {"fea": X[:3], "gnd": Y[:3]}, "test": {"fea": X[3:], "gnd": Y[3:]}},
        {"X": {"train": X[:3], "test": X[3:]}, "Y": {"train": Y[:3], "test": Y[3:]}, "n": 5},
    ],
)
def test_usual_names_and_structs(load, variables):
    data = load(**variables)
    assert data.n_train == 3
    assert_array_equal(data.X, X)
    assert_array_equal(data.Y, Y)


def test_names_come_from_cells_or_characters(load):
    features = np.array(["one  ", "two  ", "three"])
    data = load(X=X, Y=Y, labels=np.array(["sea", "café"], object), featureNames=features)
    assert (data.feature_names, data.label_names) == (["one", "two", "three"], ["sea", "café"])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": X, "Y": Y, "partial_labels": Y}, "X, Y are read, and not partial_labels"),
        ({"X": X, "Y": Y, "class_name": np.array(["a", "a"], object)}, "labels are numbered"),
        ({"X": X[:3], "Y": Y[:3]}, "Each row of X is read as an example"),
        ({"X": X, "Y": Y - Y[::-1]}, r"0 is read as unknown \(4 of 10 cells"),
    ],
)
def test_a_choice_is_announced(load, variables, message):
    with pytest.warns(UserWarning, match=message):
        assert load(**variables).label_names == ["label1", "label2"]


@pytest.mark.parametrize("version", ["4", *VERSIONS])
@given(
    features=arrays(st.sampled_from(["f8", "f4", "i2", "u1"]), (5, 3)).filter(
        lambda cells: not np.isinf(cells).any()
    ),
    labels=arrays(float, (5, 2), elements=st.sampled_from([0, 1, nan])),
    forms=st.tuples(*[st.sampled_from([np.asarray, np.transpose, sparse.csc_matrix])] * 2),
)
def test_round_trip(tmp_path_factory, version, features, labels, forms):
    path = tmp_path_factory.getbasetemp() / "round.mat"
    with np.errstate(invalid="ignore"):
        save_matlab(path, {"X": forms[0](features), "Y": forms[1](labels)}, version)
    data = load_dataset(path)
    assert_array_equal(dense(data.X), features)
    assert_array_equal(data.Y, labels)


@pytest.mark.parametrize(("declared", "message"), [(2**31, "too large"), (64, "more than it decl")])
def test_a_packed_variable_is_held_to_its_declared_size(tmp_path, declared, message):
    packed = zlib.compress(struct.pack("<II", 14, declared) + bytes(10**6))
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed))
    (tmp_path / "d.mat").write_bytes(header + packed)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "d.mat")


def add_overlong_chunk(file, _):
    dataset = file.create_dataset("X", (3, 5), "f8", chunks=(3, 5), compression="gzip")
    dataset.id.write_direct_chunk((0, 0), zlib.compress(bytes(10**6)))


def add_dataset(shape, **options):
    return lambda file, _: file.create_dataset("X", shape, "f8", **options)


@pytest.mark.parametrize(
    ("add_features", "message"),
    [
        (add_dataset((10**9, 5), chunks=True), "2,000,000 columns"),
        (add_dataset((3, 5), chunks=(2**14, 2**14), maxshape=(None, None)), "bytes, once unpacked"),
        (add_dataset((10**5, 5), chunks=(1, 1)), "100,000 HDF5 chunks"),
        (add_dataset((3, 5), compression="lzf"), "compressed in a way"),
        (add_overlong_chunk, "does not unpack to the size"),
        (lambda file, other: file.update(X=h5py.ExternalLink(other, "X")), "links are not follow"),
        (lambda file, other: file.create_dataset("X", (3, 5), "u1", external=other), "another f"),
    ],
)
def test_hdf5_stays_within_the_file_and_the_limits(tmp_path, add_features, message):
    save_matlab(tmp_path / "other.mat", {"X": X}, "7.3")
    with h5py.File(tmp_path / "d.mat", "w") as file:
        file["Y"] = Y.T
        add_features(file, str(tmp_path / "other.mat"))
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "d.mat")


def test_attributes_of_variable_length_are_not_read(tmp_path):
    path = tmp_path / "d.mat"
    with h5py.File(path, "w") as file:
        file["X"], file["Y"] = X.T, Y.T
        file["X"].attrs["MATLAB_class"] = "uint8"
    # HDF5 keeps such values in a heap with this signature.
    path.write_bytes(path.read_bytes().replace(b"GCOL", b"????"))
    assert_array_equal(load_dataset(path).X, X)
