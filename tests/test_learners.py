"""The rules that every built-in learner keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import labelgap
from labelgap import EmptyLabelWarning, MultilabelKFold, metrics
from labelgap.algorithms import base
from labelgap.pipeline.methods import built_in_learners

LINE = [[0], [1], [3], [7]]
NAN = np.nan


@pytest.fixture(params=built_in_learners())
def name(request):
    return request.param


@pytest.fixture
def learner(name):
    model = getattr(labelgap, built_in_learners()[name])()
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


@pytest.fixture
def problem():
    return linear_problem()[:2]


def test_defaults_beat_the_base_rates(learner):
    X, Y, truth = linear_problem(400, n_labels=6, hidden=0.4)
    learner.fit(X[:200], Y[:200])
    base_rates = np.tile(np.nanmean(Y[:200], axis=0), (200, 1))
    assert learner.score(X[200:], truth[200:]) > 0.1 + metrics.average_precision(
        truth[200:], base_rates
    )


def test_outputs_have_their_shape_and_range(learner, problem):
    X, Y = problem
    assert learner.fit(X, Y) is learner
    scores, completed, known = learner.decision_function(X), learner.complete(X, Y), ~np.isnan(Y)
    assert scores.shape == completed.shape == learner.predict(X).shape == Y.shape
    assert np.isfinite(scores).all()
    assert set(np.unique(learner.predict(X))) == {0, 1}
    assert_array_equal(completed[known], Y[known])
    assert 0 <= completed[~known].min() < completed[~known].max() <= 1
    assert learner.score(X, Y) == learner.score(X, y=Y) == metrics.average_precision(Y, scores)
    assert learner.correlation_order in ("first", "second", "high")


def test_a_row_is_scored_the_same_in_any_company(learner, problem):
    X, _ = problem
    learner.fit(*problem)
    assert_allclose(learner.decision_function(X[3:5]), learner.decision_function(X)[3:5], atol=1e-5)


def test_inputs_are_never_written_to(learner, problem):
    X, Y = problem
    unsorted = sparse.csr_matrix(
        (X[:, ::-1].ravel(), np.tile(np.arange(12)[::-1], 80), np.arange(81) * 12)
    )
    for array in (X, Y, unsorted.data, unsorted.indices):
        array.setflags(write=False)
    from_dense = clone(learner).fit(X, Y).complete(X, Y)
    assert_allclose(learner.fit(unsorted, Y).complete(unsorted, Y), from_dense, atol=5e-3)


def test_data_frames_with_missing_values(learner, problem):
    X, Y = problem
    features = pd.DataFrame(X).add_prefix("x")
    labels = pd.DataFrame(Y, columns=list("abcd")).astype({"a": "boolean", "b": "Int8"})
    expected = clone(learner).fit(X, Y).complete(X, Y)
    assert_allclose(learner.fit(features, labels).complete(features, labels), expected, atol=1e-4)
    with pytest.raises(ValueError, match="columns seen in fit"):
        learner.complete(features, labels[list("bacd")])
    with pytest.raises(ValueError, match="feature names"):
        learner.predict(features.iloc[:, ::-1])


def test_clone_and_pickle_reproduce_the_fit(learner, problem):
    X, _ = problem
    scores = learner.fit(*problem).decision_function(X)
    assert_array_equal(pickle.loads(pickle.dumps(learner)).decision_function(X), scores)
    assert_array_equal(clone(learner).fit(*problem).decision_function(X), scores)


@pytest.mark.parametrize("cv", [3, MultilabelKFold(3)], ids=["plain", "stratified"])
def test_grid_search_over_a_pipeline_with_unknown_labels(name, learner, problem, cv):
    axis, values = "unknown", ["ignore", "negative"]
    search = GridSearchCV(
        make_pipeline(StandardScaler(), learner), {f"{name}__{axis}": values}, cv=cv
    )
    assert search.fit(*problem).cv_results_["mean_test_score"].min() > 0.6


def test_each_grid_point_equals_a_plain_fit(learner, problem):
    """Each parameter is varied alone, so work shared under too short a key would show."""
    X, Y = problem
    grid = [{}, {"unknown": "negative"}, {"threshold": "micro_f1"}]
    for key, value in learner.get_params().items():
        if isinstance(value, bool):
            grid.append({key: not value})
        elif isinstance(value, int | float):
            grid.append({key: value + 1 if isinstance(value, int) else value / 2 or 0.5})
    grid.append({})
    for params, model in zip(grid, list(learner.fit_grid(X, Y, grid)), strict=True):
        plain = clone(learner).set_params(**params).fit(X, Y)
        assert model.get_params() == plain.get_params()
        assert_array_equal(model.decision_function(X), plain.decision_function(X))
        assert_array_equal(model.predict(X), plain.predict(X))
    with pytest.raises(NotFittedError):
        learner.predict(X)


def test_unknown_as_negative_is_the_fit_on_zeros(learner, problem):
    X, Y = problem
    naive = clone(learner).set_params(unknown="negative").fit(X, Y).decision_function(X)
    assert_array_equal(naive, clone(learner).fit(X, np.nan_to_num(Y)).decision_function(X))
    assert not np.allclose(naive, learner.fit(X, Y).decision_function(X))


@pytest.mark.parametrize("column", [0, NAN])
@pytest.mark.parametrize("threshold", [None, -1e9, "top_2", "at_least_one", "per_label_f1"])
def test_a_label_without_positives_is_named_ranked_last_and_never_predicted(
    learner, column, threshold
):
    Y = pd.DataFrame({"seen": [1, 1, 0, 0], "unseen": [column] * 4})
    with pytest.warns(EmptyLabelWarning, match="'unseen'"):
        learner.set_params(threshold=threshold).fit(LINE, Y)
    far_and_near = [[-100], [2], [100]]
    scores = learner.decision_function(far_and_near)
    assert (scores[:, 1] < scores[:, 0]).all()
    assert not learner.predict(far_and_near)[:, 1].any()
    assert not learner.complete(LINE, Y)[:, 1].any()


@pytest.mark.filterwarnings("ignore::labelgap.EmptyLabelWarning")
@pytest.mark.parametrize("threshold", [None, "macro_f1"])
@pytest.mark.parametrize(
    ("X", "Y"),
    [
        (LINE, [[1, 0], [NAN, 0], [0, 1], [0, NAN]]),
        (LINE, [[1], [1], [0], [NAN]]),
        (LINE, [[1, 1], [1, NAN], [1, 0], [NAN, 0]]),
        (LINE, [[NAN, NAN]] * 4),
        ([[5, 0]] * 4, [[1, 0], [0, 1], [1, 0], [0, 1]]),
        (sparse.csr_array((4, 50)), [[1, 0], [0, 1], [1, 0], [0, 1]]),
        ([[1, 2]], [[1, 0]]),
    ],
    ids=["gaps", "one label", "all positive", "none known", "constant", "all zero", "one row"],
)
def test_tiny_and_degenerate_inputs(learner, X, Y, threshold):
    learner.set_params(threshold=threshold).fit(X, Y)
    assert np.isfinite(learner.decision_function(X)).all()
    assert np.isin(learner.predict(X), (0, 1)).all()
    assert np.isfinite(learner.complete(X, Y)).all()


def test_threshold_rules(learner):
    X, Y, truth = linear_problem(600, hidden=0.6)

    def predictions(threshold, unknown="ignore"):
        learner.set_params(threshold=threshold, unknown=unknown)
        return learner.fit(X[:300], Y[:300]).predict(X[300:])

    assert (predictions("top_2").sum(axis=1) == 2).all()
    assert predictions("at_least_one").any(axis=1).all()
    assert predictions(0.2).sum() > predictions(0.8).sum()
    # Read as negatives, the hidden cells pull every score down, and a tuned cut follows them.
    untuned = 0.5 if isinstance(learner, labelgap.AutoLabeler | labelgap.LSML) else None
    tuned, own = (predictions(threshold, "negative") for threshold in ("micro_f1", untuned))
    assert metrics.micro_f1(truth[300:], tuned) > metrics.micro_f1(truth[300:], own)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        (LINE, [[1], [0], [-1], [1]], r"Y\[2, 0\] is -1.*from_signed"),
        (LINE, [[1], [2], [0], [1]], r"Y\[1, 0\] is 2"),
        ([[0], [np.inf], [3], [7]], [[1], [0], [0], [1]], r"X\[1, 0\] is inf"),
        (sparse.csr_array([[0, 0], [0, NAN]]), [[1], [0]], r"X\[1, 1\] is NaN"),
        (LINE, [[1], [0]], "X has 4 rows, but Y has 2"),
    ],
)
def test_bad_input_is_located(learner, X, Y, message):
    if "NaN" in message and learner.takes_raw_features:
        pytest.skip("it accepts empty feature cells")
    with pytest.raises(ValueError, match=message):
        learner.fit(X, Y)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks(learner, monkeypatch):
    """The checks' targets are class numbers, so they are read as "is it odd?" to let them run."""
    check_labels = base.check_labels
    monkeypatch.setattr(base, "check_labels", lambda Y: check_labels(np.asarray(Y, float) // 1 % 2))
    expected = {}
    if hasattr(learner, "predict_proba"):
        reason = "it wants a probability for each class, not for each label"
        expected = {f"check_estimator_sparse_{kind}": reason for kind in ("array", "matrix")}
    outcomes = check_estimator(learner, expected_failed_checks=expected, on_fail=None)
    assert len(outcomes) > 30
    assert {o["check_name"]: o["exception"] for o in outcomes if o["status"] == "failed"} == {}
