import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from labelgap import from_signed
from labelgap.algorithms.labels import check_labels, label_masks

GAPPED = np.array([[1, np.nan], [0, 1]])


@pytest.mark.parametrize(
    "Y",
    [
        GAPPED.astype(np.float32),
        [[True, None], [0, 1.0]],
        sparse.csc_matrix(GAPPED),
        pd.DataFrame(GAPPED).astype("boolean"),
        np.ma.masked_equal([[1, 9], [0, 1]], 9),
    ],
)
def test_every_kind_of_table_gives_the_same_labels(Y):
    labels = check_labels(Y)
    assert labels.dtype == np.float64
    assert_array_equal(labels, GAPPED)
    assert_array_equal(label_masks(Y), [GAPPED == 1, GAPPED == 0])


@pytest.mark.parametrize("check", [check_labels, label_masks])
@pytest.mark.parametrize("value", [2, 0.5, np.inf])
def test_a_bad_cell_deep_in_a_large_matrix_is_named(check, value):
    Y = np.zeros((5000, 40))
    Y[4000, 3], Y[4321, 7] = np.nan, value
    with pytest.raises(ValueError, match=rf"Y\[4321, 7\] is {value}"):
        check(Y)


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ([[1, -1]], "from_signed"),
        (pd.DataFrame({"a": [1], "b": ["yes"]}), r"\(column 'b'\) is 'yes'"),
        ([[1, 0], [1]], "same length"),
        (np.empty((0, 2)), "shape"),
        (sparse.csr_array(([1, 1], [0, 0], [0, 2]), shape=(1, 2)), r"Y\[0, 0\] is 2"),
    ],
)
def test_bad_tables_are_explained(Y, message):
    with pytest.raises(ValueError, match=message):
        label_masks(Y)


def test_signed_labels_of_a_small_type():
    labels = from_signed(np.array([[1, -1, 0]], dtype=np.int8))
    assert_array_equal(labels, [[1, 0, np.nan]])
