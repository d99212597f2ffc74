import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from labelgap import MLSMOTE

NAN = np.nan


def problem(n_rare=8):
    """Label 0 is on every row, and label 1 on the first few."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)) * (rng.random((40, 6)) < 0.6)
    return X, np.column_stack([np.ones(40), np.arange(40) < n_rare])


def test_new_rows_follow_the_originals_and_lie_towards_the_nearest_rare_row():
    X, Y = problem()
    new_X, new_Y = MLSMOTE(1, random_state=0).fit_resample(X, Y)
    assert_array_equal(new_X[:40], problem()[0])
    assert_array_equal(new_Y, np.vstack([problem()[1], np.ones((8, 2))]))
    for row, new in zip(X[:8], new_X[40:], strict=True):
        step = X[np.linalg.norm(X[:8] - row, axis=1).argsort()[1]] - row
        shares = (new - row)[step != 0] / step[step != 0]
        assert ((shares > 0) & (shares < 1)).all()
        assert len(set(shares.round(9))) == len(shares)
        assert_array_equal(new[step == 0], row[step == 0])


def test_a_label_matrix_keeps_its_columns_and_its_pairing():
    X, Y = np.array([[0], [1], [3], [7]]), np.array([[1, 1], [1, 0], [1, 0], [0, 1]])
    new_X, new_Y = MLSMOTE(random_state=0).fit_resample(X, Y)
    assert_array_equal(new_X[:4], X)
    assert_array_equal(new_Y, [*Y, [0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("vote", "expected"),
    [("majority", [1, 0, 1, 0]), ("union", [1, 1, 1, 0]), ("intersection", [0, 0, 1, 0])],
)
def test_unknown_cells_abstain(vote, expected):
    X, Y = problem(n_rare=3)
    others = np.ones((40, 5))
    others[:3] = [[1, 1, 1, 0, NAN], [1, 0, NAN, NAN, NAN], [0, NAN, NAN, NAN, NAN]]
    _, new_Y = MLSMOTE(vote=vote).fit_resample(X, np.hstack([Y, others]))
    assert_array_equal(new_Y[:3, 2:], others[:3])
    assert_array_equal(new_Y[40:, 2:], [[*expected, NAN]] * 3)


@pytest.mark.parametrize("rest", [NAN, 1])
def test_a_label_is_not_rare_for_being_mostly_unknown(rest):
    X, Y = problem()
    Y[8:, 1] = rest
    assert len(MLSMOTE().fit_resample(X, Y)[0]) == 40


@pytest.mark.parametrize("Y", [problem(n_rare=1)[1], np.zeros((40, 2)), np.full((40, 2), NAN)])
def test_nothing_is_added_without_a_pair_of_rare_rows(Y):
    X, _ = problem()
    new_X, new_Y = MLSMOTE().fit_resample(X, Y)
    assert_array_equal(new_X, X)
    assert_array_equal(new_Y, Y)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize("nominal", [(), ((4, 1), (2,))])
def test_sparse_input_gives_the_same_rows_and_stays_sparse(kind, nominal):
    X, Y = problem()
    sampler = MLSMOTE(3, nominal=nominal, random_state=0)
    new_X, _ = sampler.fit_resample(kind(X), sparse.csr_array(Y))
    assert type(new_X) is kind
    assert new_X.data.all()
    assert_allclose(new_X.toarray(), sampler.fit_resample(X, Y)[0])


def test_nominal_attributes_take_the_commonest_whole_pattern():
    X, Y = problem(n_rare=7)
    # Among any row's six neighbours, no one-hot column is set in a majority.
    patterns = np.eye(5) * 2.5 - 0.3
    X = np.column_stack([patterns[np.resize([1, 2, 0, 3, 0, 4, 0], 40)], X])
    X[:7, -1] = [9, 9, 9, 9, 9, 5, 5]
    sampler = MLSMOTE(6, nominal=((10,), (0, 1, 2, 3, 4)), random_state=0)
    new_X, _ = sampler.fit_resample(X, Y)
    assert_array_equal(new_X[40:, :5], [patterns[0]] * 7)
    assert_array_equal(new_X[40:, -1], 9)


def test_the_seed_decides_and_data_frames_keep_their_columns():
    X, Y = problem()
    sampler = MLSMOTE(random_state=0)
    new_X, new_Y = clone(sampler).fit_resample(
        pd.DataFrame(X, columns=list("abcdef")), pd.DataFrame(Y, columns=["common", "rare"])
    )
    assert [*new_X.columns, *new_Y.columns] == [*"abcdef", "common", "rare"]
    assert_array_equal(new_X, sampler.fit_resample(X, Y)[0])
    assert not np.array_equal(new_X, MLSMOTE(random_state=1).fit_resample(X, Y)[0])


@pytest.mark.parametrize(
    "params",
    [{"n_neighbors": 0}, {"vote": "all"}]
    + [{"nominal": value} for value in [(0, 1), ((6,),), ((0,), (0,)), ((),), None]],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must"):
        MLSMOTE(**params).fit_resample(*problem())


def test_bad_data_is_refused():
    X, Y = problem()
    with pytest.raises(ValueError, match="X has 39 rows, but Y has 40"):
        MLSMOTE().fit_resample(X[1:], Y)
    with pytest.raises(ValueError, match="X contains NaN"):
        MLSMOTE().fit_resample(X * NAN, Y)
