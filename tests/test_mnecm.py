from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import linear_problem
from reference import reference_scores, reference_split
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import MinMaxScaler

from labelgap import MNECM, metrics
from labelgap.algorithms.solvers import kernel_ridge
from labelgap.algorithms.solvers.kernels import Kernel
from labelgap.algorithms.training import TrainingSet

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")

AUTHORS = {"gamma": 1, "entropy": "code", "fit_intercept": False, "threshold": 0}


def textbook_targets(Y, s, entropy):
    """D Confᵀ, cell by cell, for labels of +1, −1 and 0."""
    n, q = Y.shape

    def weights(u, v):
        A = np.zeros((q, q))
        for j, k in permutations(range(q), 2):
            both = s + np.sum((Y[:, j] == u) & (Y[:, k] == v))
            given = np.sum(Y[:, j] == (0 if v == 0 and entropy == "code" else u))
            A[j, k] = -1 / (both / (2 * s + n) * np.log2(both / (2 * s + given)))
        return A / A.sum(axis=1, keepdims=True)

    D = [[y and y * (1 + np.sum(row == y) / np.sum(y == Y)) for y in row] for row in Y]
    share = {u: (1 + np.sum(u == Y)) / (2 + np.sum(Y != 0)) for u in (1, -1)}
    confidence = sum(u * share[u] * (weights(-u, u) + weights(-u, 0)) for u in (1, -1))
    return np.array(D) @ (confidence + np.eye(q)).T


@pytest.mark.parametrize(
    ("rate", "authors"),
    [
        (0, [0.2195, 0.2327, 1.7772, 0.1407, 0.8272]),
        (0.4, [0.2244, 0.3020, 1.9802, 0.1804, 0.7879]),
    ],
)
def test_the_authors_rows_on_emotions(real_data, rate, authors):
    X, Y, X_test, Y_test = reference_split(real_data, "emotions", rate)
    scale = MinMaxScaler().fit(X).transform
    model = MNECM(**AUTHORS).fit(scale(X), Y)
    scores, predictions = model.decision_function(scale(X_test)), model.predict(scale(X_test))
    assert_allclose(reference_scores(Y_test, scores, predictions), authors, rtol=0, atol=1e-4)


def test_the_authors_row_on_medical_at_their_leaky_threshold(real_data):
    X, Y, X_test, Y_test = reference_split(real_data, "medical")
    scores = MNECM(**AUTHORS).fit(X, Y)._scores(X_test)
    ours = reference_scores(Y_test, scores, scores > np.ptp(scores) / 2)
    assert_allclose(ours, [0.0274, 0.3628, 3.7318, 0.0628, 0.7183], rtol=0, atol=2e-3)


@given(
    seed=st.integers(0, 1000),
    entropy=st.sampled_from(["paper", "code"]),
    smoothing=st.sampled_from([0.3, 1.7]),
    C=st.sampled_from([0.1, 20]),
)
def test_scores_are_scikit_learns_kernel_ridge_on_the_textbook_targets(seed, entropy, smoothing, C):
    X, Y, _ = linear_problem(50, seed=seed)
    targets = textbook_targets(np.nan_to_num(2 * Y[:40] - 1), smoothing, entropy)
    expected = KernelRidge(1 / C, kernel="rbf", gamma=0.1).fit(X[:40], targets).predict(X[40:])
    model = MNECM(C, 0.1, smoothing=smoothing, entropy=entropy, fit_intercept=False)
    assert_allclose(model.fit(X[:40], Y[:40])._scores(X[40:]), expected, atol=1e-9)


@pytest.mark.parametrize("most_rows", [10, 1000], ids=["large", "small"])
def test_left_out_scores_equal_refits(monkeypatch, most_rows):
    monkeypatch.setattr(kernel_ridge, "_MOST_LEFT_OUT_ROWS", most_rows)
    monkeypatch.setattr(kernel_ridge, "_MOST_ROWS_TO_SHARE", most_rows)
    X, _, Y = linear_problem(25)
    fit = kernel_ridge.kernel_ridge(TrainingSet(X, Y), Kernel("rbf", 0.1), Y, 0.5, centre=True)
    assert len(set(fit.rows)) == min(most_rows, 25)
    for row, scores in zip(fit.rows, fit.left_out, strict=True):
        rest = np.arange(25) != row
        refit = KernelRidge(0.5, kernel="rbf", gamma=0.1).fit(X[rest], (Y - Y.mean(axis=0))[rest])
        assert_allclose(scores, refit.predict(X[[row]])[0] + Y.mean(axis=0))


def test_the_link_recovers_a_planted_curve_from_known_cells():
    rng = np.random.default_rng(0)
    scores = rng.normal(1, 1, (4000, 10))
    Y = np.where(
        rng.random(scores.shape) < 0.5, np.nan, rng.random(scores.shape) < expit(3 * (scores - 2))
    )
    assert_allclose(kernel_ridge.logistic_link(scores, Y), (3, 2), rtol=0.05)


def test_the_own_threshold_follows_the_shift_in_the_scores():
    X, _, truth = linear_problem(600, n_labels=8)
    Y = truth * (X[:, :1] > 0)
    own, zero = (MNECM(threshold=t).fit(X[:400], Y[:400]).predict(X[400:]) for t in (None, 0))
    assert metrics.hamming_loss(Y[400:], own) < 0.8 * metrics.hamming_loss(Y[400:], zero)


def test_a_label_that_is_almost_never_known_does_not_swamp_the_rest():
    X, _, Y = linear_problem(500)
    Y[6:, 0] = np.nan
    assert 0 < np.nanmean(Y[:, 0]) < 1
    spreads = MNECM().fit(X[:400], Y[:400]).decision_function(X[400:]).std(axis=0)
    assert spreads[0] < 2 * spreads[1:].min()


def test_scores_do_not_depend_on_the_features_unit():
    X, Y, _ = linear_problem()
    expected, moved = MNECM().fit(X, Y).decision_function(X), 1e4 * X + 1e6
    assert_allclose(MNECM().fit(moved, Y).decision_function(moved), expected, atol=1e-8)


def test_an_infinite_weight_of_the_authors_code_is_reported():
    X, Y = [[0], [1], [2]], [[1, np.nan], [0, 1], [0, 0]]
    with pytest.raises(ValueError, match=r'label 0.*entropy="paper"'):
        MNECM(entropy="code").fit(X, Y)
    assert np.isfinite(MNECM().fit(X, Y).decision_function(X)).all()


def test_a_ridge_below_rounding_is_reported():
    with pytest.raises(ValueError, match="Lower C"):
        MNECM(C=1e30).fit([[0], [0], [1]], [1, 1, 0])


def test_too_many_rows_for_memory_are_refused():
    X = np.arange(10**6)[:, None]
    with pytest.raises(MemoryError, match=r"1,000,000 rows.*GB.*BinaryRelevance"):
        MNECM().fit(X, X % 2)
