import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from reference import reference_scores, reference_split

from labelgap import MLkNN
from labelgap.algorithms import arrays as array_tools
from labelgap.algorithms.solvers.neighbors import NeighborSearch

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")


def textbook_posteriors(X, y, queries, k, s):
    """One label's ML-kNN on the rows where it is known, as the paper writes it."""
    X, y = X[~np.isnan(y)], y[~np.isnan(y)]

    def count(x, skipped=None):
        order = np.argsort(((X - x) ** 2).sum(axis=1), kind="stable")
        return y[order[order != skipped][:k]].sum()

    counts = np.array([count(x, i) for i, x in enumerate(X)])

    def joint(value, c):
        n = (y == value).sum()
        return (s + n) / (2 * s + len(y)) * (s + (counts[y == value] == c).sum()) / (s * k + s + n)

    return [joint(1, c) / (joint(1, c) + joint(0, c)) for c in map(count, queries)]


@pytest.mark.parametrize(
    ("name", "k", "published"),
    [
        ("medical", 10, [0.0187, 0.3504, 3.5039, 0.0585, 0.7256]),
        ("enron", 15, [0.0517, 0.2936, 13.3713, 0.0944, 0.6332]),
        ("yeast", 15, [0.1987, 0.2410, 6.4318, 0.1733, 0.7567]),
    ],
)
def test_the_published_rows_to_the_last_digit(real_data, name, k, published):
    X, Y, X_test, Y_test = reference_split(real_data, name)
    model = MLkNN(k).fit(X, Y)
    ours = reference_scores(Y_test, model._scores(X_test), model.predict(X_test))
    assert_allclose(ours, published, rtol=0, atol=5e-5)


@given(
    X=arrays(int, (12, 2), elements=st.integers(0, 2)),
    Y=arrays(float, (9, 3), elements=st.sampled_from([0, 1, np.nan])),
    k=st.integers(1, 8),
    s=st.sampled_from([0.1, 1, 3]),
)
def test_each_label_is_the_textbook_method_on_its_known_rows(X, Y, k, s):
    Y[4] = 1
    expected = [textbook_posteriors(X[:9], y, X[9:], k, s) for y in Y.T]
    assert_allclose(MLkNN(k, s).fit(X[:9], Y).predict_proba(X[9:]).T, expected)


def test_the_search_goes_deep_enough_when_most_cells_are_unknown():
    X, Y, _ = linear_problem(400, hidden=0.7)
    expected = [textbook_posteriors(X[:350], y, X[350:], 5, 1) for y in Y[:350].T]
    assert_allclose(MLkNN(5).fit(X[:350], Y[:350]).predict_proba(X[350:]).T, expected)


def test_a_training_row_is_not_its_own_neighbour_and_probabilities_match_predictions():
    model = MLkNN(1).fit([[0], [1], [3], [7]], [[1, 0], [0, 1], [1, 0], [0, 1]])
    assert_allclose(model.predict_proba([[0.1]]), [[0.25, 0.75]])
    assert model.predict([[0.1]]).tolist() == [[0, 1]]


def test_a_posterior_of_one_half_is_predicted():
    model = MLkNN(1).fit([[0], [1], [9], [10], [20], [21], [30], [31]], [1, 1, 0, 0, 1, 0, 0, 1])
    assert model.predict_proba([[0]]) == 0.5
    assert model.predict([[0]]) == 1


def test_a_grid_searches_once_to_fit_and_once_to_score(monkeypatch):
    X, Y, _ = linear_problem()
    searches, nearest = [], NeighborSearch.nearest
    monkeypatch.setattr(NeighborSearch, "nearest", lambda *a: searches.append(a) or nearest(*a))
    grid = [{"n_neighbors": k, "smoothing": s} for k in (2, 9, 4) for s in (1, 2)]
    scores = [model.predict_proba(X[60:]) for model in MLkNN().fit_grid(X[:60], Y[:60], grid)]
    assert len(searches) == 2
    for point, shared in zip(grid, scores, strict=True):
        assert_array_equal(shared, MLkNN(**point).fit(X[:60], Y[:60]).predict_proba(X[60:]))


def test_earlier_queries_and_later_edits_leave_no_trace():
    X, Y, _ = linear_problem()
    queries = X[:20].copy()
    model = MLkNN().fit(X, Y)
    saved, expected = pickle.dumps(model), model.predict_proba(queries)
    X[:], Y[:], queries[:] = 0, 0, queries[::-1].copy()
    assert_array_equal(model.predict_proba(queries), expected[::-1])
    assert pickle.dumps(model) == saved


def test_scores_do_not_depend_on_the_blocks(monkeypatch):
    X, Y, _ = linear_problem()
    expected = MLkNN().fit(X, Y).predict_proba(X)
    monkeypatch.setattr(array_tools, "_BLOCK_CELLS", 1000)
    assert_array_equal(MLkNN().fit(X, Y).predict_proba(X), expected)


def test_too_many_neighbours_for_memory_are_refused():
    X = np.arange(10**6)[:, None]
    with pytest.raises(MemoryError, match=r"999,999 neighbours.*Lower n_neighbors"):
        MLkNN(10**6).fit(X, X % 2)


@pytest.mark.parametrize("point", [{"n_neighbors": 0}, {"n_neighbors": "3"}, {"smoothing": 0}])
def test_bad_parameters_are_named_in_a_grid(point):
    with pytest.raises(ValueError, match=next(iter(point))):
        list(MLkNN().fit_grid(*linear_problem()[:2], [{}, point]))
