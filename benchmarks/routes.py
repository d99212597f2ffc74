"""Every learner through Python, a sweep and the command line, on four shapes of input.

One sweep holds all the learners, and its recorded seconds are read beside the same work in Python.
`labelgap train` is called within this process, so its time is that of reading the file, fitting and
saving the model; `commands` has the start-up. A sweep records wall time, so use an idle machine.
"""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.inputs import SHAPES, Split, default_learners, text_like_split
from benchmarks.timing import LABELGAP, Row, call_labelgap, wall_timed
from labelgap import Learner, metrics

_HIDDEN = 0.4


def run() -> Iterator[Row]:
    splits = {name: text_like_split(*shape, hidden=_HIDDEN) for name, shape in SHAPES.items()}
    records = []
    with TemporaryDirectory() as scratch:
        swept = _sweep(Path(scratch))
        for learner, model in default_learners().items():
            row = {"Seconds to fit: Python, sweep, train": learner}
            for name, split in splits.items():
                record = _in_python(model, split) | swept.loc[name, learner.lower()].to_dict()
                record |= {"input": name, "train": _train(Path(scratch), learner, split)}
                row[name] = "{fit:.3f}, {fit_seconds:.3f}, {train:.3f}".format(**record)
                records.append(record)
            yield row
    for name, fits in pd.DataFrame(records).groupby("input", sort=False):
        gaps = fits["precision"] - fits["average_precision"]
        yield {
            "Sum over the learners": str(name),
            "Fits in Python": f"{fits['fit'].sum():.2f} s",
            "In a sweep": f"{fits['fit_seconds'].sum():.2f} s",
            "By train": f"{fits['train'].sum():.2f} s",
            "All metrics in Python": f"{fits['score'].sum():.2f} s",
            "In a sweep, with weights": f"{fits['score_seconds'].sum():.2f} s",
            "Largest gap in AP": f"{gaps.abs().max():.0e}",
        }


def _in_python(model: Learner, split: Split) -> dict[str, float]:
    X, Y, X_test, Y_test = split

    def score() -> float:
        model.complete(X, Y)
        values = metrics.evaluate(Y_test, model.decision_function(X_test), model.predict(X_test))
        return values["average_precision"]

    fit_seconds, _ = wall_timed(partial(model.fit, X, Y), repeats=2)
    score_seconds, precision = wall_timed(score, repeats=2)
    return {"fit": fit_seconds, "score": score_seconds, "precision": precision}


def _sweep(folder: Path) -> pd.DataFrame:
    """The sweep gets complete labels, and hides the same cells as `text_like_split`."""
    for name, shape in SHAPES.items():
        savemat(folder / f"{name}.mat", text_like_split(*shape, hidden=0)._asdict())
    spec = folder / "routes.toml"
    spec.write_text(
        f"datasets = {[f'{name}.mat' for name in SHAPES]}\nsplit = 'standard'\nscaling = 'none'\n"
        f"missing = [{_HIDDEN}]\nmask_seeds = [0]\nlog_models = false\n"
        + "".join(f"[methods.{name.lower()}]\n" for name in default_learners())
    )
    command = [LABELGAP, "sweep", str(spec), "--out", str(folder / "out"), "--cpus", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return pd.read_parquet(folder / "out" / "results.parquet").set_index(["dataset", "method"])


def _train(folder: Path, learner: str, split: Split) -> float:
    # The command refuses a label that has only one class.
    usable = np.nanstd(split.Y_train, axis=0) > 0
    savemat(folder / "table.mat", {"X": split.X_train, "Y": split.Y_train[:, usable]})
    words = ("train", folder / "table.mat", "--learner", learner.lower(), "--out", folder / "model")
    return wall_timed(partial(call_labelgap, *words), repeats=2)[0]
