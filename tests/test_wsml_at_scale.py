"""What WSML does on large sets, run on small ones where the exact answer is at hand."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import normalize
from test_wsml import TERMS, assert_optimal, coded, objective

from labelgap import WSML
from labelgap.algorithms.solvers.wsml import assembly, graph
from labelgap.algorithms.solvers.wsml.graph import approximate_neighbors

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")


def fit_matrix_free(model, X, Y, grid=({},)):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assembly, "LARGEST_DIRECT_SIDE", 0)
        return list(model.fit_grid(X, Y, grid))


def documents(n_rows, n_words):
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(3, n_words + 3)
    words = rng.choice(n_words, 20 * n_rows, p=chances / chances.sum())
    cells = np.ones(len(words)), (np.arange(n_rows).repeat(20), words)
    return normalize(sparse.csr_array(cells, (n_rows, n_words)))


@pytest.mark.parametrize("solver", ["fast", "apg"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(80, 12), (20, 60)], ids=["tall", "wide"])
def test_optimal_with_every_term_on(solver, fit_intercept, shape):
    X, Y, _ = linear_problem(*shape)
    X += 0.5
    terms = TERMS | {"lambda1": len(X) / 40, "lambda2": 2.0, "lambda3": 0.02, "lambda4": 0.5}
    model = WSML(**terms, solver=solver, fit_intercept=fit_intercept, tol=1e-9)
    (model,) = fit_matrix_free(model, X, Y)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert_optimal(model, X, Y)


@settings(max_examples=15)
@given(
    shape=st.tuples(st.integers(5, 25), st.integers(1, 25), st.integers(1, 4)),
    exponents=st.fixed_dictionaries({name: st.integers(-3, 2) for name in TERMS}),
    seed=st.integers(0, 1000),
)
def test_optimal_on_any_problem(shape, exponents, seed):
    X, Y, _ = linear_problem(*shape, seed=seed)
    penalties = {name: 10.0**exponent for name, exponent in exponents.items()}
    penalties["lambda2"] = max(penalties["lambda2"], 0.1)
    (model,) = fit_matrix_free(WSML(**penalties, tol=1e-8), X, Y)
    assert_optimal(model, X, Y, atol=1e-4)


@pytest.mark.parametrize("units", [1e-8, 1.0, 1e8])
def test_sparse_text_with_many_labels_gets_the_direct_solution(units):
    X = documents(200, 700) * units
    _, Y, _ = linear_problem(200, n_labels=35)
    grid = ParameterGrid({"lambda1": [0, 0.1 * units], "lambda4": [0, units**2]})
    model = WSML(ridge=units**2, lambda5=0.01)
    direct = WSML(**model.get_params() | {"tol": 1e-4}).fit_grid(X, Y, grid)
    for ours, best in zip(fit_matrix_free(model, X, Y, grid), direct, strict=True):
        assert ours.objective_ == pytest.approx(best.objective_, rel=2 * model.tol**2)
        assert_allclose(ours.decision_function(X), best.decision_function(X), atol=0.01)


def test_a_grid_point_equals_a_plain_fit():
    X, Y, _ = linear_problem()
    grid = ParameterGrid({"lambda1": [1e-3, 1], "lambda5": [0, 0.1], "random_state": [0, 1]})
    for params, model in zip(grid, fit_matrix_free(WSML(), X, Y, grid), strict=True):
        assert_array_equal(model.coef_, fit_matrix_free(WSML(**params), X, Y)[0].coef_)
        assert model.objective_ == pytest.approx(objective(model, X, Y), rel=1e-5)


@pytest.mark.parametrize(("n_labels", "units"), [(8, 1.0), (40, 1e-20), (40, 1e20)])
@pytest.mark.parametrize("hidden", [0, 0.9])
def test_automatic_ridge_is_near_the_leave_one_out_choice(n_labels, units, hidden):
    X, Y, _ = linear_problem(600, 200, n_labels, hidden)
    (model,) = fit_matrix_free(WSML(), (X + 3) * units, Y)
    peer = RidgeCV(200 * 2 ** np.arange(-4, 12.1, 0.5)).fit(X, coded(Y, "centred")[0])
    assert abs(np.log2(model.ridge_ / units**2 / peer.alpha_)) < 1.1


def test_a_large_set_holds_no_square_matrix():
    X = documents(4500, 6000)
    Y = X[:, :3].toarray() > 0
    tracemalloc.start()
    model = WSML(lambda5=0).fit(X, Y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4500**2
    assert model.score(X, Y) > 0.99


def test_a_large_set_of_constant_features_gives_the_base_rates():
    _, Y, _ = linear_problem()
    (model,) = fit_matrix_free(WSML(), np.ones((len(Y), 3)), Y)
    assert_allclose(model.intercept_, np.nanmean(Y, axis=0))


@pytest.mark.parametrize(
    "X",
    [documents(4000, 1000), 1e30 + 1e25 * np.random.default_rng(0).normal(size=(4000, 5))],
    ids=["text", "dense and offset"],
)
def test_approximate_neighbours_are_mostly_true_and_follow_the_seed(X):
    neighbors = approximate_neighbors(X, 5, random_state=0)
    cells = X.toarray() if sparse.issparse(X) else X
    distances = cdist(cells[:100], cells)
    np.fill_diagonal(distances, np.inf)
    fifth = np.sort(distances)[:, [4]]
    assert (np.take_along_axis(distances, neighbors[:100], 1) <= fifth * (1 + 1e-9)).mean() > 0.8
    assert_array_equal(approximate_neighbors(X, 5, random_state=0), neighbors)


@pytest.mark.parametrize("k", [3, 150, 1000])
def test_approximate_lists_are_full_among_duplicates_and_outliers(monkeypatch, k):
    monkeypatch.setattr(graph, "_PROBED_CELLS", 1)
    X = np.zeros((600, 2))
    X[:4] = [[50, 0], [51, 0], [0, 70], [0, 71]]
    for row, found in enumerate(approximate_neighbors(X, k, random_state=0)):
        assert len(set(found) - {row, -1}) == min(k, 599)


def test_many_rows_get_the_approximate_graph_at_little_cost(monkeypatch):
    X, Y, _ = linear_problem(1000, 150)
    exact = WSML(lambda5=0.01).fit(X, Y)
    monkeypatch.setattr(graph, "MOST_EXACT_ROWS", 999)
    approximate = WSML(lambda5=0.01).fit(X, Y)
    assert 0 < np.abs(approximate.coef_ - exact.coef_).max() < 0.05 * np.abs(exact.coef_).max()
