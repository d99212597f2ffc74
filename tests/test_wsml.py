"""WSML against its objective, which is written out here on the raw rows, apart from the solvers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, RidgeCV
from sklearn.metrics import average_precision_score
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import kneighbors_graph

from labelgap import WSML, hide_labels
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.algorithms.solvers.wsml import assembly
from labelgap.pipeline import load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")

ALL_OFF = {"lambda1": 0, "lambda2": 2.0, "lambda3": 0, "lambda4": 0, "lambda5": 0, "ridge": 0}
TERMS = {
    "lambda1": 1.5,
    "lambda2": 0.3,
    "lambda3": 2.0,
    "lambda4": 3.0,
    "lambda5": 0.05,
    "ridge": 5.0,
    "correlation_penalty": 40.0,
}


def coded(Y, coding):
    known = ~np.isnan(Y)
    if coding == "signed":
        return np.where(known, 2 * Y - 1, 0), 0
    prior = np.nansum(Y, axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, (Y - prior) / np.maximum(known.mean(axis=0), 1e-9), 0), prior


def smooth_part(model, X, Y):
    """Return the differentiable terms as a function of W, b and C, and the model's W, b and C."""
    T, prior = coded(Y, model.coding)
    near = kneighbors_graph(X, min(model.n_neighbors, len(X) - 1)).toarray()
    first, second = np.nonzero(np.triu(near + near.T))

    def value(W, b, C):
        scores = X @ W
        distances = ((W[:, :, None] - W[:, None, :]) ** 2).sum(axis=0)
        return (
            ((scores + b - T @ C) ** 2).sum() / 2
            + model.lambda2 * ((T @ C - T) ** 2).sum() / 2
            + model.lambda3 * C.sum()
            + model.lambda4 * (C * distances).sum() / 2
            + model.lambda5 * ((scores[first] - scores[second]) ** 2).sum()
            + model.ridge_ * (W**2).sum() / 2
            + model.correlation_penalty * ((C - np.diag(np.diag(C))) ** 2).sum() / 2
        )

    return value, [model.coef_.T, model.intercept_ - prior, model.label_correlation_]


def objective(model, X, Y):
    value, point = smooth_part(model, X, Y)
    return value(*point) + model.lambda1 * np.abs(model.coef_).sum()


def gradient(value, point, block):
    """Differentiate by a complex step, which is exact to rounding."""
    slopes = np.empty(point[block].shape)
    for index in np.ndindex(slopes.shape):
        moved = [part.astype(complex) for part in point]
        moved[block][index] += 1e-20j
        slopes[index] = value(*moved).imag * 1e20
    return slopes


def assert_optimal(model, X, Y, atol=1e-5):
    value, point = smooth_part(model, X, Y)
    W, b, C = point
    in_W, in_b, in_C = (gradient(value, point, block) for block in range(3))
    assert_allclose(in_W[W != 0], -model.lambda1 * np.sign(W[W != 0]), atol=atol)
    assert np.abs(in_W[W == 0]).max(initial=0) <= model.lambda1 + atol
    assert_allclose(in_b if model.fit_intercept else b, 0, atol=atol)
    assert C.min() >= 0
    assert_allclose(in_C[C > 0], 0, atol=atol)
    assert in_C[C == 0].min(initial=0) >= -atol
    assert model.objective_ == pytest.approx(objective(model, X, Y), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("solver", ["fast", "apg"])
@pytest.mark.parametrize("term", TERMS)
def test_optimal_with_each_term_on(solver, term):
    X, Y, _ = linear_problem()
    without = WSML(**ALL_OFF, solver=solver, tol=1e-9).fit(X, Y)
    model = WSML(**ALL_OFF | {term: TERMS[term]}, solver=solver, tol=1e-9).fit(X, Y)
    assert np.abs(model.coef_ - without.coef_).max() > 1e-3, "the term must matter"
    assert_optimal(model, X, Y)


@pytest.mark.parametrize("solver", ["fast", "apg"])
@pytest.mark.parametrize("coding", ["centred", "signed"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(80, 12), (20, 60)], ids=["tall", "wide"])
def test_optimal_with_every_term_on(solver, coding, fit_intercept, shape):
    X, Y, _ = linear_problem(*shape)
    X += 0.5
    terms = TERMS | {"lambda1": len(X) / 40, "lambda2": 2.0, "lambda3": 0.02, "lambda4": 0.5}
    model = WSML(**terms, solver=solver, coding=coding, fit_intercept=fit_intercept, tol=1e-9)
    model.fit(X, Y)
    off_diagonal = model.label_correlation_[~np.eye(4, dtype=bool)]
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert off_diagonal.max() > 0
    assert_optimal(model, X, Y)


@settings(max_examples=30)
@given(
    shape=st.tuples(st.integers(4, 25), st.integers(1, 25), st.integers(1, 4)),
    exponents=st.fixed_dictionaries({name: st.integers(-3, 2) for name in TERMS}),
    coding=st.sampled_from(["centred", "signed"]),
    seed=st.integers(0, 1000),
)
def test_optimal_on_any_problem(shape, exponents, coding, seed):
    X, Y, _ = linear_problem(*shape, seed=seed)
    penalties = {name: 10.0**exponent for name, exponent in exponents.items()}
    penalties["lambda2"] = max(penalties["lambda2"], 0.1)
    assert_optimal(WSML(**penalties, coding=coding, tol=1e-8).fit(X, Y), X, Y, atol=1e-4)


@pytest.mark.parametrize("shape", [(150, 40), (40, 150)], ids=["tall", "wide"])
@pytest.mark.parametrize("units", [1e-8, 1.0, 1e8])
def test_default_tolerance_keeps_its_promise(shape, units):
    X, Y, _ = linear_problem(*shape, n_labels=6)
    X *= units
    grid = ParameterGrid(
        {"lambda1": [1e-3 * units, 2 * units], "lambda2": [1, 100], "lambda4": [0, 10 * units**2]}
    )
    loose, tight = (WSML(tol=tol).fit_grid(X, Y, grid) for tol in (WSML().tol, 1e-9))
    for model, best in zip(loose, tight, strict=True):
        assert model.objective_ == pytest.approx(objective(model, X, Y), rel=1e-5)
        assert -1e-9 < objective(model, X, Y) / best.objective_ - 1 < 2 * model.tol**2


def test_it_is_an_elastic_net_when_the_labels_are_held_fixed():
    X, Y, _ = linear_problem()
    model = WSML(**ALL_OFF | {"lambda1": 3.0, "lambda2": 1e9, "ridge": 5.0}, tol=1e-7).fit(X, Y)
    T, prior = coded(Y, "centred")
    peer = ElasticNet(alpha=8 / len(X), l1_ratio=3 / 8, tol=1e-12).fit(X, T)
    assert_allclose(model.coef_, peer.coef_, atol=1e-6)
    assert_allclose(model.intercept_, peer.intercept_ + prior, atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 12), (60, 70), (30, 90)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("coding", ["centred", "signed"])
def test_automatic_ridge_is_the_leave_one_out_choice(shape, fit_intercept, coding):
    X, Y, _ = linear_problem(*shape)
    X = X * np.linspace(0.1, 2, shape[1]) + 0.3
    scale = ((X - fit_intercept * X.mean(axis=0)) ** 2).sum(axis=1).mean()
    peer = RidgeCV(scale * 2 ** np.arange(-4, 12.1, 0.5), fit_intercept=fit_intercept)
    model = WSML(fit_intercept=fit_intercept, coding=coding).fit(X, Y)
    assert model.ridge_ == pytest.approx(peer.fit(X, coded(Y, coding)[0]).alpha_)


def test_correlation_penalty_shrinks_C_off_its_diagonal():
    X, Y, _ = linear_problem()
    grid = [{"correlation_penalty": value} for value in (0, 10, 100, 1e4)]
    fitted = [model.label_correlation_ for model in WSML(lambda2=1).fit_grid(X, Y, grid)]
    sizes = [np.linalg.norm(C - np.diag(np.diag(C))) for C in fitted]
    assert WSML().correlation_penalty == 0
    assert (np.diff(sizes) < 0).all()
    assert sizes[-1] < sizes[0] / 20
    assert fitted[-1].diagonal().min() > 0.4


@pytest.mark.parametrize("shape", [(300, 100), (60, 400)], ids=["tall", "wide"])
@pytest.mark.parametrize("tol", [5e-3, 1e-9])
def test_very_sparse_features_give_the_dense_result(shape, tol):
    X, Y, _ = linear_problem(*shape)
    X = (X > 2) * 1.0
    assert X.mean() < 0.03, "denser input would be squared as an array"
    settings = {"lambda1": 0.05, "lambda5": 0.01, "tol": tol}
    from_dense, from_sparse = (WSML(**settings).fit(form, Y) for form in (X, sparse.csr_array(X)))
    assert from_sparse.ridge_ == pytest.approx(from_dense.ridge_)
    assert_allclose(from_sparse.coef_, from_dense.coef_, atol=1e-5 if tol > 1e-3 else 1e-8)
    assert_allclose(from_sparse.intercept_, from_dense.intercept_, atol=1e-5)


@pytest.mark.parametrize("shape", [(300, 100), (60, 400)], ids=["tall", "wide"])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_thin_features_give_the_dense_result_even_beside_an_offset_column(shape, offset):
    X, Y, _ = linear_problem(*shape)
    X = np.column_stack([X[:, 0] + offset, X[:, 1:] > 1.3])
    assert 0.03 < (X != 0).mean() < 0.15, "such input is sparse in some products only"
    model = WSML(lambda1=0.05, lambda5=0.01, tol=1e-9)
    expected = model.fit(X, Y).coef_
    assert_allclose(model.fit(sparse.csr_array(X), Y).coef_, expected, atol=1e-8)


def test_a_large_offset_changes_only_the_intercept():
    X, Y, _ = linear_problem()
    plain, shifted = (WSML(lambda5=0.01).fit(X + offset, Y) for offset in (0, 1e8))
    assert_allclose(shifted.decision_function(X + 1e8), plain.decision_function(X), atol=1e-4)


def test_a_grid_builds_the_graph_once(monkeypatch):
    calls = []
    build = assembly.neighbor_laplacian
    monkeypatch.setattr(
        assembly, "neighbor_laplacian", lambda X, k, seed: calls.append(k) or build(X, k, seed)
    )
    X, Y, _ = linear_problem()
    grid = ParameterGrid({"lambda1": [0, 1], "lambda5": [0, 0.1, 1], "n_neighbors": [3, 5]})
    assert len(list(WSML().fit_grid(X, Y, grid))) == 12
    assert calls == [3, 5]


def test_a_grid_point_is_the_same_whatever_came_before():
    X, Y, _ = linear_problem()
    axes = {"lambda1": [1e-3, 1], "lambda2": [1, 100], "lambda4": [0, 5], "lambda5": [0, 0.1]}
    grid = list(ParameterGrid(axes | {"ridge": ["auto", 1e-4], "coding": ["centred", "signed"]}))
    grid = np.random.default_rng(0).permutation(grid)
    for params, model in zip(grid, WSML().fit_grid(X, Y, grid), strict=True):
        assert_array_equal(model.coef_, WSML(**params).fit(X, Y).coef_)


def test_labels_with_one_known_class_have_no_correlations():
    X, Y, _ = linear_problem()
    Y[:, 0], Y[:, 1] = np.nan, np.where(np.isnan(Y[:, 1]), np.nan, 1)
    model = WSML(lambda3=0).fit(X, Y)
    assert not model.label_correlation_[:2].any()
    assert_array_equal(model.intercept_[:2], [0, 1])


@pytest.mark.parametrize(("coding", "cut"), [("centred", 0.5), ("signed", 0)])
def test_scores_predictions_and_fillings_follow_the_coding(coding, cut):
    X, Y, _ = linear_problem()
    model = WSML(coding=coding).fit(X, Y)
    scores = X @ model.coef_.T + model.intercept_
    filling = np.clip(scores if coding == "centred" else (scores + 1) / 2, 0, 1)
    assert_allclose(model.decision_function(X), scores)
    assert_array_equal(model.predict(X), scores > cut)
    assert_allclose(model.complete(X, Y), np.where(np.isnan(Y), filling, Y))


@pytest.mark.parametrize("solver", ["fast", "apg"])
def test_stopping_early_warns(solver):
    X, Y, _ = linear_problem()
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = WSML(**TERMS, solver=solver, tol=1e-9, max_iter=2).fit(X, Y)
    assert model.n_iter_ == 2


@pytest.mark.parametrize(
    "params",
    [{"lambda1": -1}, {"lambda5": np.nan}, {"ridge": "best"}, {"coding": "x"}, {"n_neighbors": 0}],
)
def test_a_bad_value_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        WSML(**params).fit(*linear_problem()[:2])


def test_a_problem_too_large_for_memory_is_refused():
    X, Y = sparse.eye_array(2, 10**6, format="csr"), np.tile([[0], [1]], 100_000)
    with pytest.raises(MemoryError, match=r"would need about [\d,]+ GB"):
        WSML().fit(X, Y)


@pytest.mark.parametrize(
    ("name", "precisions", "filling"),
    [
        ("enron", [0.713, 0.703, 0.696, 0.686], 0.60),
        ("medical", [0.884, 0.870, 0.846, 0.778], 0.69),
        ("yeast", [0.754, 0.753, 0.748, 0.746], 0.71),
        ("emotions", [0.768, 0.761, 0.754, 0.749], 0.69),
    ],
)
def test_defaults_reach_the_reference_accuracy(real_data, name, precisions, filling):
    data = load_dataset(real_data / name)
    n = data.n_train
    X = Preprocessor().fit(data.X[:n]).transform(data.X)
    for rate, expected in zip([0, 0.2, 0.4, 0.6], precisions, strict=True):
        Y = hide_labels(data.Y[:n], rate, random_state=0)
        model = WSML().fit(X[:n], Y)
        assert model.score(X[n:], data.Y[n:]) > expected - 0.01
        if rate == 0.4:
            hidden = np.isnan(Y)
            filled = model.complete(X[:n], Y)[hidden]
            assert average_precision_score(data.Y[:n][hidden], filled) > filling - 0.01
