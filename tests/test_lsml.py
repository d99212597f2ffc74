import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from problems import linear_problem

from labelgap import LSML
from labelgap.algorithms.solvers.lsml import best_jaccard_cut


@pytest.mark.parametrize("n_features", [8, 100], ids=["tall", "wide"])
def test_the_steps_end_at_their_fixed_point(n_features):
    """W is optimal for C, and C for W but for the λ4 term, which the authors leave out."""
    X, Y, _ = linear_problem(50, n_features, hidden=0)
    Y[10:, 1] = Y[10:, 0]
    l1, l2, l3, l4 = 1.0, 2.0, 1.0, 5.0
    model = LSML(l1, l2, l3, l4, tol=0, max_iter=3000, fit_intercept=False, rescale=False)
    W, C = model.fit(X, Y).coef_.T, model.label_correlation_
    laplacian = np.diag(C.sum(axis=1)) - C
    by_W = X.T @ (X @ W - Y @ C) + l4 * W @ (laplacian + laplacian.T)
    by_C = Y.T @ (Y @ C - X @ W) + l1 * Y.T @ (Y @ C - Y) + l3
    assert 0 < np.count_nonzero(W) < W.size
    assert len(C) < np.count_nonzero(C) < C.size
    assert_allclose(by_W[W != 0], -l2 * np.sign(W[W != 0]), atol=0.01)
    assert np.abs(by_W[W == 0]).max() < l2 + 0.01
    assert_allclose(by_C[C > 0], 0, atol=0.01)
    assert C.min() == 0 and by_C[C == 0].min() > -0.01


def test_the_correlations_link_two_halves_of_one_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    Y = (X[:, [0, 0, 1, 2]] > 0) & (rng.random((600, 4)) < 0.6)
    C = LSML(lambda1=1, tol=0, max_iter=200).fit(X, Y).label_correlation_
    np.fill_diagonal(C, 0)
    assert min(C[0, 1], C[1, 0]) > 3 * max(C[2:].max(), C[:, 2:].max())


@given(st.integers(0, 1000), st.integers(1, 6))
def test_the_cut_is_the_first_best_on_known_cells(seed, n_labels):
    rng = np.random.default_rng(seed)
    Y = rng.choice([0, 1, np.nan], (12, n_labels))
    scores = rng.integers(-10, 51, Y.shape) / 50
    cuts = np.linspace(0, max(scores.max(), 0), 51)

    def jaccard(cut):
        predicted = (scores >= cut) & ~np.isnan(Y)
        unions = np.maximum((predicted | (Y == 1)).sum(axis=1), 1)
        return round(((predicted & (Y == 1)).sum(axis=1) / unions).sum(), 10)

    assert best_jaccard_cut(Y, scores) == max(cuts, key=jaccard)
