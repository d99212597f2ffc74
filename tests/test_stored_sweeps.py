"""An output folder of each released format still opens. It was made from `linear_problem()`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
from problems import linear_problem
from sklearn.model_selection import ShuffleSplit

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
    table = pd.read_parquet(folder / "results.parquet")
    assert sorted(scores) == sorted(table.micro_f1)
    X, _, Y = linear_problem()
    _, test = next(ShuffleSplit(1, test_size=0.2, random_state=0).split(X))
    stored = table[table.stage == "test"].micro_f1.iloc[0]
    assert metrics.micro_f1(Y[test], model.predict(X[test])) == stored

    monkeypatch.setattr(exports, "render", lambda _: {"svg": b""})
    write_report(folder)
    assert "0.980 ± 0.007" in (folder / "report.html").read_text(encoding="utf-8")
