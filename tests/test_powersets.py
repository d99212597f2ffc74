"""Label Powerset and RAkEL."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from reference import reference_split
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from labelgap import LabelPowerset, RAkEL, metrics
from labelgap.algorithms.members import members_run_by
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.algorithms.solvers.labelsets import disjoint_labelsets, overlapping_labelsets

EXACT = LogisticRegression(solver="newton-cholesky", tol=1e-10)
TREE = DecisionTreeClassifier(max_depth=4, random_state=0)


def plain_loop(base, labelsets, X, Y, new):
    """Fit each set to the rows that know all of it. Return mean marginals, and shares of votes."""
    chances, votes = np.zeros((2, new.shape[0], Y.shape[1]))
    for labels in labelsets:
        rows = np.flatnonzero(~np.isnan(Y[:, labels]).any(axis=1))
        patterns, classes = np.unique(Y[rows][:, labels], axis=0, return_inverse=True)
        if len(patterns) < 2:
            chances[:, labels] += patterns.sum(axis=0)
            votes[:, labels] += patterns.sum(axis=0)
            continue
        model = clone(base).fit(X[rows], classes)
        votes[:, labels] += patterns[model.predict(new)]
        if hasattr(model, "predict_proba"):
            chances[:, labels] += model.predict_proba(new) @ patterns
    n_members = np.bincount(np.concatenate(labelsets))
    return chances / n_members, votes / n_members


@pytest.mark.parametrize(
    "model",
    [LabelPowerset(), RAkEL(random_state=0), RAkEL(labelset_size=2, disjoint=True, random_state=0)],
    ids=["powerset", "overlapping", "disjoint"],
)
@pytest.mark.parametrize("base", [None, TREE, LinearSVC(), SVC(decision_function_shape="ovo")])
def test_equals_a_plain_loop(model, base):
    X, _, Y = linear_problem(160, n_features=6, n_labels=5)
    model = clone(model).set_params(estimator=base, tol=1e-7).fit(X[:100], Y[:100])
    peer = EXACT if base is None else base
    chances, votes = plain_loop(peer, model.labelsets_, X[:100], Y[:100], X[100:])
    assert_array_equal(model.predict(X[100:]), votes >= 0.5)
    if hasattr(peer, "predict_proba"):
        assert_allclose(model.predict_proba(X[100:]), chances, atol=1e-5)
    else:
        assert not hasattr(model, "predict_proba")
        assert model.score(X[100:], Y[100:]) > 0.85


def scaled_split(folder, name, hidden):
    X, Y, new, truth = reference_split(folder, name, hidden)
    scale = Preprocessor().fit(X).transform
    return scale(X), Y, scale(new), truth


def compare_treatments(model, X, Y, new, truth):
    """Return average precision and micro-F1 when marginalising, dropping rows, and reading 0."""
    marginalised, naive = clone(model).fit(X, Y), clone(model).set_params(unknown="negative")
    chances, votes = plain_loop(LogisticRegression(), marginalised.labelsets_, X, Y, new)
    answers = [
        (marginalised.decision_function(new), marginalised.predict(new)),
        (chances, votes >= 0.5),
        (naive.fit(X, Y).decision_function(new), naive.predict(new)),
    ]
    return np.array(
        [[metrics.average_precision(truth, s), metrics.micro_f1(truth, p)] for s, p in answers]
    )


@pytest.mark.parametrize("model", [LabelPowerset(), RAkEL(random_state=0)])
def test_marginalising_beats_dropping_rows_and_reading_gaps_as_negative(model):
    X, Y, truth = linear_problem(1300, n_labels=5, hidden=0.6)
    ours, dropped, naive = compare_treatments(model, X[:300], Y[:300], X[300:], truth[300:])
    assert (ours > dropped + 0.01).all()
    # These labels are about equally common, so reading gaps as 0 spoils only the decisions.
    assert ours[1] > naive[1] + 0.2


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("model", [LabelPowerset(), RAkEL(random_state=0)])
def test_marginalising_wins_on_real_data(real_data, model):
    ours, *others = compare_treatments(model, *scaled_split(real_data, "emotions", hidden=0.6))
    assert (ours > np.max(others, axis=0)).all()


@pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")
def test_rakel_ranks_better_than_the_base_rates_on_business(real_data):
    X, Y, new, truth = scaled_split(real_data, "business", hidden=0.4)
    base_rates = metrics.average_precision(truth, np.tile(np.nanmean(Y, axis=0), (len(truth), 1)))
    assert RAkEL(random_state=0).fit(X, Y).score(new, truth) > base_rates + 0.015


@pytest.mark.parametrize("base", [None, LogisticRegression()])
def test_an_unknown_cell_becomes_neither_value(base):
    Y = np.array([[1, 1]] * 20 + [[1, 0]] * 60 + [[1, np.nan]] * 80)
    model = LabelPowerset(base).fit(np.zeros((160, 1)), Y)
    assert_allclose(model.predict_proba([[0]]), [[1, 0.25]], atol=0.01)


@pytest.mark.parametrize("model", [LabelPowerset(), RAkEL(labelset_size=2, disjoint=True)])
def test_complete_uses_the_known_cells_of_the_row(model):
    Y = np.tile([[1.0, 1], [0, 0]], (20, 1))
    completed = model.fit(np.zeros((40, 1)), Y).complete([[0], [0]], [[1, np.nan], [np.nan, 0]])
    assert_allclose(completed, [[1, 1], [0, 0]], atol=0.02)


@given(st.integers(1, 14), st.integers(1, 6), st.integers(1, 40), st.integers(0, 99))
def test_every_label_gets_a_vote(n_labels, size, count, seed):
    size, rng = min(size, n_labels), np.random.default_rng(seed)
    sets = overlapping_labelsets(n_labels, size, count, rng)
    assert set(np.concatenate(sets)) == set(range(n_labels))
    assert {len(set(labels)) for labels in sets} == {size}
    expected = min(max(count, math.ceil(n_labels / size)), math.comb(n_labels, size))
    assert len({tuple(labels) for labels in sets}) == len(sets) == expected

    blocks = disjoint_labelsets(n_labels, size, rng)
    assert sorted(np.concatenate(blocks)) == list(range(n_labels))
    assert all(len(labels) == size for labels in blocks[:-1])
    assert min(size, 2) <= len(blocks[-1]) <= size + 1


def test_too_few_members_still_predict_every_label():
    X, Y, truth = linear_problem(300, n_labels=10)
    predictions = RAkEL(n_members=1, random_state=0).fit(X, Y).predict(X)
    assert ((predictions == truth).mean(axis=0) > 0.8).all()


@pytest.mark.parametrize("base", [None, TREE])
def test_members_can_be_fitted_elsewhere_in_any_order(base):
    X, Y, _ = linear_problem(n_labels=12)
    calls = []

    def elsewhere(fit, training, parts):
        calls.append(len(parts))
        fresh = type(training)
        fit, parts = pickle.loads(pickle.dumps((fit, parts)))
        return [fit(fresh(training.X, training.Y), part) for part in parts[::-1]][::-1]

    model = RAkEL(base, random_state=0)
    with members_run_by(elsewhere):
        scores = model.fit(X, Y).decision_function(X)
    assert min(calls) > 1
    assert_array_equal(scores, clone(model).fit(X, Y).decision_function(X))


def test_a_class_for_each_of_many_rows_is_refused():
    Y = np.random.default_rng(0).integers(2, size=(12_000, 40))
    with pytest.raises(MemoryError, match=r"12,000 classes would need about 9.2 GB.*Use RAkEL"):
        LabelPowerset().fit(np.zeros((12_000, 1)), Y)
