import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import linear_problem
from sklearn.exceptions import ConvergenceWarning

from labelgap import Maxide
from labelgap.algorithms.solvers.proximal import shrink_singular_values


@pytest.mark.parametrize("n_features", [12, 150], ids=["tall", "wide"])
@pytest.mark.parametrize("hidden", [0, 0.4])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_duality_gap_closes(n_features, hidden, fit_intercept):
    X, Y, _ = linear_problem(80, n_features, 10, hidden)
    penalty = 4 * np.sqrt(n_features)
    model = Maxide(penalty, 1e-13, 5000, fit_intercept=fit_intercept, rescale=False).fit(X, Y)
    residuals = np.nan_to_num(Y - model.decision_function(X))
    primal = np.square(residuals).sum() / 2 + penalty * np.linalg.norm(model.coef_, "nuc")
    feasible = residuals / max(np.linalg.norm(X.T @ residuals, 2) / penalty, 1)
    dual = np.nansum(feasible * Y) - np.square(feasible).sum() / 2
    assert np.allclose(residuals.sum(axis=0), 0) == fit_intercept
    assert -1e-9 < primal - dual < 1e-4 * primal
    assert 0 < model.rank_ == np.linalg.matrix_rank(model.coef_, 1e-8) < 10


def test_labels_of_low_rank_are_recovered_from_few_cells():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    truth = X @ rng.normal(size=(30, 2)) @ rng.normal(size=(2, 40)) > 0
    Y = np.where(rng.random(truth.shape) < 0.8, np.nan, truth)
    shared, separate = (Maxide(penalty).fit(X, Y) for penalty in ("auto", 0))
    errors = [(model.predict(X) != truth)[np.isnan(Y)].mean() for model in (shared, separate)]
    assert errors[0] < errors[1] / 2


@given(st.integers(1, 8), st.integers(1, 8), st.floats(0, 5), st.integers(0, 1000))
def test_shrinking_agrees_with_a_full_svd(n_rows, n_columns, amount, seed):
    A = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    U, values, Vt = np.linalg.svd(A, full_matrices=False)
    values = np.maximum(values - amount, 0)
    shrunk, kept = shrink_singular_values(A, amount)
    assert_allclose(shrunk, U * values @ Vt, atol=1e-8)
    assert_allclose(kept[::-1], values[values > 0], atol=1e-8)


def test_stopping_at_the_cap_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        Maxide(max_iter=2).fit(*linear_problem()[:2])
