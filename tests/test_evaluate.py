"""The sweep's protocol, run without Ray: what it computes, and what it must not see."""

import json
from dataclasses import replace
from math import nan

import numpy as np
import pytest
from problems import linear_problem
from sklearn.linear_model import Ridge
from sweeps import HEAD, WSML_GRID, assert_same_numbers, run_without_ray, write_spec

from labelgap import WSML, MultilabelKFold, metrics
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.evaluate import split_rows
from labelgap.pipeline.jobs import Outcome
from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.selection import choose
from labelgap.pipeline.spec import load_spec
from labelgap.pipeline.summary import summarise

N_TRAIN = 90
ONE_SEED = HEAD.replace("[0, 1]", "[3]")


@pytest.fixture
def data():
    X, _, Y = linear_problem(120, n_labels=5)
    Y[::3, 4] = Y[1::3, 4] = 0
    return Dataset(X, Y, [], [], n_train=N_TRAIN)


@pytest.fixture
def run(tmp_path):
    def run(text, data, cpus=1):
        plan = make_plan(
            load_spec(str(write_spec(tmp_path, text.replace('"standard"', '"random"'))))
        )
        if '"standard"' in text:
            spec = plan.spec.model_copy(update={"split": "standard"})
            plan = replace(plan, file=replace(plan.file, spec=spec))
        plan = replace(plan, datasets={"toy": data})
        run.protocol = plan.protocol
        return run_without_ray(plan, tmp_path / "out", cpus)

    return run


def by_hand(X, Y, X_new, params):
    mean, spread = X.mean(axis=0), X.std(axis=0) * np.sqrt(X.shape[1])
    model = WSML(**params).fit((X - mean) / spread, Y)
    return model, (X - mean) / spread, (X_new - mean) / spread


def test_scores_and_choice_equal_a_computation_by_hand(run, data):
    table = run('split = "standard"\n' + ONE_SEED + WSML_GRID, data)
    X, truth = data.X[:N_TRAIN], data.Y[:N_TRAIN]
    hidden = np.random.default_rng(3).random(truth.shape) < 0.4
    Y = np.where(hidden, nan, truth)
    folds = list(MultilabelKFold(2, random_state=0).split(X, Y))
    validation = table[table.stage == "validation"]
    assert len(validation) == 4
    for row in validation.itertuples():
        rest, held_out = folds[int(row.fold)]
        model, _, X_new = by_hand(X[rest], Y[rest], X[held_out], json.loads(row.params))
        assert row.average_precision == pytest.approx(model.score(X_new, Y[held_out]))

    (test,) = table[table.stage == "test"].itertuples()
    assert test.params == validation.groupby("params").average_precision.mean().idxmax()
    model, X_fit, X_new = by_hand(X, Y, data.X[N_TRAIN:], json.loads(test.params))
    assert test.micro_f1 == pytest.approx(metrics.micro_f1(data.Y[N_TRAIN:], model.predict(X_new)))
    recovery = metrics.recovery(truth, model.complete(X_fit, Y), hidden)
    assert test.recovery_auprc == pytest.approx(recovery["recovery_auprc"])


@pytest.mark.parametrize("split", ["standard", "random"])
@pytest.mark.parametrize("change", ["test labels", "test features", "hidden cells"])
def test_nothing_hidden_reaches_a_validation_score_or_a_choice(run, data, split, change):
    text = (
        f'split = "{split}"\noversample = "mlsmote"\n{ONE_SEED}{WSML_GRID}threshold = "micro_f1"\n'
    )
    text += "[methods.binaryrelevance]\nC = [0.1, 10]"
    data.X[::7, 2] = nan
    before = run(text, data)
    train, test = split_rows(data, run.protocol, 0)
    X, Y = data.X.copy(), data.Y.copy()
    if change == "test labels":
        Y[test] = 1 - Y[test]
    elif change == "test features":
        X[test] = 50 - 9 * X[test]
    else:
        hidden = np.random.default_rng(3).random(Y[train].shape) < 0.4
        Y[train] = np.where(hidden, 1 - Y[train], Y[train])
    after = run(text, replace(data, X=X, Y=Y))

    is_test = before.stage == "test"
    assert (before.status == "ok").all()
    assert_same_numbers(before[~is_test], after[~is_test])
    assert list(before.params) == list(after.params)
    moved, same = "average_precision", "recovery_auprc"
    if change == "hidden cells":
        moved, same = same, moved
    assert (before[moved] != after[moved])[is_test].all()
    assert (before[same] == after[same])[is_test].all()


def test_batch_sizes_change_nothing(run, data):
    text = (
        HEAD
        + WSML_GRID
        + 'lambda5 = [0, 0.1]\n[methods.mine]\nlearner = "odd_learners:Scribbler"\ntag = [1, 2]'
    )
    whole = run(text, data, cpus=1)
    assert (whole.status == "ok").all()
    assert_same_numbers(whole, run(text, data, cpus=1000))


@pytest.mark.parametrize("pattern", ["random", "positives", "rows", "per_label", "flip"])
def test_every_pattern_runs(run, data, pattern):
    clean = run(ONE_SEED.replace("0.4", "0") + "[methods.wsml]", data)
    table = run(f'pattern = "{pattern}"\n{ONE_SEED}[methods.wsml]', data)
    assert list(table.stage) == ["test"], "one point needs no folds"
    assert table.micro_auc[0] < clean.micro_auc[0]
    assert np.isnan(table.recovery_auprc[0]) == (pattern == "flip")


def test_with_positives_only_recovery_covers_every_unmarked_cell(run, data):
    table = run(f'split = "standard"\npattern = "positives"\n{ONE_SEED}[methods.wsml]', data)
    X, truth = data.X[:N_TRAIN], data.Y[:N_TRAIN]
    marked = truth * (np.random.default_rng(3).random(truth.shape) >= 0.4)
    model, X_fit, _ = by_hand(X, marked, X, {})
    expected = metrics.recovery(truth, model.decision_function(X_fit).clip(0, 1), marked == 0)
    assert table.recovery_auprc[0] == pytest.approx(expected["recovery_auprc"])


def test_select_at_keeps_one_rates_choice(run, data):
    table = run("select_at = 0.2\n" + ONE_SEED.replace("[0.4]", "[0.2, 0.6]") + WSML_GRID, data)
    test = table[table.stage == "test"]
    assert set(table[table.stage == "validation"].missing) == {0.2}
    assert (list(test.missing), list(test.selected_at)) == ([0.2, 0.6], [0.2, 0.2])
    assert test.params.nunique() == 1


def test_groups_stay_on_one_side(run, data):
    grouped = replace(data, groups=np.arange(120) // 6)
    table = run(ONE_SEED + WSML_GRID, grouped)
    train, test = split_rows(grouped, run.protocol, 0)
    assert (table.status == "ok").all()
    assert not set(grouped.groups[train]) & set(grouped.groups[test])


def test_a_learner_that_takes_a_hierarchy_gets_it(run, data):
    text = ONE_SEED + '[methods.mine]\nlearner = "odd_learners:Scribbler"'
    flat, nested = (run(text, replace(data, hierarchy=h)).micro_auc[0] for h in (None, [(0, 1)]))
    assert nested == pytest.approx(1 - flat)


def test_scikit_learn_classes_as_learner_and_as_base(run, data):
    text = ONE_SEED.replace("0.4", "0") + (
        '[methods.forest]\nlearner = "sklearn.ensemble:ExtraTreesClassifier"\nn_estimators = 20\n'
        '[methods.binaryrelevance]\nestimator = "sklearn.svm:LinearSVC"\nestimator__C = [1e-9, 1]'
    )
    table = run(text, data)
    assert table[table.stage == "test"].micro_auc.min() > 0.7
    assert json.loads(table.params.iloc[-1])["estimator__C"] == 1
    assert_same_numbers(table, run(text, data))


def test_a_learner_that_knows_no_unknown_cell_reads_them_as_0_on_request(run, data):
    text = f'split = "standard"\n{ONE_SEED}[methods.mine]\nlearner = "odd_learners:Naive"\n'
    assert 'give the method unknown = "negative"' in run(text, data).error.item()
    X, truth = data.X[:N_TRAIN], data.Y[:N_TRAIN]
    marked = truth * (np.random.default_rng(3).random(truth.shape) >= 0.4)
    _, X_fit, X_new = by_hand(X, marked, data.X[N_TRAIN:], {})
    expected = metrics.micro_auc(data.Y[N_TRAIN:], Ridge().fit(X_fit, marked).predict(X_new))
    assert run(text + 'unknown = "negative"', data).micro_auc.item() == pytest.approx(expected)


def test_a_complete_that_raises_costs_only_the_recovery(run, data):
    text = (
        ONE_SEED + '[methods.binaryrelevance]\n[methods.mine]\nlearner = "odd_learners:Fragile"\n'
    )
    whole, partial = run(text + 'mode = "no complete"', data).itertuples()
    assert (partial.status, partial.micro_auc) == ("ok", whole.micro_auc)
    assert np.isnan(partial.recovery_auprc)
    assert "Recovery is not scored: NotImplementedError" in partial.warning


def test_a_point_that_raises_fails_alone(run, data):
    fragile = ONE_SEED + '[methods.mine]\nlearner = "odd_learners:Fragile"\nmode = '
    table = run(fragile + '["fine", "raise", "also fine"]', data)
    assert list(table.status) == ["ok", "failed", "ok"] * 2 + ["ok"]
    assert table.error[1] == "RuntimeError: broken on purpose"
    hopeless = run(fragile + '"raise"\ncure = ["/no", "/none"]', data).iloc[-1]
    assert (hopeless.stage, hopeless.status) == ("test", "failed")
    assert "broken on purpose" in hopeless.error


def test_the_choice_follows_the_metrics_direction_and_never_takes_an_undefined_or_failed_point():
    def fold(**values):
        return {
            point: Outcome(error="x")
            if value is None
            else Outcome(0, 0, {"coverage": value, "macro_auc": value})
            for point, value in values.items()
        }

    folds = [fold(a=nan, b=0.2, c=0.6, d=0.6, e=1.0), fold(a=nan, b=0.2, c=0.6, d=0.6, e=None)]
    assert choose("abcde", folds, "macro_auc") == "c"
    assert choose("abcde", folds, "coverage") == "b"
    with pytest.raises(LookupError, match="undefined"):
        choose("a", folds, "macro_auc")


def test_repeats_are_summarised_as_a_group(run, data):
    text = HEAD.replace("[0, 1]", "[0, 1, 2]") + "[methods.wsml]\n[methods.binaryrelevance]"
    table = run(text, data).assign(micro_f1=[0.60, 0.50, 0.62, 0.55, 0.64, 0.66])
    pairs = [(s.mean["micro_f1"], s.spread["micro_f1"]) for s in summarise(table, "test")]
    assert np.round(pairs, 2).tolist() == [[0.62, 0.02], [0.57, 0.08]]


def test_halving_keeps_the_best_of_a_full_run_after_each_fold(run, data):
    text = ONE_SEED.replace("folds = 2", "folds = 4") + (
        "[methods.wsml]\nsamples = 12\nlambda1 = { log_uniform = [1e-2, 10] }\n"
    )
    full, halved = run(text, data), run(text + "halving = 3", data)
    scores = full[full.stage == "validation"].pivot(index="params", columns="fold")
    scores = scores.average_precision.loc[full.params[:12]]
    for fold, n_kept in enumerate([4, 2, 2, 1], start=1):
        means = scores.iloc[:, :fold].mean(axis=1).round(10)
        scores = scores[scores.index.isin(means.nlargest(n_kept).index)]
        later = halved[halved.fold == fold] if fold < 4 else halved[halved.stage == "test"]
        assert list(later.params) == list(scores.index)
    assert len(halved) == 12 + 4 + 2 + 2 + 1
