"""The report, checked against a plain computation from results.parquet."""

import csv
import html
import json
import pickle
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from browser import needs_chromium, open_page
from problems import linear_problem, write_arff
from pytest import approx
from scipy import stats
from sweeps import results, sweep
from typer.testing import CliRunner

import labelgap
from labelgap.pipeline.cli import app
from labelgap.pipeline.report import exports, plots
from labelgap.pipeline.report.blocks import Best, Number, Table
from labelgap.pipeline.report.latex import as_latex
from labelgap.pipeline.report.sections.answer import answer
from labelgap.pipeline.report.sections.ranks import ranks
from labelgap.pipeline.report.study import Study, comparable, read_study
from labelgap.pipeline.tracking.records import LINEAR
from labelgap.pipeline.tracking.ui import serve

ODD = "=<b>$x_$ & 50% | 标签"
SPEC = f"""
datasets = ["toy.arff", {{ path = "other.arff", name = "{ODD}" }}]
missing = [0.2, 0.5]
split_seeds = [0, 1, 2]
mask_seeds = [0]
folds = 2
also_select_at = 0.2
[methods.wsml]
lambda1 = [1e-3, 1.0, 1e3]
lambda4 = [0.0, 0.1]
[methods."{ODD}"]
learner = "binaryrelevance"
C = [1e-3, 1e-2, 1]
[methods.backwards]
learner = "odd_learners:Scribbler"
hierarchy = [[1]]
[methods.broken]
learner = "odd_learners:Fragile"
mode = "raise"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, shared_ray):
    folder = tmp_path_factory.mktemp("report")
    X, _, Y = linear_problem(seed=1)
    write_arff(folder / "other.arff", X, Y)
    run = sweep(folder, SPEC, draws=True)
    assert "report.html" in run.stdout, run.stderr
    return folder


@pytest.fixture(scope="module")
def tested(folder):
    return results(folder).query("stage == 'test' and status == 'ok'")


def competing(fits):
    return fits[~fits.method.str.contains("chosen at")]


def exported(folder, name):
    with (folder / "out" / "report" / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.reader(file))


def page_text(folder):
    return html.unescape((folder / "out" / "report.html").read_text(encoding="utf-8"))


def words(section):
    return " ".join(block for block in section.walk() if isinstance(block, str))


def test_the_tables_hold_each_mean_and_spread(folder, tested):
    header, *rows = exported(folder, "scores-toy-50-missing")
    fits = tested.query("dataset == 'toy' and missing == 0.5")
    assert header[:3] == ["method", "average precision\xa0↑", "ranking loss\xa0↓"]
    assert rows.pop()[:2] == ["broken (3 of 3 failed)", "–"]
    assert len(rows) == 3
    for method, *cells in rows:
        own = fits[fits.method == method.removeprefix("'")]
        for cell, scores in zip(cells, (own.average_precision, own.ranking_loss), strict=False):
            assert cell == f"{np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}"
    least = competing(fits).groupby("method").ranking_loss.mean().min()
    assert f'class="best">{least:.3f} ±' in page_text(folder)


def test_the_answer_and_the_ranks(folder, tested):
    fits, text = competing(tested), page_text(folder)
    means = fits.pivot_table("average_precision", "dataset", "method")
    average = means.rank(axis=1, ascending=False).mean()
    test = stats.friedmanchisquare(*means.T.to_numpy())
    assert f"χ² = {test.statistic:.2f}, p = {test.pvalue:.3f}" in text
    assert sorted(row[1] for row in exported(folder, "ranks-all-rates")[1:]) == sorted(
        f"{rank:.2f}" for rank in average
    )
    assert "too little data to rule out noise" in text
    assert "Too few results to be compared on toy: broken" in text
    assert "RuntimeError: broken on purpose" in text
    assert len(exported(folder, "failed-fits")) == 1 + 12

    first, second, _ = means.loc["toy"].sort_values(ascending=False).items()
    row = [cell.removeprefix("'") for cell in exported(folder, "answer")[1]]
    assert row[:5] == ["toy", first[0], f"{first[1]:.3f}", second[0], f"{first[1] - second[1]:.3f}"]


def test_a_choice_on_the_edge_is_named(folder):
    rows = exported(folder, "chosen-toy")[1:]
    assert {row[0] for row in rows} == {"wsml", f"'{ODD}"}
    for _, _, chosen, _, warning in rows:
        values = dict(pair.split("=") for pair in chosen.split(", "))
        inner = {"lambda1": "1.0", "lambda4": "0.0", "C": "0.01"}
        expected = [key for key, value in values.items() if value != inner[key]]
        assert re.findall(r"lambda\d|C", warning) == expected
    assert any(row[-1] for row in rows)


def test_twins_keep_the_choice_of_one_rate(folder, tested):
    keys = ["dataset", "split_seed"]
    chosen = tested.query("method == 'wsml' and missing == 0.2").set_index(keys).params
    twin = tested.query("method == 'wsml (chosen at 20%)' and missing == 0.5").set_index(keys)
    assert twin.params.equals(chosen)
    assert set(twin.selected_at) == {0.2}
    mean = twin.loc["toy"].average_precision.mean()
    assert exported(folder, "select-at")[1][4] == f"{mean:.3f}"


def test_label_scores_average_to_the_macro_scores(folder, tested):
    fit = json.loads((folder / "out" / "details.json").read_text())["fits"][0]
    assert np.nanmean(fit["labels"]["auc"]) == approx(tested.macro_auc.iloc[0], abs=1e-5)
    assert np.mean(np.nan_to_num(fit["labels"]["f1"])) == approx(tested.macro_f1.iloc[0], abs=1e-5)


def test_names_stay_text_in_every_format(folder):
    assert "<b>" not in (folder / "out" / "report.html").read_text(encoding="utf-8")
    figures = list((folder / "out" / "report" / "figures").iterdir())
    assert {path.read_bytes()[:4] for path in figures} == {b"%PDF", b"\x89PNG"}
    table = Table("t", "t", ["a", "b"], [[f"{ODD}\n[x]", Best("1")], ["@a", Number("-1")]])
    assert exports.as_csv(table).endswith(f"\"'{ODD}\n[x]\",1\r\n'@a,-1\r\n")
    assert r"| =\<b\>\$x\_\$ \& 50% \| 标签 \[x\] | **1** |" in exports.as_markdown(table)
    assert r"=\textless{}b\textgreater{}\$x\_\$ \& 50\% \textbar{} " in as_latex(table)
    assert r" {[}x{]} & \textbf{1} \\" in as_latex(table)


def test_a_wide_and_long_latex_table_is_cut_and_keeps_every_cell():
    rows = [[f"r{i}", *(Number(f"{i}.{j} ± 0.000") for j in range(20))] for i in range(100)]
    text = as_latex(Table("t", "t", ["name", *"abcdefghijklmnopqrst"], rows))
    lines = re.findall(r"^r(\d+) & (.*)", text, re.MULTILINE)
    cells = [(row, *cell) for row, rest in lines for cell in re.findall(r"(\d+)\.(\d+) \$", rest)]
    assert sorted(cells) == sorted((str(i), str(i), str(j)) for i in range(100) for j in range(20))
    assert max(rest.count("&") for _, rest in lines) < 7
    assert max(part.count(r"\\") for part in text.split(r"\begin{table}")) < 45


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_latex_compiles_whatever_the_names(folder, tmp_path):
    letters = [chr(code) for code in (*range(0x460), *range(0x2000, 0x2300))]
    rows = [["".join(letters[start : start + 8])] for start in range(0, len(letters), 8)]
    tables = [as_latex(Table("t", f"{ODD} ą", ["name"], rows))]
    tables += [path.read_text("utf-8") for path in (folder / "out/report/tables").glob("*.tex")]
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(
        "\\clearpage\n".join([head, *tables, r"\end{document}"]), "utf-8"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "a.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout[-1000:]
    assert b"too large" not in run.stdout


@pytest.mark.parametrize(("third", "is_on_scale"), [(0.78, True), (0.3, False)])
@pytest.mark.parametrize(("metric", "sign"), [("micro_f1", 1), ("ranking_loss", -1)])
def test_a_method_far_behind_does_not_flatten_the_others(third, is_on_scale, metric, sign):
    scores = sign * np.array([0.82, 0.81, 0.80, 0.79, third, third])
    fits = pd.DataFrame({"method": list("aabbcc"), "missing": [0.2, 0.4] * 3, metric: scores})
    (axes,) = plots.against_rate([("", fits, metric)], list("abc")).axes
    low, high = axes.get_ylim()
    assert list((low < scores) & (scores < high)) == [True] * 4 + [is_on_scale] * 2
    assert [text.get_text() for text in axes.texts] == [f"{sign * third:.2f}"] * 2 * (
        not is_on_scale
    )


@pytest.mark.parametrize("name", sorted(LINEAR))
def test_models_that_go_to_a_server_by_default_hold_no_rows(name):
    # More features than rows, where a solver might keep the rows in place of weights.
    X = np.random.default_rng(0).normal(size=(90, 200))
    few, many = (getattr(labelgap, name)().fit(X[:n], X[:n, :2] > 0) for n in (30, 90))
    assert len(pickle.dumps(many)) < len(pickle.dumps(few)) + 200


def study_of(folder, leads, across):
    """A study in which a leads b by each of `leads`, on one dataset or split for each."""
    fits = [
        {"dataset": "toy", "split_seed": 0, "mask_seed": 0, "missing": 0.2}
        | {across: f"d{i}" if across == "dataset" else i, "method": method}
        | {"stage": "test", "status": "ok", "ranking_loss": 0.3 + 0.01 * i + loss}
        for i, lead in enumerate(leads)
        for method, loss in (("b", lead), ("a", 0))
    ]
    real = read_study(folder / "out")
    real.provenance["spec"]["select_by"] = "ranking_loss"
    details = {"planned_fits": 0, "methods": {name: {"twin_of": None} for name in "ba"}}
    details["datasets"] = {fit["dataset"]: {} for fit in fits}
    return Study(pd.DataFrame(fits, columns=real.results.columns), real.provenance, details)


@pytest.mark.parametrize(
    ("across", "leads", "verdict"),
    [
        ("dataset", [0.01, 0.02, 0.03, 0.04, 0.05, 0.06], "Use a: .* 0.035 better .*p ≤ 0.031"),
        ("dataset", [0.01, 0.02, 0.03, 0.04, 0.05, -0.06], "a comes first.* within noise of b"),
        ("dataset", [0.01, 0.02, 0.03, 0.04, 0.05], "too little data"),
        ("dataset", [0, 0], "tie for first place"),
        ("split_seed", [0.05, 0.05, 0.05], "within noise"),
        ("split_seed", [0.05, 0.051, 0.049], "Use a: "),
        # A plain t-test would give p = 0.03.
        ("split_seed", [0.01, 0.02, 0.03, 0.0, 0.02], "within noise of b"),
        ("mask_seed", [0.05, 0.051, 0.049, 0.05, 0.052, 0.05], "share one test part"),
    ],
)
def test_noise_is_judged_by_a_test_that_fits(folder, across, leads, verdict):
    study = study_of(folder, leads, across)
    assert re.search(verdict, words(answer(study)))
    assert ("not independent" in words(ranks(study))) == (across != "dataset")


def test_methods_are_compared_on_what_all_of_them_have():
    table = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 2, 3, None], "c": [9, None, None, None]})
    assert comparable(table, 1).to_dict("list") == {"a": [1, 2, 3], "b": [1, 2, 3]}
    # A third method's failures must not pick the rows on which two others are compared.
    assert list(comparable(table.assign(c=table.a), 1)) == ["a", "c"]
    assert comparable(table.assign(c=table.a), 0.7).shape == (3, 3)
    assert comparable(pd.DataFrame({"a": [1, None], "b": [None, 1]}), 1).shape == (1, 1)


@pytest.mark.parametrize(("n_tests", "opening"), [(0, "No test"), (1, "wsml reaches")])
def test_a_partial_sweep_in_a_moved_folder(folder, tmp_path, n_tests, opening):
    out, table = shutil.copytree(folder / "out", tmp_path / "out"), results(folder)
    kept = [table[table.stage == "validation"][:30], table[table.stage == "test"][:n_tests]]
    pd.concat(kept).drop(columns="ndcg_at_k").to_parquet(out / "results.parquet")  # An older one.
    (out / "report" / "tables" / "mine.csv").touch()
    assert CliRunner().invoke(app, ["report", str(out)], catch_exceptions=False).exit_code == 0
    assert f"partial: {30 + n_tests} of {len(table)} fits" in page_text(tmp_path)
    assert opening in page_text(tmp_path)
    assert (out / "report" / "tables" / "mine.csv").exists()
    assert not (out / "report" / "tables" / "failed-fits.csv").exists()


def test_a_folder_without_a_sweep_is_named(tmp_path):
    run = CliRunner().invoke(app, ["report", str(tmp_path)])
    assert run.exit_code == 2
    assert f"no provenance.json in {tmp_path}" in run.stderr


LOAD = """
import sys, mlflow
from labelgap.pipeline import load_dataset
from labelgap import metrics
from sklearn.model_selection import ShuffleSplit
mlflow.set_tracking_uri(sys.argv[1])
data = load_dataset("toy.arff")
_, test = next(ShuffleSplit(1, test_size=0.2, random_state=0).split(data.X))
query = "tags.stage = 'test' and tags.dataset = 'toy' and tags.missing = '0.5' and tags.method = "
run = mlflow.get_run(mlflow.search_runs(None, query + "'wsml'", experiment_names=["toy"]).run_id[0])
model = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
print(metrics.micro_f1(data.Y[test], model.predict(data.X[test])))
print(model.metadata.signature.inputs.inputs[0].shape[1])
print(run.inputs.dataset_inputs[0].dataset.digest)
"""


@pytest.fixture(scope="module")
def links(folder):
    with serve(folder / "out", 0) as (links, _):
        yield links


def test_the_logged_model_predicts_the_same_in_another_process(folder, tested, links):
    command = [sys.executable, "-c", LOAD, links["Test runs"].partition("/#")[0]]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    score, n_features, digest = run.stdout.split()[-3:]
    fit = tested.query("method == 'wsml' and dataset == 'toy' and missing == 0.5").iloc[0]
    assert (float(score), int(n_features)) == approx((fit.micro_f1, 12))
    provenance = json.loads((folder / "out" / "provenance.json").read_text())
    assert digest == provenance["datasets"]["toy"]["sha256"][:32]


@needs_chromium
def test_the_report_and_mlflow_in_a_browser(folder, links):
    with open_page() as (page, asked):
        page.goto((folder / "out" / "report.html").as_uri())
        assert ODD in page.locator("section").first.inner_text()
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 15
        assert [url for url in asked if not url.startswith("data:")] == [page.url]

        page.goto(links["Test runs"])
        for row in (0, 1):
            page.locator(f'[row-index="{row}"] .ag-selection-checkbox:visible').first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        page.get_by_text("Comparing 2 Runs").first.wait_for()

        page.goto(links["Parameters of wsml"])
        page.locator(".parcoords").get_by_text("lambda4").first.wait_for()

        page.goto("about:blank")  # Or MLflow would keep the last view's filter.
        page.goto(links["Test runs"].partition("&")[0])
        page.get_by_role("link", name="report.html").click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report", exact=True).wait_for()  # The folder, so the tree has loaded.
        page.get_by_text("report.html").last.click()
        page.frame_locator("iframe").get_by_text("The leader on each dataset").wait_for()
        assert all(re.match(r"about:|data:|blob:|file:|http://127\.0\.0\.1:", url) for url in asked)
