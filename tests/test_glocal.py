import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import linear_problem
from sklearn.metrics import adjusted_rand_score

from labelgap import GLOCAL
from labelgap.algorithms.solvers.glocal import Factors, Weights
from labelgap.algorithms.solvers.least_squares import Design

# The correlation terms weigh far more here than by default, so that a fault in them shows.
WEIGHTS = Weights(mapping=2.0, ridge_v=0.3, ridge_u=0.5, ridge_p=0.7, overall=0.4, local=0.9)


def start(seed, centre):
    """Return the solver's unknowns, and their objective as the paper writes it."""
    X, Y, _ = linear_problem(30, 5, 4, seed=seed)
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat([0, 1, 2], [5, 10, 15]))
    f = Factors(Design(X, centre, rescale=False), Y, groups, WEIGHTS, (3, 2), rng)
    X = X - centre * X.mean(axis=0)

    def objective(w=WEIGHTS):
        def squares(A):
            return np.nansum(A**2)

        F = X @ f.P.T @ f.U.T
        total = squares(f.V @ f.U.T + f.b - (2 * Y - 1)) + w.mapping * squares(f.V - X @ f.P.T)
        total += w.ridge_v * squares(f.V) + w.ridge_u * squares(f.U) + w.ridge_p * squares(f.P)
        for m, Z in enumerate(f.Z):
            total += w.overall * (groups == m).mean() * squares(F @ Z)
            total += w.local * squares(F[groups == m] @ Z)
        return total

    return f, objective


def numerical_gradient(objective, block):
    gradient = np.zeros_like(block)
    for cell in np.ndindex(block.shape):
        for sign in (1, -1):
            block[cell] += sign * 1e-4
            gradient[cell] += sign * objective() / 2e-4
            block[cell] -= sign * 1e-4
    return gradient


def updates(factors):
    return {
        "Z": factors.update_laplacians,
        "U": lambda: factors.update_label_factors(correlated=True),
        "V": factors.update_row_factors,
        "P": lambda: factors.update_mapping(correlated=True),
    }


@settings(max_examples=20)
@given(st.integers(0, 1000), st.booleans())
def test_no_step_raises_the_objective(seed, centre):
    factors, objective = start(seed, centre)
    for update in 3 * list(updates(factors).values()):
        before = objective()
        update()
        assert objective() <= before + 1e-9
        assert factors.objective() == pytest.approx(objective())
    assert_allclose(np.linalg.norm(factors.Z, axis=-1), 1)


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("block", "ZUVP")
def test_each_update_ends_where_its_gradient_vanishes(block, centre):
    factors, objective = start(0, centre)
    factors.descend(2)
    for _ in range(300 if block == "Z" else 10):
        updates(factors)[block]()
    values = getattr(factors, block)
    gradient = numerical_gradient(objective, values)
    if block == "Z":
        # Rows have length 1, so only the part of the gradient across each row must vanish.
        gradient -= values * (gradient * values).sum(axis=-1, keepdims=True)
    assert_allclose(gradient, 0, atol=1e-3)
    if block == "U" and centre:
        assert_allclose(numerical_gradient(objective, factors.b), 0, atol=1e-6)
    if block in "UP":
        for term in ("overall", "local"):
            without = WEIGHTS._replace(**{term: 0})
            assert np.abs(numerical_gradient(lambda w=without: objective(w), values)).max() > 0.02


def laplacians(model):
    return model.laplacian_factors_ @ model.laplacian_factors_.transpose(0, 2, 1)


def test_the_global_laplacian_finds_labels_that_agree_or_exclude_each_other():
    X = np.random.default_rng(0).normal(size=(300, 6))
    Y = X[:, [0, 0, 1, 1]] * [1, 1, 1, -1] > 0
    for laplacian in laplacians(GLOCAL(lambda_local=0).fit(X, Y)):
        assert laplacian[0, 1] < -0.95
        assert laplacian[2, 3] > 0.95


def test_local_laplacians_find_a_link_that_differs_between_groups():
    rng = np.random.default_rng(0)
    group, signal = np.arange(400) % 2, rng.normal(size=400)
    X = np.column_stack([signal * group, signal * (1 - group), 5 * group])
    Y = np.column_stack([signal > 0, (signal > 0) == group])
    model = GLOCAL(n_groups=2, lambda_global=0, lambda_local=1e-3).fit(X, Y)
    assert adjusted_rand_score(group, model.groups_) == 1
    exclusive, together = laplacians(model)[model.groups_[:2], 0, 1]
    assert exclusive > 0.95
    assert together < -0.95


@pytest.mark.parametrize("term", ["lambda_global", "lambda_local"])
def test_each_correlation_term_draws_the_scores_of_twin_labels_together(term):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 20))
    Y = np.where(rng.random((100, 2)) < 0.6, np.nan, X[:, [0, 0]] > 0)

    def disagreement(weight):
        model = GLOCAL(lambda_u=1e-3, lambda_global=0, lambda_local=0)
        model.set_params(**{term: weight}).fit(X, Y)
        return 1 - np.corrcoef(model.decision_function(X).T)[0, 1]

    assert disagreement(10.0) < 0.005 < 0.05 < disagreement(0)


def test_groups_that_stay_empty_are_dropped():
    model = GLOCAL(n_groups=4).fit([[0], [0], [5], [5]], [[1], [1], [0], [0]])
    assert set(model.groups_) == {0, 1}
    assert len(model.laplacian_factors_) == 2
