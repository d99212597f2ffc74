import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

from labelgap import MultilabelKFold, hide_labels


def labels(n_rows=400, n_labels=15, seed=0):
    frequency = 0.6 / np.arange(1, n_labels + 1)
    return (np.random.default_rng(seed).random((n_rows, n_labels)) < frequency).astype(float)


def folds_of(Y, n_splits=5, groups=None, seed=0):
    splitter = MultilabelKFold(n_splits, seed)
    return [test.tolist() for _, test in splitter.split(Y, Y, groups)]


def gaps(cells, folds):
    counts = np.array([cells[fold].sum(axis=0) for fold in folds])
    return np.abs(counts - counts.mean(axis=0))


@given(st.integers(2, 7), st.integers(0, 30), st.integers(1, 6), st.sampled_from([0, 0.5, 1]))
def test_folds_partition_the_rows_evenly(n_splits, extra_rows, n_labels, rate):
    n_rows = n_splits + extra_rows
    Y = hide_labels(labels(n_rows, n_labels), rate, random_state=1)
    splits = list(MultilabelKFold(n_splits).split(Y, Y))
    assert len(splits) == n_splits
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(n_rows))
    assert np.ptp([len(test) for _, test in splits]) <= 1
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(n_rows))


@pytest.mark.parametrize("rate", [0, 0.5])
def test_known_positives_are_shared_out(rate):
    Y = hide_labels(labels(3000, 40), rate, random_state=1)
    assert gaps(Y == 1, folds_of(Y)).mean() < 0.5


def test_scarce_negatives_are_shared_out():
    Y = np.full((100, 1), np.nan)
    Y[:40], Y[40:45] = 1, 0
    for seed in range(5):
        assert gaps(Y == 0, folds_of(Y, seed=seed)).max() == 0


def test_folds_are_as_even_as_iterative_stratifications():
    peer = pytest.importorskip("iterstrat.ml_stratifiers").MultilabelStratifiedKFold
    for seed in range(3):
        Y = labels(n_labels=40, seed=seed)
        theirs = [test for _, test in peer(5, shuffle=True, random_state=seed).split(Y, Y)]
        assert gaps(Y, folds_of(Y)).mean() <= gaps(Y, theirs).mean()


def test_the_seed_alone_decides():
    Y = labels()
    assert folds_of(Y) == folds_of(sparse.csr_array(Y)) == folds_of(pd.DataFrame(Y))
    assert folds_of(Y) != folds_of(Y, seed=1)


def test_groups_win_over_stratification():
    Y = np.array([[1, 0], [0, 1], [1, 0], [0, 1]])
    assert sorted(folds_of(Y, 2, groups=[0, 1, 0, 1])) == [[0, 2], [1, 3]]


@given(st.lists(st.integers(1, 25), min_size=4, max_size=12), st.integers(2, 4))
def test_groups_stay_whole_and_no_fold_is_empty(sizes, n_splits):
    groups = np.repeat([f"site {i}" for i in range(len(sizes))], sizes)
    folds = folds_of(labels(len(groups), 4), n_splits, groups)
    assert sum(len(set(groups[fold])) for fold in folds) == len(sizes)
    assert min(map(len, folds)) > 0
    assert max(map(len, folds)) <= len(groups) / n_splits + max(sizes)


def test_grouped_folds_are_stratified_and_balanced():
    Y, groups = labels(1000), np.random.default_rng(1).integers(200, size=1000)
    folds = folds_of(Y, groups=groups)
    assert gaps(Y, folds).mean() < gaps(Y, [groups % 5 == i for i in range(5)]).mean() / 2
    assert np.ptp([len(fold) for fold in folds]) <= 3


@pytest.mark.parametrize("routing", [False, True])
def test_scikit_learn_hands_over_the_groups(routing):
    Y, groups, cv = labels(60, 3), np.arange(60) // 4, MultilabelKFold(3)
    X = np.arange(60.0)[:, None]
    expected = [sum(fold) for fold in folds_of(Y, 3, groups)]

    def sum_of_rows(model, X, Y):
        return X.sum()

    with sklearn.config_context(enable_metadata_routing=routing):
        given_as = {"params": {"groups": groups}} if routing else {"groups": groups}
        sums = cross_val_score(Ridge(), X, Y, cv=cv, scoring=sum_of_rows, **given_as)
        search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv, scoring=sum_of_rows)
        search.fit(X, Y, groups=groups)
    assert_array_equal(sums, expected)
    assert search.cv_results_["split0_test_score"] == expected[0]


@pytest.mark.parametrize(
    ("n_splits", "Y", "groups", "message"),
    [
        (1, np.eye(3), None, "n_splits must be"),
        (4, np.eye(3), None, "at least 4 rows, but there are 3"),
        (3, np.eye(3), [0, 0, 1], "at least 3 groups, but there are 2"),
        (2, np.eye(3), [0, None, 1], r"groups\[1\] is missing"),
        (2, np.eye(3), np.eye(3), "one value per row"),
        (2, np.eye(3), [0, 1], "inconsistent numbers"),
        (2, np.eye(4), None, "inconsistent numbers"),
        (2, None, None, "needs the labels"),
    ],
)
def test_bad_input_is_explained(n_splits, Y, groups, message):
    with pytest.raises(ValueError, match=message):
        MultilabelKFold(n_splits).split(np.eye(3), Y, groups)
