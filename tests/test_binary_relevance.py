import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from labelgap import BinaryRelevance, EmptyLabelWarning
from labelgap.algorithms import transformation
from labelgap.algorithms.learners import binary_relevance

FOUR_ROWS = np.array([[0.0], [1], [3], [7]])
BASES = [None, LogisticRegression(), LinearSVC(), DecisionTreeClassifier()]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 5))
    Y = (X @ rng.normal(size=(5, 3)) + rng.logistic(size=(90, 3)) > 0.5).astype(float)
    Y[rng.random(Y.shape) < 0.3] = np.nan
    return X, Y


def each_alone(estimator, X, Y):
    return [clone(estimator).fit(X[~np.isnan(y)], y[~np.isnan(y)]) for y in Y.T]


def count_calls(monkeypatch, name, module=binary_relevance):
    calls, original = [], getattr(module, name)

    def counted(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(module, name, counted)
    return calls


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_default_equals_a_loop_of_logistic_regressions(data, container):
    X, Y = data
    model = BinaryRelevance(C=5, tol=1e-8).fit(container(X), Y)
    loop = each_alone(LogisticRegression(C=5, solver="newton-cholesky", tol=1e-12), X, Y)
    assert_allclose(model.coef_, [peer.coef_[0] for peer in loop], atol=1e-6)
    assert_allclose(model.intercept_, [peer.intercept_[0] for peer in loop], atol=1e-6)
    scores, chances = model.decision_function(container(X)), model.predict_proba(container(X))
    assert_allclose(scores.T, [peer.decision_function(X) for peer in loop], atol=1e-5)
    assert_allclose(chances.T, [peer.predict_proba(X)[:, 1] for peer in loop], atol=1e-6)
    assert_array_equal(model.predict(container(X)).T, [peer.predict(X) for peer in loop])


@pytest.mark.parametrize("estimator", [None, LogisticRegression(tol=1e-10)])
def test_an_unknown_cell_costs_only_its_own_label_that_row(estimator):
    Y = np.array([[1, 0], [np.nan, 0], [0, 1], [0, np.nan]])
    model = BinaryRelevance(estimator, tol=1e-8).fit(FOUR_ROWS, Y)
    for label, rows in enumerate([[0, 2, 3], [0, 1, 2]]):
        alone = LogisticRegression(tol=1e-10).fit(FOUR_ROWS[rows], Y[rows, label])
        scores = model.decision_function(FOUR_ROWS)[:, label]
        assert_allclose(scores, alone.decision_function(FOUR_ROWS), atol=1e-5)


@pytest.mark.parametrize("estimator", BASES)
def test_labels_without_both_classes(estimator):
    Y = np.array([[1, 0, np.nan, 1], [1, 0, np.nan, 1], [0, 0, np.nan, np.nan], [0, 0, np.nan, 1]])
    with pytest.warns(EmptyLabelWarning, match="1, 2"):
        model = BinaryRelevance(estimator).fit(FOUR_ROWS, Y)
    rows = np.array([[-1000.0], [1000.0]])
    scores = model.decision_function(rows)
    assert np.isfinite(scores).all()
    assert (scores[:, [1, 2]].max(axis=1) < scores[:, [0, 3]].min(axis=1)).all()
    assert model.predict(rows).tolist() == [[1, 0, 0, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize("threshold", [None, "default"])
def test_the_base_learner_keeps_its_own_cut(threshold):
    X = np.arange(40.0)[:, None]
    Y = np.c_[X > 19, X > 29].astype(float)
    base = FixedThresholdClassifier(LogisticRegression(), threshold=0.001)
    predictions = BinaryRelevance(base, threshold=threshold).fit(X, Y).predict(X)
    assert_array_equal(predictions.T, [peer.predict(X) for peer in each_alone(base, X, Y)])
    assert predictions[:, 0].sum() == 26
    assert_array_equal(BinaryRelevance(base, threshold=0.5).fit(X, Y).predict(X), Y)


def test_each_label_is_calibrated_on_its_known_cells(data):
    X, Y = data
    base = CalibratedClassifierCV(LinearSVC(random_state=0), cv=2)
    chances = BinaryRelevance(base).fit(X, Y).predict_proba(X)
    assert_allclose(chances.T, [peer.predict_proba(X)[:, 1] for peer in each_alone(base, X, Y)])
    assert np.ptp(chances.sum(axis=1)) > 0.5


def test_a_base_without_probabilities_gives_margins(data):
    X, Y = data
    model = BinaryRelevance(LinearSVC(), threshold="at_least_one").fit(X, Y)
    margins = np.transpose([peer.decision_function(X) for peer in each_alone(LinearSVC(), X, Y)])
    assert not hasattr(model, "predict_proba")
    assert_allclose(model.decision_function(X), margins)
    assert_array_equal(model.predict(X), (margins > 0) | (margins == margins.max(axis=1)[:, None]))


def test_a_base_with_only_predictions_gives_signs(data):
    X, Y = data
    base = OutputCodeClassifier(LogisticRegression(), code_size=4, random_state=0)
    model = BinaryRelevance(base).fit(X, Y)
    assert_array_equal(model.decision_function(X), 2 * model.predict(X) - 1)


@pytest.mark.parametrize(("own_seed", "used_seed"), [(None, 7), (3, 3)])
def test_random_state_reaches_nested_parts_that_have_no_seed(data, own_seed, used_seed):
    X, Y = data
    base = make_pipeline(RandomForestClassifier(3, random_state=own_seed))
    chances = BinaryRelevance(base, random_state=7).fit(X, Y).predict_proba(X)
    loop = each_alone(RandomForestClassifier(3, random_state=used_seed), X, Y)
    assert_allclose(chances.T, [peer.predict_proba(X)[:, 1] for peer in loop], atol=1e-12)
    assert base[0].random_state == own_seed


def test_stopping_at_max_iter_warns(data):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 iterations: 0, 1, 2"):
        assert BinaryRelevance(max_iter=1).fit(*data).n_iter_ == 1


def test_each_grid_point_equals_a_plain_fit(data):
    X, Y = data
    grid = [
        {"C": 100},
        {"C": 0.1},
        {"C": 0.1, "tol": 1e-6},
        {"C": 0.1, "unknown": "negative"},
        {"C": 0.1, "threshold": "micro_f1"},
        {"estimator": LinearSVC(C=1e-3)},
        {"estimator": LinearSVC()},
        *({"estimator": RandomForestClassifier(2), "random_state": seed} for seed in (0, 1)),
        *(
            {"estimator": make_pipeline(FunctionTransformer(unpicklable), LinearSVC())}
            for unpicklable in (lambda X: X[:, :2], lambda X: X[:, 2:])
        ),
        {"C": 100},
    ]
    for params, model in zip(grid, BinaryRelevance().fit_grid(X, Y, grid), strict=True):
        plain = BinaryRelevance(**params).fit(X, Y)
        assert_array_equal(model.decision_function(X), plain.decision_function(X))
        assert_array_equal(model.predict(X), plain.predict(X))
        if model.estimator is None:
            model.coef_[:] = 0  # Later points must not see this.


def test_a_grid_prepares_the_features_once_and_solves_once_per_C(data, monkeypatch):
    designs = count_calls(monkeypatch, "Design", transformation)
    solves = count_calls(monkeypatch, "fit_logistic")
    grid = [{"C": C, "threshold": cut} for cut in (None, 0.3, "top_2") for C in (1, 10)]
    list(BinaryRelevance().fit_grid(*data, grid))
    assert (len(designs), len(solves)) == (1, 2)


def test_a_grid_of_thresholds_fits_each_base_learner_once(data, monkeypatch):
    fits = count_calls(monkeypatch, "fit_binary")
    list(BinaryRelevance(LinearSVC()).fit_grid(*data, [{"threshold": 0.3}, {"threshold": -1}]))
    assert len(fits) == 3


def test_a_refit_with_an_estimator_drops_the_old_coefficients(data):
    model = BinaryRelevance().fit(*data).set_params(estimator=LinearSVC()).fit(*data)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("C", 0),
        ("C", np.inf),
        ("tol", 0),
        ("max_iter", 0),
        ("random_state", -1),
        ("estimator", "svm"),
        ("estimator", LinearSVC),
        ("estimator", Ridge()),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        BinaryRelevance(**{name: value}).check_params()
