import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from labelgap.algorithms.arrays import dense
from labelgap.algorithms.solvers.logistic import fit_logistic
from labelgap.algorithms.solvers.logistic_design import Design, column_dots


def features(kind):
    rng = np.random.default_rng(0)
    if kind in ("text", "wide text", "text with an offset column"):
        n, d = (80, 600) if kind == "wide text" else (2500, 100)
        X = (rng.random((n, d)) < 2 / (np.arange(d) + 5)) / 3
        if kind == "text with an offset column":
            X[:, 0] += 1e5
        return sparse.csr_array(X)
    n, d = {"one feature": (50, 1), "wide": (20, 150)}.get(kind, (150, 12))
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1))
    return {
        "unscaled": X * np.logspace(-3, 6, d),
        "offset": X + 1e5,
        "repeated and constant columns": np.c_[X, X, np.full(n, 0.1), np.zeros(n)],
    }.get(kind, X)


def labels_for(X, n_labels=5):
    """Draw noisy linear labels, from common to rare, and hide 30% of the cells."""
    rng = np.random.default_rng(1)
    centred = dense(X) - dense(X).mean(axis=0)
    scores = centred / (centred.std(axis=0) + 1e-9) @ rng.normal(size=(X.shape[1], n_labels))
    noisy = 3 * scores / scores.std(axis=0) + rng.logistic(size=scores.shape)
    Y = (noisy > np.linspace(-1, 4, n_labels)).astype(float)
    Y[rng.random(Y.shape) < 0.3] = np.nan
    Y[:2] = [[0], [1]]
    return Y


def probabilities(fit, X):
    return expit(X @ fit.coef.T + fit.intercept)


def assert_optimal(fit, X, Y, C, atol):
    """Check that the gradient vanishes, with each feature in units of its spread."""
    X = dense(X)
    residuals = np.nan_to_num(probabilities(fit, X) - Y)
    gradient = (X - X.mean(axis=0)).T @ residuals + fit.coef.T / C
    assert_allclose(gradient / np.maximum(X.std(axis=0), 1)[:, None], 0, atol=atol)
    assert_allclose(residuals.sum(axis=0), 0, atol=atol)


KINDS = [
    "plain",
    "one feature",
    "wide",
    "unscaled",
    "offset",
    "repeated and constant columns",
    "text",
    "wide text",
    "text with an offset column",
]


@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_tight_fit_is_optimal_and_default_fit_is_near_it(kind, C):
    X = features(kind)
    Y = labels_for(X)
    tight, default = fit_logistic(X, Y, C, tol=1e-8), fit_logistic(X, Y, C)
    assert tight.converged.all() and default.converged.all()
    assert_optimal(tight, X, Y, C, atol=1e-6)
    assert_allclose(probabilities(default, X), probabilities(tight, X), atol=1e-2)


@pytest.mark.parametrize("kind", ["plain", "text"])
def test_each_label_equals_scikit_learn_on_its_known_rows(kind):
    X = features(kind)
    Y = labels_for(X)
    fit = fit_logistic(X, Y, 3.0, tol=1e-8)
    for column, coef, intercept in zip(Y.T, fit.coef, fit.intercept, strict=True):
        known = ~np.isnan(column)
        peer = LogisticRegression(C=3.0, solver="newton-cholesky", tol=1e-12)
        peer.fit(X[known], column[known])
        assert_allclose(coef, peer.coef_[0], atol=1e-6)
        assert_allclose(intercept, peer.intercept_[0], atol=1e-6)


@pytest.mark.parametrize(("tol", "atol"), [(1e-8, 1e-6), (0.05, 1e-2)])
@pytest.mark.parametrize("kind", ["plain", "unscaled", "repeated and constant columns", "text"])
def test_a_label_uses_only_its_allowed_features(kind, tol, atol):
    X = features(kind)
    Y = labels_for(X, n_labels=9)
    allowed = np.random.default_rng(2).random((X.shape[1], 9)) < 0.6
    fit = fit_logistic(X, Y, allowed=allowed, tol=tol)
    assert fit.converged.all()
    assert not fit.coef.T[~allowed].any()
    for label, chances in enumerate(probabilities(fit, X).T):
        own = X[:, allowed[:, label]]
        alone = fit_logistic(own, Y[:, [label]], tol=1e-8)
        assert_allclose(chances, probabilities(alone, own).ravel(), atol=atol)


@pytest.mark.parametrize("C", [1e4, 1e12, 1e30])
def test_separable_rows_get_the_weight_that_balances_the_penalty(C):
    fit = fit_logistic(np.array([[-1.0], [1.0]]), np.array([[0.0], [1.0]]), C)
    weight = fit.coef.item()
    assert fit.converged.all()
    assert 2 * expit(-weight) == pytest.approx(weight / C, rel=1e-2, abs=0)


@pytest.mark.parametrize("C", [1e-8, 1e-30, 1e-300])
def test_tiny_C_leaves_the_base_rates(C):
    X = features("plain")
    Y = labels_for(X)
    fit = fit_logistic(X, Y, C)
    assert fit.converged.all()
    assert_allclose(probabilities(fit, X) - np.nanmean(Y, axis=0), 0, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1e4, 1e30])
def test_features_in_other_units_give_the_same_model(unit):
    X = features("plain")
    Y = labels_for(X)
    rescaled = probabilities(fit_logistic(X * unit, Y, 1 / unit**2), X * unit)
    assert_allclose(rescaled, probabilities(fit_logistic(X, Y), X), atol=5e-3)


def test_overflowing_feature_is_named():
    with pytest.raises(ValueError, match="Column 1 of X is too large"):
        fit_logistic(np.array([[0, 0], [1, 1e200]]), np.array([[0.0], [1.0]]))


def test_columns_without_both_classes_get_their_smoothed_rate():
    X = np.arange(3.0)[:, None]
    fit = fit_logistic(X, np.tile([1, 0, np.nan], (3, 1)))
    assert fit.converged.all()
    assert_allclose(probabilities(fit, X), np.tile([7 / 8, 1 / 8, 1 / 2], (3, 1)))


def test_more_labels_than_a_batch_holds():
    X = features("plain")
    Y = labels_for(X, n_labels=150)
    assert_optimal(fit_logistic(X, Y, tol=1e-8), X, Y, 1.0, atol=1e-6)


def test_a_weak_penalty_on_wide_text_takes_few_steps():
    X = features("wide text")
    assert fit_logistic(X, labels_for(X, n_labels=20), 100).n_iter.mean() < 15


def test_each_label_stops_by_itself():
    X = features("text")
    Y = labels_for(X, n_labels=12)
    free = fit_logistic(X, Y, 100)
    limit = free.n_iter.min()
    capped = fit_logistic(X, Y, 100, max_iter=limit)
    assert limit < free.n_iter.max()
    assert_array_equal(capped.converged, free.n_iter == limit)
    assert_array_equal(capped.n_iter, limit)


@pytest.mark.parametrize("kind", ["plain", "unscaled", "text"])
def test_a_design_keeps_no_trace_of_earlier_fits_and_writes_to_no_input(kind):
    X = features(kind)
    Y = labels_for(X)
    for part in [Y, *([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X])]:
        part.flags.writeable = False
    design = Design(X)
    for C in (1e6, 1.0, 30.0):
        assert_array_equal(fit_logistic(design, Y, C).coef, fit_logistic(X, Y, C).coef)


def test_sparse_features_are_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 5000), density=0.002, format="csr", rng=rng)
    Y = (rng.random((4000, 4)) < 0.3).astype(float)
    tracemalloc.start()
    fit_logistic(X, Y, tol=1e-6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 5000, "less than a byte a cell"


@pytest.mark.parametrize("shape", [(5, 1), (5, 3), (4096, 3), (4099, 3)])
def test_column_dots(shape):
    left, right = np.random.default_rng(0).random((2, *shape))
    assert_allclose(column_dots(left, right), (left * right).sum(axis=0))
    assert_allclose(column_dots(left[:, :1], right), (left[:, :1] * right).sum(axis=0))


@st.composite
def small_problems(draw):
    n, d, q = draw(st.integers(2, 12)), draw(st.integers(1, 6)), draw(st.integers(1, 5))
    X = draw(arrays(float, (n, d), elements=st.just(0.0) | st.floats(-100, 100)))
    Y = draw(arrays(float, (n, q), elements=st.sampled_from([0.0, 1.0, np.nan])))
    Y[:2] = [[0], [1]]
    return X, Y, 10.0 ** draw(st.integers(-4, 4))


@given(small_problems(), st.sampled_from([np.asarray, sparse.csr_array]))
def test_any_small_problem_is_solved(problem, container):
    X, Y, C = problem
    tight, default = fit_logistic(container(X), Y, C, tol=1e-8), fit_logistic(container(X), Y, C)
    assert tight.converged.all() and default.converged.all()
    assert_optimal(tight, X, Y, C, atol=1e-5)
    gaps = probabilities(default, X) - probabilities(tight, X)
    assert_allclose(gaps[~np.isnan(Y)], 0, atol=1e-2)


@given(small_problems())
def test_a_label_depends_on_neither_other_labels_nor_its_unknown_rows(problem):
    X, Y, C = problem
    known = ~np.isnan(Y[:, 0])
    alone = fit_logistic(X[known], Y[known, :1], C, tol=1e-9)
    assert_allclose(fit_logistic(X, Y, C, tol=1e-9).coef[0], alone.coef[0], atol=1e-5)


@given(small_problems())
def test_swapping_the_classes_negates_the_model(problem):
    X, Y, C = problem
    fit, swapped = fit_logistic(X, Y, C), fit_logistic(X, 1 - Y, C)
    assert_allclose(probabilities(swapped, X), 1 - probabilities(fit, X), atol=1e-2)
