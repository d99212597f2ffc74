"""An output folder of each released format still opens. It was made from `linear_problem()`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
from problems import linear_problem

from labelgap import metrics
from labelgap.pipeline.model_file import load_model
from labelgap.pipeline.report import exports
from labelgap.pipeline.report.writing import write_report
from labelgap.pipeline.store import open_store


def test_format_1(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "fixtures/sweep-format-1", tmp_path / "out")
    with closing(sqlite3.connect(folder / "store.db")) as raw:
        keys = raw.execute("SELECT DISTINCT key FROM fits").fetchall()
        (model_key,) = raw.execute("SELECT key FROM models").fetchone()
    with open_store(folder) as store:
        scores = [
            fit.metrics["micro_f1"] for (key,) in keys for fit in store.outcomes(key).values()
        ]
        model = load_model(store.model(model_key))
    assert sorted(scores) == sorted(pd.read_parquet(folder / "results.parquet").micro_f1)
    X, _, Y = linear_problem()
    assert metrics.micro_f1(Y, model.predict(X)) > 0.8

    monkeypatch.setattr(exports, "render", lambda _: {"svg": b""})
    write_report(folder)
    assert "0.980 ± 0.007" in (folder / "report.html").read_text(encoding="utf-8")
