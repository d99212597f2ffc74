import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from labelgap.algorithms.preprocessing import Preprocessor

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.1, size=(60, 80)).astype(float)
MEASURED = RNG.normal(50, 10, size=(60, 4))


@pytest.mark.parametrize(
    ("X", "scaling"),
    [
        (sparse.csr_array(COUNTS), "unit_rows"),
        (COUNTS, "unit_rows"),
        (sparse.csr_array(-COUNTS), "standard"),
        (MEASURED, "standard"),
        (np.hstack([COUNTS, MEASURED[:, :1]]), "standard"),
    ],
    ids=["sparse counts", "dense counts", "sparse signed", "measured", "counts and an age"],
)
def test_the_automatic_choice(X, scaling):
    fitted = Preprocessor().fit(X)
    assert fitted.scaling_ == scaling
    assert sparse.issparse(fitted.transform(X)) == sparse.issparse(X)


def test_new_rows_are_filled_and_scaled_by_the_training_rows():
    train, new = MEASURED[:40].copy(), MEASURED[40:].copy()
    train[0, 3] = new[0, 0] = np.nan
    means = np.nanmean(train, axis=0)
    filled = np.where(np.isnan(train), means, train)
    expected = np.nan_to_num((new - means) / filled.std(axis=0) / 2)
    assert_allclose(Preprocessor().fit(train).transform(new), expected, atol=1e-12)


def test_unit_rows_leave_an_empty_row_empty():
    X = sparse.csr_array([[3.0, 4.0], [0.0, 0.0]])
    assert_allclose(Preprocessor().fit_transform(X).toarray(), [[0.6, 0.8], [0, 0]])


def test_a_category_that_no_training_row_has_changes_nothing():
    wider = np.hstack([MEASURED, np.zeros((60, 30))])
    assert_allclose(
        Preprocessor().fit_transform(wider)[:, :4], Preprocessor().fit_transform(MEASURED)
    )
