"""Rank-SVM and MLR-GL against general solvers, brute force and published figures."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from reference import reference_scores, reference_split
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from labelgap import MLRGL, RankSVM, metrics
from labelgap.algorithms.solvers.ranking import pairs, spaces
from labelgap.algorithms.solvers.ranking.row_cuts import best_cuts

both_learners = pytest.mark.parametrize("learner", [RankSVM, MLRGL])
EXACT = {"tol": 1e-8, "max_iter": 50_000}
KERNEL = {"gamma": 0.3, "degree": 2, "coef0": 0.5}


def listed_pairs(Y):
    """Return each pair's row and absent cell, and the matrix from all scores to the margins."""
    n_rows, n_labels = Y.shape
    triples = product(range(n_rows), range(n_labels), range(n_labels))
    rows, present, absent = np.array([(i, k, m) for i, k, m in triples if Y[i, k] > Y[i, m]]).T
    cells = np.eye(Y.size).reshape(*Y.shape, -1)
    return rows, rows * n_labels + absent, cells[rows, present] - cells[rows, absent]


def solve_dual(learner, K, Y, C, fit_intercept):
    """Return the least objective and its scores without biases, by SLSQP on the smooth dual."""
    rows, groups, D = listed_pairs(Y)
    hessian = D @ np.kron(K, np.eye(Y.shape[1])) @ D.T
    constraints, upper = [], C / np.bincount(rows)[rows]
    if learner is MLRGL:
        members, upper = np.unique(groups)[:, None] == groups, np.inf
        constraints.append(
            optimize.NonlinearConstraint(
                lambda alpha: members @ alpha**2, -np.inf, C**2, lambda alpha: 2 * members * alpha
            )
        )
    if fit_intercept:
        # The last label's balance follows from the others'.
        balances = D.reshape(-1, *Y.shape).sum(axis=1).T[:-1]
        constraints.append(optimize.LinearConstraint(balances, 0, 0))
    result = optimize.minimize(
        lambda alpha: (alpha @ hessian @ alpha / 2 - alpha.sum(), hessian @ alpha - 1),
        np.zeros(len(D)),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, upper),
        constraints=constraints,
        options={"ftol": 1e-11, "maxiter": 500},
    )
    return -result.fun, K @ (result.x @ D).reshape(Y.shape)


def centred(scores):
    """Remove what a row's cut and a label's bias add."""
    scores = scores - scores.mean(axis=0)
    return scores - scores.mean(axis=1, keepdims=True)


@both_learners
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("kernel", "n_features"), [("linear", 3), ("linear", 20), ("polynomial", 3), ("rbf", 3)]
)
def test_the_optimum_is_that_of_a_general_solver(learner, kernel, n_features, fit_intercept):
    X, _, Y = linear_problem(14, n_features)
    rng = np.random.default_rng(0)
    Y = np.where(rng.random(Y.shape) < 0.15, np.nan, abs(Y - (rng.random(Y.shape) < 0.3)))
    X, C = X / np.sqrt(n_features) + 0.2, 0.7
    K = pairwise_kernels(X, metric=kernel, filter_params=True, **KERNEL)
    optimum, scores = solve_dual(learner, K, Y, C, fit_intercept)

    model = learner(C, kernel, fit_intercept=fit_intercept, **KERNEL)
    assert optimum - 1e-6 <= model.fit(X, Y).objective_ <= optimum * (1 + model.tol)
    model.set_params(**EXACT).fit(X, Y)
    assert_allclose(model.objective_, optimum, rtol=1e-6)
    assert_allclose(centred(model.decision_function(X)), centred(scores), atol=1e-3)


@both_learners
@given(st.integers(0, 999), st.sampled_from([2, 30]), st.booleans())
def test_the_weights_attain_the_stated_objective(learner, seed, n_features, is_sparse):
    rng = np.random.default_rng(seed)
    X = rng.random((12, n_features)) * (rng.random((12, n_features)) < 0.5)
    Y = np.vstack([np.eye(4), rng.choice([0, 1, np.nan], (8, 4))])
    model = learner(2.0).fit(sparse.csr_array(X) if is_sparse else X, Y)

    rows, groups, D = listed_pairs(Y)
    hinges = np.maximum(1 - D @ (X @ model.coef_.T + model.intercept_).ravel(), 0)
    if learner is RankSVM:
        loss = np.sum(hinges / np.bincount(rows)[rows])
    else:
        loss = np.sqrt(np.bincount(groups, hinges**2)).sum()
    assert_allclose(model.objective_, np.sum(model.coef_**2) / 2 + 2 * loss)
    assert -1e-9 <= model.duality_gap_ <= model.tol


@both_learners
def test_a_lone_label_gives_an_ordinary_svm(learner):
    X, _, Y = linear_problem(n_labels=1)
    # The margin is between w and −w, which halves the penalty on their difference.
    svm = SVC(C=2 * 0.3, kernel="linear", tol=1e-9).fit(X, Y[:, 0])
    assert_allclose(2 * learner(0.3, **EXACT).fit(X, Y).coef_[:1], svm.coef_, atol=1e-3)


@both_learners
def test_the_size_of_blocks_does_not_matter(learner, monkeypatch):
    X, Y, _ = linear_problem(n_labels=6)
    expected = learner().fit(X, Y).decision_function(X)
    monkeypatch.setattr(pairs, "_BLOCK_CELLS", 20)
    assert_allclose(learner().fit(X, Y).decision_function(X), expected, atol=1e-9)


@both_learners
@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_defaults_do_not_depend_on_the_features_unit(learner, kernel, unit):
    X, Y, _ = linear_problem()
    expected = learner(kernel=kernel).fit(X, Y).decision_function(X)
    scores = learner(kernel=kernel).fit(unit * X, Y).decision_function(unit * X)
    assert_allclose(scores, expected, atol=0.05)


@both_learners
@pytest.mark.parametrize("kernel", ["polynomial", "rbf"])
def test_kernels_learn_what_no_line_can(learner, kernel):
    X = np.random.default_rng(0).normal(size=(400, 2))
    same_sign, far = X.prod(axis=1) > 0, (X**2).sum(axis=1) > 1.4
    Y = np.column_stack([same_sign, ~same_sign, far, ~far])

    def errors(model):
        return metrics.hamming_loss(Y[200:], model.fit(X[:200], Y[:200]).predict(X[200:]))

    assert errors(learner(kernel=kernel)) < 0.1
    assert errors(learner()) > 0.3


@given(st.lists(st.tuples(st.integers(-3, 3), st.sampled_from([0, 1, np.nan])), max_size=6))
def test_a_rows_cut_is_the_lowest_with_the_fewest_errors(cells):
    scores, labels = np.array([*cells, (0, 1)], dtype=float).T
    values = np.unique(scores[~np.isnan(labels)])
    candidates = [values[0] - 0.1, *(values[1:] + values[:-1]) / 2, values[-1] + 0.1]
    best = min(candidates, key=lambda cut: np.nansum(abs((scores > cut) - labels)))
    assert_allclose(best_cuts(scores[None], labels[None]), [best])


def test_the_threshold_is_a_regression_of_the_cuts_on_the_scores():
    X, Y, _ = linear_problem(hidden=0.15)
    model = RankSVM().fit(X, Y)
    scores = X @ model.coef_.T + model.intercept_
    is_usable = np.array([{0, 1} <= set(row) or set(row) <= {0, 1} for row in Y])
    assert 0 < is_usable.mean() < 1
    cuts = best_cuts(scores[is_usable], Y[is_usable])
    above_cut = scores - Ridge(0.1).fit(scores[is_usable], cuts).predict(scores)[:, None]
    assert_allclose(model.decision_function(X), above_cut, atol=1e-9)
    assert_array_equal(model.predict(X), above_cut > 0)


def test_mlrgl_finds_labels_that_were_left_unassigned():
    rng = np.random.default_rng(0)
    topics = rng.integers(4, size=300)
    X = np.eye(4)[topics] + 0.2 * rng.normal(size=(300, 4))
    truth = np.eye(4)[topics].repeat(5, axis=1)
    assigned = truth * (rng.random(truth.shape) < 0.5)
    scores = MLRGL(fit_intercept=False).fit(X, assigned).decision_function(X)
    assert metrics.average_precision(np.where(assigned, np.nan, truth), scores) > 0.95


@both_learners
def test_stopping_early_warns_at_the_callers_line(learner):
    with pytest.warns(ConvergenceWarning, match="max_iter=3 with a duality gap") as caught:
        model = learner(max_iter=3).fit(*linear_problem()[:2])
    assert model.n_iter_ == 3
    assert caught[0].filename == __file__


def test_a_grid_shares_its_inverses(monkeypatch):
    shifts, invert = [], spaces.TallCurvature.inverse

    def counted(self, shift):
        shifts.append(float(shift))
        return invert(self, shift)

    monkeypatch.setattr(spaces.TallCurvature, "inverse", counted)
    grid = [{"C": C} for C in np.linspace(1, 2, 8)]
    list(RankSVM(kernel="rbf").fit_grid(*linear_problem()[:2], grid))
    assert 0 < len(shifts) == len(set(shifts)) < len(grid)


@both_learners
def test_memory_is_about_one_number_a_pair(learner):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(100, 3)), rng.random((100, 300)) < 0.3
    model = learner(1.0, tol=1e9)
    tracemalloc.start()
    model.fit(X, Y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * 8 * Y.sum() * 300


@pytest.mark.parametrize(
    ("X", "n_labels", "kernel", "message"),
    [
        (np.eye(2), 2_000_000, "linear", "2,000,000 present cells among 2,000,000 labels"),
        (sparse.eye_array(500_000), 2, "linear", "500,000 rows by 500,000 features"),
        (np.ones((500_000, 1)), 2, "rbf", "rbf kernel on 500,000 rows"),
    ],
    ids=["pairs", "features", "kernel"],
)
def test_work_beyond_memory_is_refused(X, n_labels, kernel, message):
    Y = np.add.outer(np.arange(X.shape[0]), np.arange(n_labels)) % 2
    with pytest.raises(MemoryError, match=f"{message} would need about .* GB.*BinaryRelevance"):
        RankSVM(kernel=kernel).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("C", 0), ("C", "best"), ("kernel", "poly"), ("tol", 0), ("max_iter", 0.5)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        RankSVM(**{name: value}).fit(*linear_problem()[:2])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_rank_svm_reaches_the_published_level_on_yeast(real_data, kernel):
    X, Y, X_test, Y_test = reference_split(real_data, "yeast")
    model = RankSVM(kernel=kernel).fit(X, Y)
    hamming_loss, *_, precision = reference_scores(
        Y_test, model.decision_function(X_test), model.predict(X_test)
    )
    assert precision >= 0.75
    assert hamming_loss < 0.21
