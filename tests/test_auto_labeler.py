"""What AutoLabeler promises beyond the rules of every learner."""

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from problems import linear_problem
from scipy import sparse
from sklearn.metrics import average_precision_score

from labelgap import AutoLabeler, BinaryRelevance, hide_labels, metrics
from labelgap.algorithms.auto import members
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline import load_dataset
from labelgap.pipeline.methods import resolve_method
from labelgap.pipeline.model_file import foreign_types
from labelgap.pipeline.spec import load_spec

OLD, NEW = slice(600), slice(600, None)


@pytest.fixture(scope="module")
def problem():
    """Six labels that the features explain, and two twins that only each other does."""
    X, _, truth = linear_problem(2600, n_labels=6)
    coin = np.random.default_rng(1).random((len(X), 1)) < 0.3
    truth = np.hstack([truth, coin, coin])
    return X, hide_labels(truth, 0.4, random_state=2), truth


@pytest.fixture(scope="module")
def model(problem):
    return AutoLabeler().fit(problem[0][OLD], problem[1][OLD])


@pytest.mark.parametrize("rows", [OLD, NEW], ids=["training", "new"])
def test_filling_reads_the_rows_known_labels(model, problem, rows):
    X, Y, truth = (part[rows] for part in problem)
    asked = np.isnan(Y[:, 6]) & ~np.isnan(Y[:, 7])
    assert np.abs(model.complete(X, Y) - truth)[asked, 6].mean() < 0.1
    assert np.abs(model.predict_proba(X) - truth)[asked, 6].mean() > 0.3


def test_training_rows_are_recognised_in_any_order_and_storage(model, problem):
    X, Y, _ = problem
    rows = np.array([700, 5, 3, 5])
    together = model.complete(sparse.csr_array(X[rows]), Y[rows])
    assert_array_equal(together[1:], model.complete(X[OLD], Y[OLD])[rows[1:]])
    assert_allclose(together[0], model.complete(X[NEW], Y[NEW])[100], atol=1e-4)


def test_probabilities_are_calibrated(model, problem):
    X, Y, truth = (part[NEW] for part in problem)
    hidden = np.isnan(Y)
    pairs = [(model.predict_proba(X), truth), (model.complete(X, Y)[hidden], truth[hidden])]
    for chances, outcomes in pairs:
        gaps = np.bincount((chances.ravel() * 10).astype(int), (chances - outcomes).ravel())
        assert np.abs(gaps).sum() / chances.size < 0.025


def test_its_estimates_are_near_the_truth(model, problem):
    X, Y, truth = (part[NEW] for part in problem)
    new_rows, filling = model.prediction_accuracy_, model.filling_accuracy_
    assert new_rows.overall["average_precision"] == pytest.approx(model.score(X, truth), abs=0.03)
    f1 = metrics.micro_f1(truth, model.predict(X))
    assert new_rows.overall["micro_f1"] == pytest.approx(f1, abs=0.03)
    right = np.where(np.isnan(Y), (model.complete(X, Y) > 0.5) == truth, np.nan)
    assert filling.overall["accuracy"] == pytest.approx(np.nanmean(right), abs=0.02)
    assert_allclose(filling.per_label["accuracy"], np.nanmean(right, axis=0), atol=0.06)
    commoner = np.maximum(truth.mean(axis=0), 1 - truth.mean(axis=0))
    assert_allclose(filling.per_label["baseline_accuracy"], commoner, atol=0.07)


def test_it_claims_no_skill_on_random_labels():
    rng, claims = np.random.default_rng(0), []
    for _ in range(4):
        Y = hide_labels(rng.random((700, 8)) < 0.3, 0.4, random_state=rng)
        model = AutoLabeler().fit(rng.normal(size=(700, 50)), Y)
        filling, new_rows = model.filling_accuracy_.overall, model.prediction_accuracy_.overall
        claims.append([filling["auprc"], new_rows["auprc"]])
        assert filling["accuracy"] < filling["baseline_accuracy"] + 0.005
    assert np.mean(claims, axis=0).max() < 0.35


def test_it_says_what_it_chose(model):
    choices = model.choices_
    assert (choices.n_words, choices.n_measurements, choices.marked_share) == (0, 12, None)
    assert sum(choices.weights.values()) == pytest.approx(1)
    assert max(choices.weights, key=choices.weights.get) in str(choices).splitlines()[1]


def test_each_threshold_is_best_at_its_own_aim(problem):
    X, Y, truth = problem
    grid = [{"threshold": None}, {"threshold": "micro_f1"}, {"threshold": "hamming_loss"}]
    fits = AutoLabeler(1).fit_grid(X[OLD], Y[OLD], grid)
    default, for_f1, for_hamming = (fit.predict(X[NEW]) for fit in fits)
    assert_array_equal(default, for_f1)
    assert metrics.micro_f1(truth[NEW], for_f1) > metrics.micro_f1(truth[NEW], for_hamming)
    assert metrics.hamming_loss(truth[NEW], for_hamming) < metrics.hamming_loss(truth[NEW], for_f1)


def test_wild_scales_and_empty_cells_need_no_preparation(problem):
    X, Y, truth = problem
    wild = np.exp(3 * X) * np.logspace(-9, 9, 12)
    wild[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    wild = np.column_stack([wild, np.where(truth[:, 6], np.nan, 1), np.full(len(X), np.nan)])
    model = AutoLabeler().fit(wild[OLD], Y[OLD])
    assert model.score(wild[NEW], truth[NEW]) > 0.93
    assert np.mean(model.predict(wild[NEW])[:, 6] == truth[NEW, 6]) > 0.95


def test_sparse_words_with_landmarks_and_a_model_file(monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((500, 300)) < 0.04, dtype=float)
    truth = (X[:, :12].toarray().reshape(500, 3, 4).any(axis=2)).astype(float)
    few = members.EFFORTS[2]._replace(exact_rows=100, n_landmarks=100, n_prototypes=100)
    monkeypatch.setitem(members.EFFORTS, 2, few)
    Y = hide_labels(truth, 0.3, random_state=1)
    model = AutoLabeler().fit(X[:400], Y[:400])
    assert model.choices_.n_words == 300
    assert metrics.micro_f1(truth[400:], model.predict(X[400:])) > 0.9
    content = skops.io.dumps(model)
    assert foreign_types(content) == []
    loaded = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    assert_array_equal(loaded.complete(X, Y), model.complete(X, Y))


def test_flipped_cells_are_noticed_and_ranked_first(problem):
    X, Y, truth = problem[0][OLD], problem[1][OLD, :6], problem[2][OLD, :6]
    noisy = hide_labels(Y, 0.1, "flip", random_state=3)
    model = AutoLabeler().fit(X, noisy)
    rows, labels, chances = model.suspect_cells(X, noisy)
    assert model.choices_.noise == pytest.approx(0.1, abs=0.04)
    assert len(rows) == np.sum(~np.isnan(Y))
    assert (np.diff(chances) <= 0).all()
    assert np.mean((noisy != truth)[rows[:100], labels[:100]]) > 0.85


def test_the_cells_to_label_hold_the_mistakes(model, problem):
    X, Y, truth = (part[OLD] for part in problem)
    rows, labels, chances = model.cells_to_label(X, Y)
    wrong = ((model.complete(X, Y) > 0.5) != truth)[rows, labels]
    assert len(rows) == np.isnan(Y).sum()
    assert np.isnan(Y[rows, labels]).all()
    assert wrong[: len(rows) // 10].mean() > 2.5 * wrong.mean()
    assert chances.mean() == pytest.approx(wrong.mean(), abs=0.02)


@pytest.mark.parametrize("share", [0.5, None])
def test_positives_only(problem, share):
    X, truth = problem[0], problem[2][:, :6]
    marks = hide_labels(truth[OLD], 0.5, "positives", random_state=4)
    model = AutoLabeler(1, positives_only=True, marked_share=share).fit(X[OLD], marks)
    assert model.choices_.marked_share == pytest.approx(0.5, abs=0.08)
    assert model.predict_proba(X[NEW]).mean() == pytest.approx(truth[NEW].mean(), abs=0.06)
    assert metrics.micro_f1(truth[NEW], model.predict(X[NEW])) > 0.78
    filled = model.complete(X[OLD], marks)
    assert (filled[marks == 1] == 1).all()
    assert filled[marks == 0].mean() == pytest.approx(truth[OLD][marks == 0].mean(), abs=0.06)
    assert_array_equal(model.complete(X[OLD], np.where(marks, 1, np.nan)), filled)


def test_marks_without_the_mode_are_pointed_to_it():
    with pytest.warns(UserWarning, match="positives_only=True"):
        AutoLabeler(1).fit([[0], [1], [2]], [[1], [np.nan], [1]])


@pytest.mark.parametrize("factor", [1e300, 1e-310, np.nan])
def test_extreme_and_wholly_empty_features(factor):
    X, Y, _ = linear_problem(60, 3, 3)
    model = AutoLabeler().fit(X * factor, Y)
    assert np.isfinite(model.complete(X * factor / 2, Y)).all()


def test_the_lowest_effort_drops_the_kernel_on_many_rows(problem):
    X, Y, truth = problem
    model = AutoLabeler(1).fit(X[:2000], Y[:2000])
    assert set(model.choices_.weights) == {"focused ridge", "logistic"}
    assert model.score(X[2000:], truth[2000:]) > 0.85


def test_progress_rises_to_the_end():
    steps = {}
    AutoLabeler().fit(*linear_problem()[:2], progress=steps.__setitem__)
    shares = list(steps.values())
    assert (shares[0], shares[-1]) == (0, 1)
    assert (np.diff(shares) > 0).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"effort": 4}, "effort must be 1, 2 or 3"),
        ({"effort": "high"}, "effort must be 1, 2 or 3"),
        ({"marked_share": 0.5}, "only with positives_only"),
        ({"positives_only": True, "marked_share": 0}, "above 0 and at most 1"),
        ({"positives_only": "yes"}, "true or false"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        AutoLabeler(**params).fit([[0], [1]], [[0], [1]])


def test_it_beats_logistic_regression_on_real_data(real_data):
    data = load_dataset("emotions")
    old, new = slice(data.n_train), slice(data.n_train, None)
    Y, X = hide_labels(data.Y[old], 0.4, random_state=0), data.X
    scaled, hidden = Preprocessor().fit(X[old]).transform(X), np.isnan(Y)

    def quality(model, X):
        filled = model.fit(X[old], Y).complete(X[old], Y)[hidden]
        fill = average_precision_score(data.Y[old][hidden], filled)
        return np.array([model.score(X[new], data.Y[new]), fill])

    assert (quality(AutoLabeler(), X) - quality(BinaryRelevance(C=3), scaled) > [0.01, 0.05]).all()


@pytest.mark.parametrize(
    ("lines", "scaling"),
    [("", "raw"), ('scaling = "standard"', "standard"), ('oversample = "mlsmote"', "auto")],
)
def test_a_sweep_hands_it_raw_features_by_default(tmp_path, lines, scaling):
    path = tmp_path / "spec.toml"
    path.write_text(f'datasets = ["emotions"]\n[methods.autolabeler]\n{lines}')
    assert resolve_method(load_spec(path), "autolabeler")[0].scaling == scaling
    X = np.array([[np.nan], [5], [7]])
    assert np.isnan(Preprocessor(scaling).fit_transform(X)).any() == (scaling == "raw")


def test_rows_with_no_known_label_are_filled_from_their_features_alone():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(400, 5)), (rng.random((400, 4)) < 0.3).astype(float)
    Y[300:] = np.nan
    model = AutoLabeler(effort=1).fit(X[:350], Y[:350])
    filled = model.complete(X, Y)
    assert_allclose(filled[350:], model.predict_proba(X[350:]), atol=1e-6)
    assert abs(filled[300:350].mean() - 0.3) < 0.05


def rule_problem(n_rules, n_linear):
    """Labels that each follow a rule on two of 30 columns, beside some that follow a sum of all."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 30))
    rules = (X[:, :n_rules] > 0.3) != (X[:, n_rules : 2 * n_rules] > -0.5)
    sums = X @ rng.normal(size=(30, n_linear)) > 2
    return X, np.hstack([rules, sums]).astype(float)


@pytest.mark.parametrize(("n_rules", "n_linear"), [(2, 4), (14, 0)])
def test_each_label_gets_the_kind_of_model_that_suits_it(n_rules, n_linear):
    X, truth = rule_problem(n_rules, n_linear)
    model = AutoLabeler().fit(X[:900], hide_labels(truth[:900], 0.3, random_state=0))
    right = (model.predict(X[900:]) == truth[900:]).mean(axis=0)
    assert right.min() > 0.88
    assert right.mean() > 0.93


def test_boosting_is_dropped_where_it_adds_nothing():
    X, truth = rule_problem(0, 14)
    assert "boosted trees" not in AutoLabeler().fit(X[:500], truth[:500]).choices_.weights


def test_complete_training_rows_teach_it_to_fill_nearly_blank_ones():
    rng = np.random.default_rng(0)
    X, topic = rng.normal(size=(2600, 2)), rng.random((2600, 1)) < 0.3
    truth = (topic != (rng.random((2600, 8)) < 0.1)).astype(float)
    Y = np.where(np.arange(8) == 0, truth[NEW], np.nan)
    filled = AutoLabeler().fit(X[OLD], truth[OLD]).complete(X[NEW], Y)
    for value in (0, 1):
        rows = Y[:, 0] == value
        assert filled[rows, 1:].mean() == pytest.approx(truth[NEW][rows, 1:].mean(), abs=0.08)
