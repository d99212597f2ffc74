import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import linear_problem
from scipy.spatial.distance import cosine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from labelgap import LLSF
from labelgap.algorithms.solvers.llsf import label_distances


@pytest.mark.parametrize("hidden", [0, 0.4])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_solution_is_optimal_where_the_objective_is_convex(hidden, fit_intercept):
    X, Y, _ = linear_problem(hidden=hidden)
    X, alpha, beta = X + 0.5, 5.0, 2.0
    model = LLSF(alpha, beta, tol=0, max_iter=600, fit_intercept=fit_intercept, rescale=False)
    W = model.fit(X, Y).coef_.T
    errors = np.nan_to_num(X @ W + model.intercept_ - Y)
    gradient = X.T @ errors + alpha * W @ label_distances(Y)
    assert 0 < np.count_nonzero(W) < W.size
    assert_allclose(gradient[W != 0], -beta * np.sign(W[W != 0]), atol=2e-3)
    assert np.abs(gradient[W == 0]).max() < beta + 2e-3
    assert np.allclose(errors.sum(axis=0), 0) == fit_intercept


def test_without_coupling_it_is_a_lasso_on_each_labels_known_rows():
    X, Y, _ = linear_problem()
    model = LLSF(alpha=0, beta=2, tol=0, max_iter=600, rescale=False).fit(X, Y)
    for label, known in enumerate(~np.isnan(Y.T)):
        lasso = Lasso(2 / known.sum(), tol=1e-8).fit(X[known], Y[known, label])
        assert_allclose(model.coef_[label], lasso.coef_, atol=1e-4)


@given(st.integers(0, 1000))
def test_distances_are_cosines_over_the_rows_that_know_both_labels(seed):
    Y = np.random.default_rng(seed).choice([0, 1, np.nan], (6, 2))
    first, second = Y[~np.isnan(Y).any(axis=1)].T + 2**-52
    distance = cosine(first, second) if len(first) else 1
    assert_allclose(label_distances(Y), [[0, distance], [distance, 0]], atol=1e-12)


def test_an_objective_without_a_floor_warns_and_stays_finite():
    X, Y, _ = linear_problem(20, 60)
    with pytest.warns(ConvergenceWarning, match="falls without bound at alpha=1000"):
        model = LLSF(alpha=1000, max_iter=1000).fit(X, Y)
    assert model.n_iter_ < 1000
    assert np.isfinite(model.coef_).all()
