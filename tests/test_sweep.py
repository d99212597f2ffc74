"""Whole sweeps on Ray, with their store and their MLflow runs."""

import json
import os
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from problems import linear_problem, write_arff
from sklearn.model_selection import ShuffleSplit
from sweeps import HEAD, WSML_GRID, assert_same_numbers, results, sweep

from labelgap import metrics
from labelgap.pipeline import load_dataset, predict_table
from labelgap.pipeline.ray_backend import tasks
from labelgap.pipeline.report import exports
from labelgap.pipeline.store import open_store
from labelgap.pipeline.tracking import client as tracking
from labelgap.pipeline.tracking.ui import database_uri

pytestmark = pytest.mark.usefixtures("shared_ray")


def runs(folder, stage=None):
    client = tracking.MlflowClient(database_uri(folder / "out" / "mlflow.db"))
    found = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    stages = [stage] if stage else ["test", "validation"]
    return [run for run in found if run.data.tags["stage"] in stages]


def run_ids(folder):
    return {run.info.run_id for run in runs(folder)}


def test_results_reach_the_table_parquet_and_mlflow(tmp_path):
    run = sweep(tmp_path, HEAD + WSML_GRID + '[methods."[red]plain"]\nlearner = "binaryrelevance"')
    table = results(tmp_path)
    assert run.exit_code == 0
    assert "[red]plain" in run.stdout
    assert f"labelgap ui {tmp_path / 'out'}" in run.stdout
    assert "Validating: 8/8" in run.stderr
    assert len(runs(tmp_path, "test")) == len(runs(tmp_path, "validation")) == 2

    assert len(runs(tmp_path, "report")) == 1

    for logged in runs(tmp_path):
        data = logged.data
        fits = table[(table.stage == data.tags["stage"]) & (table.method == data.params["method"])]
        if data.tags["stage"] == "validation":
            chosen = {"lambda1": float(data.params["lambda1"]), "lambda2": 10}
            fits = fits[fits.params == json.dumps(chosen)]
        else:
            assert data.metrics["micro_f1_std"] == pytest.approx(fits.micro_f1.std())
            assert f"{fits.average_precision.mean():.3f}±" in run.stdout
        assert logged.info.status == "FINISHED"
        assert data.metrics["average_precision"] == pytest.approx(fits.average_precision.mean())

    provenance = json.loads((tmp_path / "out" / "provenance.json").read_text())
    assert provenance["datasets"]["toy"]["rows"] == 80
    assert "scikit-learn" in provenance["versions"]


def test_running_again_does_only_what_changed(tmp_path, monkeypatch):
    sweep(tmp_path)
    first, first_ids = results(tmp_path), run_ids(tmp_path)
    (tmp_path / "out" / "results.parquet").unlink()
    with monkeypatch.context() as patch:
        patch.delattr(tasks, "ray_session")
        assert "(0 computed now)" in sweep(tmp_path).stdout
    assert results(tmp_path).equals(first)
    assert run_ids(tmp_path) == first_ids

    wider = HEAD + WSML_GRID.replace("2.0]", "2.0, 1e3]")
    assert "(4 computed now)" in sweep(tmp_path, wider).stdout
    assert len(run_ids(tmp_path) - first_ids) == 1
    assert first_ids < run_ids(tmp_path)

    X, _, Y = linear_problem(seed=1)
    write_arff(tmp_path / "toy.arff", X, Y)
    assert "10 fits (10 computed now)" in sweep(tmp_path).stdout
    assert len(runs(tmp_path)) == 3
    assert not run_ids(tmp_path) & first_ids


def test_failures_are_recorded_and_tried_again(tmp_path):
    text = HEAD.replace("[0, 1]", "[0]") + (
        '[methods.mine]\nlearner = "odd_learners:Fragile"\nmode = ["raise", "fine"]\n'
        f"cure = '{tmp_path / 'cure'}'\n"
        f"[methods.dying]\nlearner = 'odd_learners:Fragile'\nmode = 'die'\n"
        f"cure = '{tmp_path / 'cure'}'"
    )
    run = sweep(tmp_path, text)
    assert run.exit_code == 1
    assert "2× mine on toy: RuntimeError: broken on purpose" in run.stderr
    assert list(results(tmp_path).status) == ["failed", "ok", "failed", "ok", "ok", "failed"]
    assert "WorkerCrashedError" in results(tmp_path).error.iloc[-1]
    assert sorted(run.info.status for run in runs(tmp_path)) == ["FAILED"] * 2 + ["FINISHED"] * 2

    (tmp_path / "cure").touch()
    assert sweep(tmp_path, text).exit_code == 0
    assert [run.info.status for run in runs(tmp_path)] == ["FINISHED"] * 4


def test_an_undefined_metric_is_marked_and_the_others_are_logged(tmp_path):
    X, _, Y = linear_problem(n_labels=1)
    write_arff(tmp_path / "toy.arff", X, Y)
    assert sweep(tmp_path, HEAD + "[methods.wsml]").exit_code == 0
    (run,) = runs(tmp_path)
    assert "ranking_loss" in run.data.tags["undefined_metrics"]
    assert "ranking_loss" not in run.data.metrics
    assert run.data.metrics["macro_auc"] > 0.7
    assert "reaches a mean" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_run_that_cannot_start_leaves_the_last_results(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("no Ray")

    sweep(tmp_path)
    before = results(tmp_path)
    monkeypatch.setattr(tasks.RayBackend, "connect", refuse)
    assert sweep(tmp_path, HEAD + "[methods.binaryrelevance]").exit_code == 2
    assert results(tmp_path).equals(before)
    assert (tmp_path / "out" / "report.html").exists()


def test_a_tracking_failure_loses_nothing_and_logging_catches_up(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("down")

    with monkeypatch.context() as patch:
        patch.setattr(tracking.MlflowClient, "log_batch", refuse)
        run = sweep(tmp_path)
    before = results(tmp_path)
    assert run.exit_code == 1
    assert "Logging to MLflow failed" in run.stderr
    assert "(0 computed now)" in sweep(tmp_path).stdout
    assert_same_numbers(results(tmp_path), before)
    assert [run.info.status for run in runs(tmp_path)] == ["FINISHED"] * 3


def test_memory_gb_raises_the_learners_limit_and_never_lowers_it(tmp_path):
    text = HEAD.replace("[0, 1]", "[0]") + "".join(
        f"[methods.m{gb}]\nlearner = 'odd_learners:Fragile'\nmode = 'tell the budget'\n"
        f"cure = '/no/{gb}'\nmemory_gb = {gb}\n"
        for gb in (9, 1)
    )
    sweep(tmp_path, text)
    assert list(results(tmp_path).error) == ["RuntimeError: 9.0", "RuntimeError: None"]


def test_work_for_the_report_that_a_worker_loses_is_done_by_the_driver():
    driver = os.getpid()

    def where(is_fatal):
        if is_fatal and os.getpid() != driver:
            raise MemoryError
        return os.getpid()

    with closing(tasks.RayBackend({}, tasks.Cluster())) as backend:
        backend.connect()
        assert [pid == driver for pid in backend.map(where, [False, True])] == [False, True]


def test_a_tables_model_takes_its_dataset_although_a_test_row_has_a_new_category(tmp_path):
    X, _, Y = linear_problem(100, n_features=2, n_labels=2)
    table = pd.DataFrame(X).add_prefix("x").assign(a=Y[:, 0], b=Y[:, 1])
    table.insert(0, "kind", np.resize(["u", "v", "w"], 100))
    _, test = next(ShuffleSplit(1, test_size=0.2, random_state=0).split(X))
    table.loc[test[0], "kind"] = "new"
    table.to_csv(path := tmp_path / "t.csv", index=False)
    head = 'datasets = [{ path = "t.csv", labels = -2 }]\nmissing = [0.2]\nmask_seeds = [0]\n'
    assert sweep(tmp_path, head + "[methods.binaryrelevance]").exit_code == 0
    [folder] = (tmp_path / "out").glob("artifacts/*/*/artifacts/model")
    model = tracking.pyfunc.load_model(str(folder))
    predicted = model.predict(load_dataset(path, -2).X)
    assert "kind=new" not in model.get_raw_model().feature_names
    assert metrics.micro_f1(Y[test], predicted[test]) == results(tmp_path).micro_f1.item()
    by_name = predict_table(model.get_raw_model(), table.drop(columns=["a", "b"]))
    assert np.array_equal(by_name[["a", "b"]].astype(int), predicted)


def test_a_figure_that_raises_loses_no_result_and_no_run(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "render", lambda _: 1 / 0)
    run = sweep(tmp_path, HEAD + "[methods.binaryrelevance]", draws=True)
    assert run.exit_code == 1 and "Writing the report failed. ZeroDivisionError" in run.stderr
    assert "report.html" not in run.stdout
    assert len(results(tmp_path)) == 2 and len(runs(tmp_path, "test")) == 1


def test_select_at_says_what_the_choice_saw(tmp_path):
    run = sweep(tmp_path, "select_at = 0.2\n" + HEAD + WSML_GRID)
    assert "cells that higher rates hide" in run.stdout
    assert "caveat" in runs(tmp_path, "test")[0].data.tags


def test_folders_that_cannot_be_used_are_left_alone(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "results.parquet").write_text("mine")
    assert "would be overwritten" in sweep(tmp_path).stderr
    assert (out / "results.parquet").read_text() == "mine"

    (out / "results.parquet").unlink()
    with open_store(out):
        assert "Another sweep is running" in sweep(tmp_path).stderr
    with closing(sqlite3.connect(out / "store.db")) as store:
        store.execute("PRAGMA user_version = 99")
    assert "format version 99" in sweep(tmp_path).stderr
