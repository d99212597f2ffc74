import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from labelgap import MLMG, EmptyLabelWarning, hide_labels, metrics
from labelgap.algorithms import arrays

pytestmark = pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")

# Label 3 has two parents, and the edges are in no helpful order.
EDGES = [(1, 3), (0, 1), (0, 2), (2, 3)]
NAN = np.nan


def textbook_weights(distances, k):
    ordered = np.sort(distances, axis=1)
    return np.exp(-((distances / ordered[:, [6]]) ** 2)) * (distances <= ordered[:, [k - 1]])


def textbook_laplacian(A):
    A = (A + A.T) / 2
    degrees = A.sum(axis=1)
    roots = np.sqrt(np.where(degrees > 0, degrees, 1))
    return (np.diag(degrees) - A) / np.outer(roots, roots), roots


def textbook_problem(X, Y, edges, k, label_k):
    """Return T, the rows' Laplacian, the roots of their degrees and the labels' Laplacian."""
    Y = Y.copy()
    for parent, child in edges * 3:
        Y[Y[:, child] == 1, parent] = 1
    distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    shares = (Y == 1).T.astype(float) @ (Y == 1) / np.maximum((Y == 1).sum(axis=0), 1)[:, None]
    np.fill_diagonal(shares, 0)
    shares *= shares >= np.sort(shares, axis=1)[:, [-label_k]]
    T = np.select([Y == 1, Y == 0], [100.0, -1.0])
    return T, *textbook_laplacian(textbook_weights(distances, k)), textbook_laplacian(shares)[0]


def assert_optimal(Z, gradient, edges):
    """By convexity, Z is optimal if no feasible point lies further down its gradient."""
    order = np.zeros((len(edges) + 1, Z.shape[1]))
    for row, edge in zip(order, edges, strict=False):
        row[list(edge)] = -1, 1
    order = sparse.kron(sparse.eye(len(Z)), order)
    assert 0 <= Z.min() <= Z.max() <= 1
    assert (order @ Z.ravel() <= 0).all()
    best = optimize.linprog(gradient.ravel(), order, np.zeros(order.shape[0]), bounds=(0, 1))
    assert np.vdot(gradient, Z) - best.fun < 1e-4


def tree_problem(n_rows, hidden):
    X, _, truth = linear_problem(n_rows, n_features=6, n_labels=5)
    truth[:, [1, 2]] = np.maximum(truth[:, [1, 2]], truth[:, [3]])
    truth[:, 0] = truth[:, :3].max(axis=1)
    return X, hide_labels(truth, hidden, random_state=0), truth


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    edges=st.sampled_from([[], EDGES]),
    by_rows=st.sampled_from([0.1, 5]),
    by_labels=st.sampled_from([0, 0.01, 1]),
    hidden=st.sampled_from([0.3, 0.8]),
)
def test_training_rows_and_new_rows_are_optimal(seed, edges, by_rows, by_labels, hidden):
    X, Y, _ = linear_problem(36, n_labels=5, hidden=hidden, seed=seed)
    X, Y, new = X[:30], Y[:30], X[30:]
    model = MLMG(by_rows, by_labels, n_neighbors=9, n_label_neighbors=2, hierarchy=edges)
    Z = model.set_params(tol=1e-8, max_iter=20_000).fit(X, Y).transduction_
    T, rows, roots, labels = textbook_problem(X, Y, edges, 9, 2)
    assert_optimal(Z, by_rows * rows @ Z + by_labels * Z @ labels - T, edges)

    weights = textbook_weights(cdist(new, X, "sqeuclidean"), 9) / roots
    means, scores = weights @ Z / weights.sum(axis=1, keepdims=True), model._scores(new)
    assert_optimal(scores, by_rows * (scores - means) + by_labels * scores @ labels, edges)


def test_a_few_labels_spread_along_planted_curves():
    X, moon = make_moons(400, noise=0.05, random_state=0)
    truth = np.eye(2)[moon]
    Y = np.where(np.arange(300)[:, None] < 8, truth[:300], NAN)
    model = MLMG(n_neighbors=10, threshold="top_1").fit(X[:300], Y)
    assert_array_equal(model.transduction_.argmax(axis=1), moon[:300])
    assert_array_equal(model.predict(X[300:]), truth[300:])


def test_a_known_label_informs_its_planted_twin():
    rng = np.random.default_rng(0)
    X, twins = rng.normal(size=(400, 3)), (rng.random((400, 1)) < 0.4).repeat(2, axis=1) * 1.0
    asked = twins[300:] * [1, NAN]

    def recovery(weight):
        completed = MLMG(lambda_labels=weight).fit(X[:300], twins[:300]).complete(X[300:], asked)
        return metrics.micro_auc(twins[300:, 1:], completed[:, 1:])

    assert recovery(0) < 0.65
    assert recovery(0.1) > 0.98


@pytest.mark.parametrize("threshold", [None, "top_1", "per_label_f1"])
def test_every_output_keeps_the_hierarchy(threshold):
    X, Y, _ = tree_problem(200, 0.7)
    parents, children = np.transpose(EDGES)
    flat = MLMG().fit(X[:150], Y[:150]).decision_function(X)
    assert (flat[:, parents] < flat[:, children]).any(), "the constraint must have work to do"
    model = MLMG(hierarchy=EDGES, threshold=threshold).fit(X[:150], Y[:150])
    outputs = model.decision_function(X), model.predict(X), model.complete(X, Y)
    for values in (model.transduction_, *outputs):
        assert (values[:, parents] >= values[:, children]).all()


def test_the_hierarchy_improves_recovery():
    X, Y, truth = tree_problem(200, 0.6)
    hidden = np.where(np.isnan(Y), truth, NAN)
    flat, nested = (
        metrics.micro_auc(hidden, model.complete(X, Y))
        for model in MLMG().fit_grid(X, Y, [{}, {"hierarchy": np.array(EDGES)}])
    )
    assert nested > flat + 0.01


def test_a_parent_known_only_through_its_children_is_predicted():
    X, Y, truth = tree_problem(100, 0)
    Y[:, 0] = NAN
    with warnings.catch_warnings():
        warnings.simplefilter("error", EmptyLabelWarning)
        model = MLMG(hierarchy=EDGES).fit(X, Y)
    assert model.predict(X)[truth[:, 3] == 1, 0].all()
    (flat,) = model.fit_grid(X, Y, [{"hierarchy": None}])
    assert model.has_positive_[0]
    assert not flat.has_positive_[0]


def test_complete_draws_conclusions_but_changes_no_known_cell():
    X, Y, _ = tree_problem(60, 0.2)
    asked = [[NAN, NAN, NAN, 1, 0], [0, NAN, NAN, NAN, 1], [0, 1, 0, NAN, 1]]
    completed = MLMG(hierarchy=EDGES).fit(X, Y).complete(X[:3], asked)
    assert completed.tolist() == [[1, 1, 1, 1, 0], [0, 0, 0, 0, 1], [0, 1, 0, 0, 1]]


def test_many_duplicates_keep_their_own_labels():
    X, Y = np.repeat([[0], [1]], 10, axis=0), np.repeat([[1, 0], [0, 1]], 10, axis=0)
    assert_allclose(MLMG().fit(X, Y).decision_function([[0], [1]]), np.eye(2))


def test_scores_depend_on_neither_blocks_nor_label_order(monkeypatch):
    X, Y, _ = linear_problem(30, n_labels=8, hidden=0.6)
    expected = MLMG(n_label_neighbors=2).fit(X, Y).complete(X, Y)
    monkeypatch.setattr(arrays, "_BLOCK_CELLS", 30)
    Y = Y[:, ::-1]
    assert_allclose(
        MLMG(n_label_neighbors=2).fit(X, Y).complete(X, Y)[:, ::-1], expected, atol=1e-6
    )


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        MLMG(max_iter=2).fit(*linear_problem()[:2])


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ([(0, 1), (1, 4)], r"from 0 to 3, but hierarchy\[1\] is \(1, 4\)"),
        ([(-1, 0)], r"hierarchy\[0\] is \(-1, 0\)"),
        ([("a", "b")], r"label indices, but hierarchy\[0\]"),
        ((0, 1), r"hierarchy\[0\] is 0"),
        ({0: 1}, r"pairs.*but it is \{0: 1\}"),
        ([(0, 1), (1, 2), (2, 0)], "cycle.*0 → 1"),
        ([(2, 2)], "cycle.*2 → 2"),
    ],
)
def test_a_bad_hierarchy_is_located(hierarchy, message):
    with pytest.raises(ValueError, match=message):
        MLMG(hierarchy=hierarchy).fit(*linear_problem()[:2])
