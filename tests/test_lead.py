from graphlib import CycleError, TopologicalSorter
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from labelgap import LEAD, BinaryRelevance
from labelgap.algorithms.solvers.label_network import learn_parents, marginals

EXACT = LogisticRegression(solver="newton-cholesky", tol=1e-10)


def planted(n_rows, hidden=0.0):
    """Labels 0 and 1 cause 2, and 3 causes 4. Labels 5 and 6 share only their features."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    logits, Y = X[:, [0, 1, 2, 3, 4, 5, 5]] * [1, 1, 1, 1, 1, 3, 3], np.zeros((n_rows, 7))
    for label in range(7):
        push = {2: 4 * (Y[:, 0] + Y[:, 1] - 1), 4: 2.5 - 5 * Y[:, 3]}.get(label, 0)
        Y[:, label] = rng.random(n_rows) < expit(logits[:, label] + push)
    return X, np.where(rng.random(Y.shape) < hidden, np.nan, Y), Y


def skeleton(parents):
    return {tuple(sorted((j, k))) for j, others in enumerate(parents) for k in others.tolist()}


@pytest.mark.parametrize("hidden", [0, 0.4])
def test_the_planted_network_is_found_in_the_errors(hidden):
    X, Y, truth = planted(3000, hidden)
    assert skeleton(LEAD().fit(X, Y).parents_) == {(0, 2), (1, 2), (3, 4)}
    assert (5, 6) in skeleton(learn_parents(truth, 3)), "the labels themselves would mislead"


def test_a_classifier_that_memorises_its_rows_still_shows_errors():
    X, Y, _ = planted(600)
    model = LEAD(ExtraTreesClassifier(5), random_state=0).fit(X, Y)
    assert (3, 4) in skeleton(model.parents_)


@pytest.mark.parametrize("base", [None, EXACT])
def test_scores_equal_a_plain_loop_summed_over_all_labelsets(base):
    X, Y, _ = planted(500)
    model, new = LEAD(base, tol=1e-8).fit(X, Y), X[:20] + 0.5
    assert max(map(len, model.parents_)) > 1
    links = [clone(EXACT).fit(np.c_[X, Y[:, p]], Y[:, j]) for j, p in enumerate(model.parents_)]
    labelsets = np.array(list(product((0, 1), repeat=7)))
    values, rows = labelsets.repeat(20, axis=0), np.tile(new, (128, 1))
    joint = np.ones(len(rows))
    for j, (link, parents) in enumerate(zip(links, model.parents_, strict=True)):
        on = link.predict_proba(np.c_[rows, values[:, parents]])[:, 1]
        joint *= np.where(values[:, j], on, 1 - on)
    assert_allclose(model.predict_proba(new), joint.reshape(128, 20).T @ labelsets, atol=1e-6)


def test_without_parents_it_is_binary_relevance():
    X, Y, _ = planted(200, hidden=0.3)
    expected = BinaryRelevance(tol=1e-8).fit(X, Y).predict_proba(X)
    assert_allclose(LEAD(max_parents=0, tol=1e-8).fit(X, Y).predict_proba(X), expected, atol=1e-7)


def test_known_ancestors_improve_completion():
    X, Y, truth = planted(2000, hidden=0.3)
    ours, alone = (model.fit(X, Y).complete(X, Y) for model in (LEAD(), BinaryRelevance()))
    assert ((ours - truth) ** 2).sum() < 0.95 * ((alone - truth) ** 2).sum()


def test_a_long_line_of_ancestors_is_summed_as_a_markov_chain():
    """With one parent each, taking parents to be independent is exact too."""
    order = np.random.default_rng(0).permutation(30)
    parents = [order[max(place - 1, 0) : place] for place in np.argsort(order)]
    tables = [np.array([[0.05], [0.95]] if len(p) else [[1.0]]) for p in parents]
    assert_allclose(marginals(parents, tables)[order, 0], 0.5 + 0.5 * 0.9 ** np.arange(30))


def bic(columns, edges):
    """Return the score by least squares, or minus infinity for a graph with a cycle."""
    parents = {j: np.flatnonzero(column).tolist() for j, column in enumerate(edges.T)}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return -np.inf
    n, total = len(columns), 0
    for j, others in parents.items():
        residual = np.linalg.lstsq(np.c_[np.ones(n), columns[:, others]], columns[:, j])[1].item()
        total -= (n * np.log(residual) + len(others) * np.log(n)) / 2
    return total


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(2, 6), st.integers(1, 3))
def test_no_single_change_improves_the_network(seed, n_columns, max_parents):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(60, n_columns)) @ rng.normal(size=(n_columns, n_columns))
    columns += 0.1 * rng.normal(size=columns.shape)
    edges = np.zeros((n_columns, n_columns), dtype=bool)
    for j, parents in enumerate(learn_parents(columns, max_parents)):
        edges[parents, j] = True
    best = bic(columns, edges)
    assert np.isfinite(best) and edges.sum(axis=0).max() <= max_parents
    for k, j in permutations(range(n_columns), 2):
        changed = edges.copy()
        changed[k, j], changed[j, k] = not edges[k, j], False
        assert changed.sum(axis=0).max() > max_parents or bic(columns, changed) <= best + 1e-3


def test_copies_and_constant_columns_end_the_search():
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    parents = learn_parents(np.c_[a, a, -a, a, b, a + b, np.zeros(5000), np.ones(5000)], 3)
    assert len(list(TopologicalSorter(dict(enumerate(parents))).static_order())) == 8
    assert_array_equal(np.unique(list(skeleton(parents))), range(6))
