import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from test_logistic import KINDS, features

from labelgap.algorithms.arrays import dense
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.solvers.multinomial import fit_multinomial
from labelgap.algorithms.solvers.multinomial_objective import Objective


def classes_for(X, n_classes, vagueness):
    """Draw noisy linear classes, and let each row also allow some others."""
    rng = np.random.default_rng(n_classes)
    centred = dense(X) - dense(X).mean(axis=0)
    logits = centred / (centred.std(axis=0) + 1e-9) @ rng.normal(size=(X.shape[1], n_classes))
    classes = (2 * logits / logits.std() + rng.gumbel(size=logits.shape)).argmax(axis=1)
    allowed = (classes == np.arange(n_classes)[:, None]) | (rng.random(logits.T.shape) < vagueness)
    allowed[:, :n_classes] = np.eye(n_classes)
    return allowed


def solve(X, problems, C, tol):
    fit = fit_multinomial(Design(X), problems, C, tol=tol, max_iter=300)
    assert fit.converged
    cuts = np.cumsum([len(allowed) for allowed in problems])[:-1]
    logits = np.split((X @ fit.coef.T + fit.intercept).T, cuts)
    return np.split(fit.coef, cuts), [softmax(part, axis=0) for part in logits]


def assert_stationary(X, problems, C, atol):
    centred = dense(X) - dense(X).mean(axis=0)
    for allowed, coef, chances in zip(problems, *solve(X, problems, C, 1e-7), strict=True):
        residuals = chances - chances * allowed / (chances * allowed).sum(axis=0)
        gradient = residuals @ centred + coef / C * (2 if len(allowed) == 2 else 1)
        assert_allclose(gradient / np.maximum(centred.std(axis=0), 1), 0, atol=atol)
        assert_allclose(residuals.sum(axis=1), 0, atol=atol)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tight_fit_is_stationary(kind):
    X = features(kind)
    assert_stationary(X, [classes_for(X, 2, 0), classes_for(X, 5, 0.3)], 3.0, atol=1e-5)


@pytest.mark.parametrize("C", [1e-3, 1, 100])
@pytest.mark.parametrize("kind", ["plain", "unscaled", "wide", "wide text"])
def test_the_default_tolerance_is_near_the_optimum(kind, C):
    X = features(kind)
    problems = [classes_for(X, 3, 0), classes_for(X, 6, 0)]
    default, tight = (np.vstack(solve(X, problems, C, tol)[1]) for tol in (0.05, 1e-6))
    assert_allclose(default, tight, atol=2e-2)


def test_heavy_tailed_features_and_rare_classes_converge():
    X = np.random.default_rng(0).lognormal(sigma=2, size=(120, 40)) * np.logspace(-2, 3, 40)
    solve(X, [classes_for(X, 25, 0.1)], 1.0, 0.05)


@pytest.mark.parametrize("C", [5e-324, 1e-30, 1e12])
def test_extreme_penalties(C):
    X, allowed = np.arange(4.0)[:, None], np.eye(3, dtype=bool)[:, [0, 0, 1, 2]]
    expected = allowed if C > 1 else np.tile([[0.5], [0.25], [0.25]], 4)
    assert_allclose(solve(X, [allowed], C, 0.05)[1][0], expected, atol=1e-2)


def test_the_hessian_is_the_slope_of_the_gradient():
    X = features("plain")
    design, problems = Design(X), [classes_for(X, 2, 0.3), classes_for(X, 4, 0.3)]
    weights, direction = np.random.default_rng(0).normal(size=(2, design.n_weights, 6)) / 3
    for problem in np.split(direction, [2], axis=1):
        problem -= problem.mean(axis=1, keepdims=True)
    before, at, after = (
        Objective(design, problems, 2.0, weights + size * direction, np.float64)
        for size in (-1e-6, 0, 1e-6)
    )
    slope = (before.downhill() - after.downhill()) / 2e-6
    assert_allclose(at.hessian_times(direction), slope, atol=1e-5)


@settings(max_examples=30)
@given(st.data(), st.sampled_from([np.asarray, sparse.csr_array]))
def test_any_small_problem_is_solved(data, container):
    n, d, k = (data.draw(st.integers(*limits)) for limits in [(4, 10), (1, 4), (1, 4)])
    X = data.draw(arrays(float, (n, d), elements=st.just(0.0) | st.floats(-100, 100)))
    allowed = data.draw(arrays(bool, (k, n)))
    allowed[:, :k] = np.eye(k)
    allowed[0] |= ~allowed.any(axis=0)
    C = 10.0 ** data.draw(st.integers(-3, 2))
    [chances] = solve(container(X), [allowed], C, 0.05)[1]
    assert np.isfinite(chances).all()
    assert_stationary(X, [allowed], C, atol=1e-4)
