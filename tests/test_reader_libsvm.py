import bz2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.readers import limits, lines

CLEAN = "0,2 1:0.5 3:2\n 2:-1\n1\n"
X, Y = [[0.5, 0, 2], [0, -1, 0], [0, 0, 0]], [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


@pytest.fixture
def load(tmp_path):
    def load(content, name="d.svm"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path / name)

    return load


@pytest.mark.parametrize("name", ["d.svm", "d.txt", "d"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", " \r\n").encode("utf-16"),
        "\ufeff# made: 12:30\n\n2, 0,0\t3:2e0  1:+.5 # first\n2:-1\n\n1.0",
        "1,3 0:0.5 2:2\n 1:-1\n2\n",
        "3 3 3\n0,2 0:0.5 2:2\n 1:-1\n\n1\n\n",
        "3 3 3\n1,3 1:0.5 3:2\n 2:-1\n2",
    ],
)
def test_spellings_give_the_same_result(load, content, name):
    data = load(content, name)
    assert_array_equal(data.X.toarray(), X)
    assert_array_equal(data.Y, Y)


def test_columns_keep_their_numbers(load):
    with pytest.warns(UserWarning, match="qid"):
        data = load("0 qid:7 2:1\n")
    assert (data.feature_names, data.label_names) == (["feature1", "feature2"], ["label0"])


def test_a_pair_shares_its_numbering(tmp_path):
    (tmp_path / "set_train.bz2").write_bytes(bz2.compress(b"0 0:1 1:2\n"))
    (tmp_path / "set_test.bz2").write_bytes(bz2.compress(b"2 3:4\n"))
    (tmp_path / "README.txt").write_text("The train and test files.")
    (tmp_path / "empty").touch()
    data = load_dataset(tmp_path)
    assert data.n_train == 1
    assert_array_equal(data.X.toarray(), [[1, 2, 0, 0], [0, 0, 0, 4]])
    assert_array_equal(data.Y, [[1, 0, 0], [0, 0, 1]])


def test_a_pair_that_declares_different_widths(tmp_path):
    (tmp_path / "set.trn").write_text("1 2 2\n0 1:1\n")
    (tmp_path / "set.tst").write_text("1 4 2\n1 3:1\n")
    with pytest.warns(UserWarning, match="declares 2 features and .* 4"):
        assert_array_equal(load_dataset(tmp_path).X.toarray(), [[0, 1, 0, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("block", [1, 1000])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:x", "'2:x' is not made of numbers"),
        ("sea 2:1", "'sea' is not made of numbers"),
        ("1 2:", "'2:' is not an index:value pair"),
        ("1 2:3:4", "'2:3:4' is not an index:value pair"),
        ("1 2:0,5", "'2:0,5' is not an index:value pair"),
        ("0:1,2:1 3:1", "'0:1,2:1' is not an index:value pair"),
        ("1 2:1 7", "'7' is not an index:value pair"),
        ("1 2 3:1", "'2' is not joined"),
        ("-1 2:1", "'-1' does not list labels.*not multi-label"),
        ("0.5 2:1", "'0.5' does not list labels"),
        ("1 1.5:1", "'1.5:1' must start with a feature's index"),
        ("1 2:1 1:1 2:1", "index occurs twice"),
        ("1 2:inf", "not a finite number"),
    ],
)
def test_a_bad_row_is_named(load, monkeypatch, block, row, message):
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", block)
    with pytest.raises(InputError, match=f"d.svm, line 5.*{message}"):
        load(f"{CLEAN}# note\n{row}\n{CLEAN}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("4 4 3\n" + CLEAN, "line 1 declares 4 rows, but 3 follow"),
        ("2 4 3\n" + CLEAN, "line 1 declares 2 rows, but 3 follow"),
        ("3 4 2\n" + CLEAN, "line 2: number 2 is not among the 2 labels"),
        ("3 2 3\n" + CLEAN, "line 2: number 3 is not among the 2 features"),
        ("1 4\n0:1\n", "only features or only labels"),
        ("1:1\n", "no labels in any row"),
        ("# nothing\n", "no rows"),
        ("3 1000000000 3\n" + CLEAN, "2,000,000 columns"),
        ("1000000000 4 3\n" + CLEAN, "20,000,000 rows"),
        ("1 99999999999999999999:1\n", "2,000,000 columns"),
        ("1000000 1:1\n" * 300, "250,000,000 cells"),
    ],
)
def test_a_bad_file_is_explained(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize("name", ["d.svm", "d.arff"])
@pytest.mark.parametrize(("limit", "unit"), [("MAX_LINE_CHARACTERS", "1,"), ("MAX_ROWS", "\n")])
def test_endless_text_is_refused(load, monkeypatch, name, limit, unit):
    monkeypatch.setattr(limits, limit, 100)
    start = CLEAN if name == "d.svm" else "@attribute x real\n@data\n"
    with pytest.raises(InputError, match="limit of 100 "):
        load(start + unit * 200_000, name)


@pytest.mark.filterwarnings("ignore:.*a line of one space")
@pytest.mark.parametrize("has_sizes", [False, True])
@given(data=st.data(), shape=st.tuples(*[st.integers(1, 5)] * 3), zero_based=st.booleans())
def test_round_trip(tmp_path_factory, has_sizes, data, shape, zero_based):
    numbers = st.just(0.0) | st.floats(-1e300, 1e300)
    features = data.draw(arrays(float, shape[:2], elements=numbers))
    labels = data.draw(arrays(bool, shape[::2]))
    if not has_sizes:
        # Only the numbers in use can show the widths.
        row = data.draw(st.integers(0, shape[0] - 1))
        features[row, [0, -1]] = labels[row, [0, -1]] = 1
    path = tmp_path_factory.getbasetemp() / "round.svm"
    with path.open("wb") as stream:
        stream.write(b"%d %d %d\n" % shape if has_sizes else b"")
        options = {"multilabel": True, "zero_based": zero_based or has_sizes}
        dump_svmlight_file(features, labels.astype(np.int64), stream, **options)
    dataset = load_dataset(path)
    assert_allclose(dataset.X.toarray(), features, rtol=1e-15)
    assert_array_equal(dataset.Y, labels)
