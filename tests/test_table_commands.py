"""`fill`, `audit`, `train`, `predict` and `describe`, as a user runs them."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from problems import linear_problem, write_arff
from typer.testing import CliRunner

from labelgap import AutoLabeler, BinaryRelevance, MLkNN
from labelgap.pipeline import fill_table, load_dataset, load_model, predict_table
from labelgap.pipeline.cli import app
from labelgap.pipeline.evaluate import evaluate, split_rows
from labelgap.pipeline.loading import read_table
from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.results import phases
from labelgap.pipeline.spec import load_spec
from labelgap.pipeline.store import open_store
from labelgap.pipeline.tables.duplicates import find_originals
from labelgap.pipeline.tables.example import LABELS, example_table
from labelgap.pipeline.tables.leaks import find_leaks
from labelgap.pipeline.tables.remoteness import find_remoteness

QUICK = "--param effort=1"
X, Y, TRUTH = linear_problem(400, n_features=3, n_labels=3, hidden=0.4)
FEATURES = pd.DataFrame(X.round(3), columns=["p", "q", "r"])
FEATURES.insert(0, "id", [f"{number:04}" for number in range(len(X))])
WORDS = {"a": ("No", "Yes"), "b": ("0", "1"), "c": ("FALSE", "TRUE")}


def spelled(labels):
    pairs = zip(WORDS.items(), labels.T, strict=True)
    return pd.DataFrame(
        {name: np.select([y == 0, y == 1], words, "") for (name, words), y in pairs}
    )


def save(labels, name="t.csv"):
    pd.concat([FEATURES, labels], axis=1).to_csv(name, index=False)


def cells(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(spelled(Y))


@pytest.mark.parametrize(
    ("options", "added"), [(QUICK, "probability"), ("--learner wsml", "score")]
)
def test_fill_changes_only_blanks_and_is_as_accurate_as_it_says(options, added):
    printed = run(f"fill t.csv --labels a,b,c --out f.csv {options}")
    before, after, truth = cells("t.csv"), cells("f.csv"), spelled(TRUTH)
    assert list(after) == [*before, *(f"{name}_{added}" for name in WORDS)]
    assert after[list(before)].where(before != "", "").equals(before)
    assert re.search("not used: identifiers +id", printed)
    assert f"Filled {np.isnan(Y).sum()} of" in printed
    for name, words in WORDS.items():
        blank, chances = before[name] == "", after[f"{name}_{added}"]
        assert (chances == "").equals(~blank)
        says_yes = chances[blank].astype(float) > 0.5
        assert_array_equal(after[name][blank], np.take(words, says_yes.astype(int)))
        expected, guessing = map(float, re.search(rf"\n{name} .* (.+)% +(.+)%", printed).groups())
        right = 100 * (after[name] == truth[name])[blank].mean()
        assert abs(expected - right) < 7 < right - guessing
        assert abs(guessing - 100 * truth[name][blank].value_counts(normalize=True).max()) < 7


def test_doubtful_cells_stay_blank_and_a_second_run_adds_columns():
    run("fill t.csv --labels -3 --out f.csv --learner binaryrelevance --min-confidence 0.8")
    filled = pd.read_csv("f.csv")
    doubtful = filled.a_probability.between(0.2, 0.8, inclusive="neither")
    assert 0 < doubtful.sum() < np.isnan(Y[:, 0]).sum()
    assert filled.a.isna().equals(doubtful)
    printed = run("fill f.csv --labels a,b,c --out g.csv --learner binaryrelevance")
    assert re.search("added by an earlier run +a_probability", printed)
    assert pd.read_csv("g.csv").a_probability_2.notna().equals(doubtful)


def test_filled_cells_do_not_count_as_known_until_they_are_changed_or_confirmed():
    filled = fill_table("t.csv", -3, learner=BinaryRelevance())
    changed, confirmed = np.flatnonzero(np.isnan(Y[:, 1]))[:2]
    filled.loc[changed, "b"] = 1 - int(filled.b[changed])
    filled.loc[confirmed, "b_probability"] = np.nan
    filled.to_csv("f.csv", index=False)
    expected = Y.copy()
    expected[[changed, confirmed], 1] = filled.b[[changed, confirmed]].astype(int)
    with pytest.warns(match=f"count as unknown: {np.isnan(expected).sum()}"):
        assert_array_equal(read_table("f.csv", list(WORDS), [], None).data.Y, expected)
    assert "Filled 0 cells" in run("fill f.csv --labels -3 --out g.csv")


@pytest.mark.parametrize(
    ("labels", "chances"),
    [
        (Y[:, 0], TRUTH[:, 0] * 0.8 + 0.1),
        (TRUTH[:, 0], (X[:, 0] > 0) * 0.8 + 0.1),
        (TRUTH[:, 0], TRUTH[:, 0] / 3 + 1 / 3),
        (1.0 * (np.arange(400) % 40 == 1), np.full(400, 0.02)),
    ],
    ids=["beside blanks", "often wrong", "not rounded", "a rare label"],
)
def test_a_tables_own_probabilities_hide_no_label(labels, chances):
    own = np.where(np.arange(400) % 20, chances, np.nan)
    with pytest.warns(match="All labels count as known"):
        reading = read_table(FEATURES.assign(a=labels, a_probability=own), ["a"], [], None)
    assert_array_equal(reading.data.Y[:, 0], labels)


def test_a_pattern_ignores_a_score_too():
    frame = FEATURES.assign(p_score=X[:, 0], a=Y[:, 0])
    assert load_dataset(frame, ["a"], ignore=["id", "p*"]).feature_names == ["q", "r"]


@pytest.mark.parametrize("learner", [AutoLabeler(1), MLkNN(1)], ids=["auto", "mlknn"])
def test_copied_rows_do_not_flatter_the_accuracy(learner):
    coin = np.where(np.isnan(Y[:, 0]), np.nan, np.random.default_rng(0).integers(2, size=len(X)))
    once = FEATURES.assign(a=coin)[:150]
    with pytest.warns(match="count once: 300"):
        thrice = fill_table(pd.concat([once] * 3), ["a"], learner=learner)
    assert thrice.attrs["expected_accuracy"]["a"] < 0.65
    assert_array_equal(thrice.a, np.tile(fill_table(once, ["a"], learner=learner).a, 3))


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (np.eye(50)[np.arange(400) % 50], np.arange(400)[:, None] % 2.0),
        (1.0 + (X > 0), 1.0 * (X[:, :1] > 0)),
        (np.tile(X[:100], (4, 1)), Y),
    ],
    ids=["a key", "few values", "labelled apart"],
)
def test_rows_that_agree_by_chance_are_not_copies(features, labels):
    assert_array_equal(find_originals(features, labels), np.arange(400))


def test_the_commonest_case_keeps_its_rate_among_categories():
    random = np.random.default_rng(0)
    values = random.choice(4, size=(1000, 7), p=[0.75, 0.15, 0.06, 0.04])
    is_commonest = ~values.any(axis=1)
    labels = np.where(is_commonest, random.random(1000) < 0.1, values[:, 0] > 0)
    originals = find_originals(np.eye(4)[values].reshape(1000, -1), 1.0 * labels[:, None])
    assert len(set(originals[is_commonest])) == is_commonest.sum() > 100
    assert len(set(originals)) > 990


def test_rows_that_are_only_older_do_not_count_as_clusters():
    days = np.datetime64("2024-01-01") + np.arange(400).astype("m8[D]")
    frame = FEATURES.assign(day=days, a=np.where(np.arange(400) < 180, TRUTH[:, 0], np.nan))
    assert find_remoteness(load_dataset(frame, ["a"], ignore=["id"])) is None


@pytest.mark.filterwarnings("ignore:Labelled rows are more like")
@pytest.mark.parametrize("blank_by_patient", [True, False])
def test_a_patients_other_visits_count_only_if_blank_cells_have_them_too(
    blank_by_patient,
):
    random = np.random.default_rng(0)
    n = 400 if blank_by_patient else 150  # Whole patients give fewer independent cells to score.
    patient = np.repeat(np.arange(n), 4)
    traits = random.normal(size=(n, 6))
    visits = traits[patient] + 0.05 * random.normal(size=(4 * n, 6))
    truth = (traits[:, :3] + random.normal(size=(n, 3)) > 0)[patient]
    draws = random.random((4 * n, 3))
    blank = (draws[patient][:, [0, 0, 0]] if blank_by_patient else draws) < 0.4
    frame = pd.DataFrame(
        np.hstack([visits, np.where(blank, np.nan, truth)]), columns=[*"uvwxyzabc"]
    )
    filled = fill_table(frame, -3, learner=AutoLabeler(1))
    right = (filled[[*"abc"]].to_numpy() == truth)[blank].mean()
    best_rule = ((traits[patient, :3] > 0) == truth)[blank].mean()
    assert right > best_rule + (-0.05 if blank_by_patient else 0.1)
    assert abs(np.mean(list(filled.attrs["expected_accuracy"].values())) - right) < 0.1
    chances = filled.iloc[:, -3:].to_numpy()[blank]
    assert abs(np.maximum(chances, 1 - chances).mean() - right) < 0.1


def test_a_label_that_is_seldom_known_does_not_make_rows_cluster():
    frame = FEATURES.assign(a=Y[:, 0], b=np.where(np.arange(400) < 30, TRUTH[:, 1], np.nan))
    assert find_remoteness(load_dataset(frame, -2, ignore=["id"])) is None


@pytest.mark.filterwarnings("ignore:Labelled rows are more like")
def test_a_large_cluster_is_held_out_whole():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(30), 30)
    visits = random.normal(size=(30, 6))[patient] + 0.1 * random.normal(size=(900, 6))
    coins = np.where(patient[:, None] < 20, random.integers(2, size=(30, 3))[patient], np.nan)
    frame = pd.DataFrame(np.hstack([visits, coins]), columns=[*"uvwxyzabc"])
    expected = fill_table(frame, -3, learner=MLkNN()).attrs["expected_accuracy"]
    assert np.mean(list(expected.values())) < 0.7


def test_no_accuracy_is_promised_from_a_handful_of_cells():
    save(spelled(Y).assign(b=["0", "0", "1"] + [""] * 397))
    printed = run("fill t.csv --labels -3 --out f.csv --learner binaryrelevance")
    assert re.search(r"\nb +3 .* - +-", printed) and "as a guess: 'b'." in printed


def test_a_learner_of_ones_own_fills_and_is_trusted_only_on_request(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_filler.py").write_text("import labelgap\nclass Mine(labelgap.BinaryRelevance): pass")
    options = "--labels -3 --learner my_filler:Mine --param estimator=sklearn.svm:LinearSVC"
    run(f"fill t.csv {options} --out f.csv")
    assert (cells("f.csv")[list(WORDS)] == spelled(TRUTH)).to_numpy().mean() > 0.9
    assert "--trust my_filler.Mine" in run(f"train t.csv {options} --out m")
    assert "does not trust: my_filler.Mine" in run("predict m t.csv --out p.csv", status=2)
    run("predict m t.csv --out p.csv --trust my_filler.Mine")
    assert (cells("p.csv").b_predicted == spelled(TRUTH).b).mean() > 0.8


def test_no_text_in_an_audit_becomes_a_formula():
    pd.concat([FEATURES.assign(id="=A" + FEATURES.id), spelled(Y)], axis=1).rename(
        columns={"id": "@id", "a": "+a"}
    ).to_csv("t.csv", index=False)
    run("audit t.csv --labels -3 --out a.csv --learner binaryrelevance")
    listed = cells("a.csv")
    assert listed["'@id"].str.startswith("'=A").all() and set(listed.label) == {"'+a", "b", "c"}


def test_rows_with_no_label_are_not_promised_the_accuracy_of_others():
    coin = np.random.default_rng(0).integers(2, size=len(X)).astype(float)
    twins = np.where(np.arange(len(X)) < 300, coin, np.nan)
    frame = FEATURES.assign(a=twins, b=twins)
    filled = fill_table(frame, ["a", "b"], learner=AutoLabeler(1))
    assert filled.a.notna().all() and frame.a.isna().any()
    assert filled.attrs["expected_accuracy"]["a"] < 0.65


def test_labels_with_only_marks_are_learned_as_such():
    marked = (TRUTH[:, 0] == 1) & ~np.isnan(Y[:, 0])
    save(spelled(Y).assign(a=np.where(marked, "Y", "")))
    assert "--unmarked" in run("fill t.csv --labels -3 --out f.csv", status=2)
    printed = run(f"fill t.csv --labels -3 --out f.csv --unmarked unknown {QUICK}")
    assert "cannot be checked where no cell says no: 'a'." in printed
    filled, truth = cells("f.csv").a[~marked], np.where(TRUTH[:, 0], "Y", "N")[~marked]
    assert (filled == truth).mean() > (truth == "N").mean() + 0.03
    run(f"train t.csv --labels -3 --out m --unmarked unknown {QUICK}")
    run("predict m t.csv --out p.csv")
    assert (cells("p.csv").b_predicted == spelled(TRUTH).b).mean() > 0.8


def test_rows_without_tags_get_them():
    tags = pd.Series(["|".join(np.array(list("abc"))[row == 1]) or "none" for row in TRUTH])
    save(tags.where(tags.index < 300, "").to_frame("tags"))
    run(f"fill t.csv --labels tags --unmarked by-row --out f.csv {QUICK}")
    filled = cells("f.csv").tags
    assert filled[:300].equals(tags[:300])
    assert (filled == tags)[300:].mean() > 0.6 and "none" in filled[300:].tolist()


@pytest.mark.parametrize("spell", [list, str], ids=["lists", "lists as text"])
def test_lists_of_tags_are_filled_as_lists(spell):
    tags = [spell(np.array(list("abc"))[row == 1].tolist()) for row in TRUTH]
    frame = FEATURES.assign(tags=tags[:300] + [None] * 100)
    filled = fill_table(frame, ["tags"], unmarked="by-row", learner=BinaryRelevance(C=30)).tags
    assert all(cell in tags for cell in filled) and spell([]) in filled[300:].tolist()


def test_audit_finds_flipped_labels_and_doubtful_blanks():
    labels = Y.copy()
    by_margin = np.argsort(BinaryRelevance().fit(X, TRUTH).decision_function(X)[:, 0])
    flipped = by_margin[Y[by_margin, 0] == 0][:3]
    labels[flipped, 0] = 1
    save(spelled(labels))
    run(f"audit t.csv --labels -3 --top 10 --out a.csv {QUICK}")
    wrong, blank = (part for _, part in pd.read_csv("a.csv").groupby("finding", sort=False))
    assert set(flipped) <= set(wrong[(wrong.label == "a") & (wrong.given == "Yes")].id)
    assert_array_equal(wrong.line, wrong.id + 2)
    assert len(blank) == 10 and blank.doubt.min() > 0.4
    assert np.isnan(Y[blank.id, blank.label.map("abc".index)]).all()


@pytest.mark.parametrize("options", [QUICK, "--learner mlknn --param n_neighbors=15"])
def test_a_saved_model_labels_a_table_by_its_columns_names(options):
    run(f"train t.csv --labels a,b,c --out m {options}")
    FEATURES[["r", "p", "q"]].assign(b="", other="x").to_csv("new.csv", index=False)
    run("predict m new.csv --out p.csv")
    predicted = cells("p.csv")
    assert list(predicted)[:7] == ["r", "p", "q", "b", "other", "a", "c"]
    assert (predicted[list(WORDS)] == spelled(TRUTH)).to_numpy().mean() > 0.8
    FEATURES[["r", "p"]].to_csv("new.csv", index=False)
    assert "the model learned from: 'q'" in run("predict m new.csv --out p.csv", status=2)


def test_a_model_can_come_from_a_research_format():
    write_arff(Path("d.arff"), X, Y)
    run("train d.arff --out m --learner binaryrelevance")
    run("predict m d.arff --out p.csv")
    assert (pd.read_csv("p.csv")[["y0", "y1", "y2"]] == TRUTH).to_numpy().mean() > 0.8


def test_a_sweep_reads_text_and_tags_and_keeps_a_model_that_reads_them_too():
    table = example_table(150)
    tags = [";".join(np.array(LABELS)[row]) for row in table[LABELS].to_numpy() == "yes"]
    table[["channel", "message"]].assign(tags=tags).to_parquet("t.parquet")
    Path("s.toml").write_text(
        'datasets = [{ path = "t.parquet", labels = ["tags"], unmarked = "by-row" }]\n'
        "missing = [0.2]\nmask_seeds = [0]\n[methods.binaryrelevance]\nC = 30\n"
    )
    plan = make_plan(load_spec("s.toml"))
    with open_store(Path("out")) as store:
        [job] = [job for _, jobs in phases(plan, store) for job in jobs]
    [outcome] = evaluate(plan.datasets["t"], job._replace(keeps_model=True))
    model = load_model(outcome.model)
    predicted = predict_table(model, table[["message", "channel"]]).tags.str.contains("delivery")
    assert model.preprocessor.scaling_ == "table"
    assert outcome.metrics["macro_auc"] > 0.7
    delivery = model.predict(plan.datasets["t"].X)[:, model.label_names.index("delivery")]
    assert_array_equal(predicted.fillna(False).astype(int), delivery)


def test_a_category_of_the_test_rows_changes_no_validation_score():
    Path("s.toml").write_text(
        'datasets = [{ path = "t.csv", labels = -3, ignore = ["id"] }]\n'
        "missing = [0.2]\nmask_seeds = [0]\n[methods.binaryrelevance]\nC = [0.1, 1]\n"
    )
    sex, scores = np.where(X[:, 0] > 0, "m", "f"), []
    for _ in range(2):
        save(pd.concat([pd.DataFrame({"sex": sex}), spelled(Y)], axis=1))
        plan = make_plan(load_spec("s.toml"))
        data, trial = plan.datasets["t"], next(plan.trials())
        job = plan.test_job(trial, "binaryrelevance", plan.grids["binaryrelevance"])
        scores.append([outcome.metrics for outcome in evaluate(data, job._replace(fold=0))])
        sex[split_rows(data, plan.protocol, trial.split_seed)[1][0]] = "d"
    assert scores[0][0] and scores[0] == scores[1]


def test_describe_counts_by_hand():
    Path("s.csv").write_text("x,a,b\n1.5,1,0\n1.5,0,0\n2,1,1\n2,,1\n")
    printed = run("describe s.csv --labels a,b")
    figures = {"unknown": "12.5%", "cardinality": "1.167", "density": "0.583", "imbalance": "1.17"}
    for name, value in (figures | {"distinct labelsets": "3", "duplicate rows": "2"}).items():
        assert re.search(rf"\n{name} +{value} ", printed)
    assert "1 of them contradict" in printed


@pytest.mark.parametrize(
    "leak",
    [
        TRUTH[:, 0] * 10 + X[:, 1],
        np.where(TRUTH[:, 0], X[:, 1], np.nan),
        np.take(["u", "v", "w", "z"], (2 * TRUTH[:, 0] + (X[:, 1] > 0)).astype(int)),
        [
            f"case {n} of the {'paid' if y else 'open'} kind, {chr(97 + n % 26)}"
            for n, y in enumerate(TRUTH[:, 0])
        ],
    ],
    ids=["cut", "empty", "categories", "word"],
)
def test_a_column_that_gives_a_label_away_is_found(leak):
    frame = pd.concat([FEATURES.assign(leak=leak), spelled(Y)], axis=1)
    assert find_leaks(load_dataset(frame, -3, ignore=["id"])) == [("leak", "a", 1)]


def test_the_example_can_be_filled_as_it_suggests():
    suggested = run("example e.xlsx").splitlines()[-1].split(maxsplit=1)[1]
    assert "No better" not in run(f"{suggested} {QUICK}")
    assert set(pd.read_excel("filled.xlsx", engine="openpyxl").urgent) == {"yes", "no"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fill t.csv --labels a --out ./t.csv", "never overwritten"),
        ("fill t.csv --labels a --out link.csv", "never overwritten"),
        ("train . --labels a --out t.csv", "never overwritten"),
        ("example t.csv", "exists already"),
        ("fill t.csv --labels a --out none/f.csv", "not a folder"),
        ("fill t.csv --labels a --out f.doc", "must end in .csv"),
        ("fill t.csv --labels a,cc --out f.csv", "Did you mean 'c'"),
        ("fill t.csv --labels a,p --out f.csv", "line 2, column 'p'"),
        ("fill t.csv --labels a --ignore p,q,r,b,c --out f.csv", "'id' is not used"),
        ("fill t.csv --labels a --unmarked maybe --out f.csv", "not a choice"),
        ("fill t.csv --labels a --learner wsmll --out f.csv", "Did you mean 'wsml'"),
        ("fill t.csv --labels a --param efort=1 --out f.csv", "Did you mean 'effort'"),
        ("fill t.csv --labels a --learner sklearn.svm:SVC --out f.csv", "--param estimator="),
        ("audit t.csv --labels a --param effort=9 --out f.csv", "effort must be"),
        ("fill digit_pairs --labels a --out f.csv", "takes no `labels`"),
        ("predict t.csv t.csv --out f.csv", "not a labelgap model"),
        ("describe t.csv", "Give `labels`"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(command, message):
    Path("link.csv").symlink_to("t.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
