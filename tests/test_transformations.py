"""Calibrated Label Ranking and classifier chains, and what all transformations promise."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from labelgap import LEAD, CalibratedLabelRanking, ClassifierChains, LabelPowerset, RAkEL, metrics

EXACT = LogisticRegression(solver="newton-cholesky", tol=1e-10)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
EAGER = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
LEARNERS = [CalibratedLabelRanking, ClassifierChains, LEAD, LabelPowerset, RAkEL]


def plain_votes(base, X, Y, new):
    """Return the labels' votes, the virtual label's, and the one-vs-rest decisions."""

    def decide(rows, target):
        if len(set(target[rows])) == 1:
            return np.full(new.shape[0], target[rows][0])
        return clone(base).fit(X[rows], target[rows]).predict(new)

    own = np.column_stack([decide(~np.isnan(column), column) for column in Y.T])
    votes = own.copy()
    for j, k in combinations(range(Y.shape[1]), 2):
        if (rows := Y[:, j] + Y[:, k] == 1).any():
            wins = decide(rows, Y[:, j])
            votes[:, j] += wins
            votes[:, k] += 1 - wins
    return votes, (1 - own).sum(axis=1, keepdims=True), own


@pytest.mark.parametrize(
    ("base", "n_labels"), [(None, 15), (TREE, 14), (LinearSVC(), 6), (EAGER, 6)], ids=str
)
def test_label_ranking_equals_a_plain_loop(base, n_labels):
    X, Y, _ = linear_problem(300, n_features=5, n_labels=n_labels, hidden=0.2)
    X, new, Y = X[:100], X[100:], Y[:100]
    Y[:, 1], Y[:, 3] = Y[:, 0], Y[:, 2] * (X[:, 0] > 0)  # A pair without rows, and a one-sided one.
    votes, virtual, own = plain_votes(EXACT if base is None else base, X, Y, new)
    assert set(own[votes == virtual]) == {0, 1}, "the data must have ties of both kinds"

    model = CalibratedLabelRanking(base, tol=1e-8).fit(X, Y)
    assert_array_equal(model.predict(new), np.where(votes == virtual, own, votes > virtual))
    leads = (model.decision_function(new) - 0.5) * (2 * n_labels + 1)
    assert_array_equal(leads.round(), votes - virtual)
    assert not hasattr(model, "predict_proba")


def test_label_ranking_leaves_no_ties_and_completes_with_probabilities():
    X, Y, _ = linear_problem(n_labels=8)
    model = CalibratedLabelRanking(tol=1e-8).fit(sparse.csr_array(X), Y)
    assert (np.diff(np.sort(model.decision_function(X))) > 0).all()
    unknown = np.isnan(Y[:, 0])
    alone = clone(EXACT).fit(X[~unknown], Y[~unknown, 0]).predict_proba(X[unknown])[:, 1]
    assert_allclose(model.complete(X, Y)[unknown, 0], alone, atol=1e-6)


@pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")
@pytest.mark.parametrize("value", [0, np.nan])
def test_labels_without_a_positive_do_not_move_the_virtual_label(value):
    X, Y, _ = linear_problem()
    padded = CalibratedLabelRanking().fit(X, np.c_[Y, np.full((80, 5), value)])
    assert_array_equal(padded.predict(X)[:, :4], CalibratedLabelRanking().fit(X, Y).predict(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("base", [None, TREE, LinearSVC(), EAGER], ids=str)
def test_chains_equal_scikit_learns(base, container):
    X, _, Y = linear_problem(160, n_features=6)
    X, new, Y = container(X[:100]), container(X[100:]), Y[:100]
    model = ClassifierChains(base, 3, [2, 0, 3, 1], random_state=0, tol=1e-8).fit(X, Y)
    assert model.orders_[0].tolist() == [2, 0, 3, 1]
    assert len(np.unique(model.orders_, axis=0)) == 3
    peer = EXACT if base is None else base
    chains = [ClassifierChain(peer, order=order).fit(X, Y) for order in model.orders_]
    assert_array_equal(model.predict(new), np.mean([c.predict(new) for c in chains], axis=0) > 0.5)
    assert hasattr(model, "predict_proba") == hasattr(peer, "predict_proba")
    if hasattr(peer, "predict_proba"):
        chances = np.mean([chain.predict_proba(new) for chain in chains], axis=0)
        assert_allclose(model.predict_proba(new), chances, atol=1e-6)


@pytest.mark.parametrize("base", [None, EXACT])
def test_a_link_keeps_the_rows_where_only_an_earlier_label_is_unknown(base):
    X, _, Y = linear_problem(n_labels=2)
    Y[:40, 0], Y[70:, 1] = np.nan, np.nan
    chances = clone(EXACT).fit(X[40:], Y[40:, 0]).predict_proba(X[:40])[:, 1]
    filled = np.r_[chances >= np.sort(chances)[-round(chances.sum())], Y[40:, 0]]
    link = clone(EXACT).fit(np.c_[X, filled][:70], Y[:70, 1])
    completed = ClassifierChains(base, tol=1e-8).fit(X, Y).complete(X, Y)
    assert_allclose(completed[70:, 1], link.predict_proba(np.c_[X, filled][70:])[:, 1], atol=1e-6)


def test_chains_beat_reading_gaps_as_negative():
    X, Y, truth = linear_problem(800, n_labels=6, hidden=0.6)
    models = (ClassifierChains(unknown=way).fit(X[:300], Y[:300]) for way in ("ignore", "negative"))
    ours, naive = (metrics.micro_f1(truth[300:], model.predict(X[300:])) for model in models)
    assert ours > naive + 0.2


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ClassifierChains(order=[0, 0, 1, 2]), "each label's position once"),
        (ClassifierChains(order=["a", 1]), "each label's position once"),
        (ClassifierChains(order="reverse"), "None, 'random' or a list"),
        (ClassifierChains(order=3), "None, 'random' or a list"),
        (ClassifierChains(order=[1, 0]), "order lists 2 labels, but Y has 4"),
        (ClassifierChains(n_chains=0), "n_chains must be a whole number"),
        (LEAD(max_parents=11), "max_parents must be at most 10"),
        (RAkEL(labelset_size=0), "labelset_size must be a whole number"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*linear_problem()[:2])


@pytest.mark.parametrize("learner", LEARNERS)
def test_stopping_early_warns(learner):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        learner(max_iter=1).fit(*linear_problem()[:2])


@pytest.mark.parametrize("learner", LEARNERS)
def test_what_cannot_fit_in_memory_is_refused(learner, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10_000))
    with pytest.raises(MemoryError, match=f"{learner.__name__} with .* would need"):
        learner().fit(*linear_problem(n_features=400)[:2])


@pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")
@pytest.mark.parametrize("base", [LinearSVC(), TREE], ids=str)
@pytest.mark.parametrize("learner", LEARNERS)
def test_an_estimator_meets_labels_that_lack_a_class(learner, base):
    X, Y, _ = linear_problem(n_labels=5)
    Y[:, 0], Y[:, 1], Y[:, 2] = 0, np.nan, 1
    model = learner(base, random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X)[:, :3], np.tile([0, 0, 1], (80, 1)))
    assert np.isfinite(model.decision_function(X)).all()
    assert np.isfinite(model.complete(X, Y)).all()


@pytest.mark.parametrize("learner", LEARNERS)
def test_blocks_of_rows_change_nothing(learner, monkeypatch):
    X, Y, _ = linear_problem(20)
    model = learner(random_state=0).fit(X, Y)
    whole = model.decision_function(X), model.predict(X), model.complete(X, Y)
    monkeypatch.setattr("labelgap.algorithms.arrays._BLOCK_CELLS", 50)
    assert_allclose((model.decision_function(X), model.predict(X), model.complete(X, Y)), whole)
