"""Whole commands by the wall clock, on every core: start-up, Ray and MLflow included."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.binary_relevance import fit_loop, loop_scores
from benchmarks.inputs import SHAPES, Split, as_frame, standard_split, text_like_split
from benchmarks.timing import LABELGAP, Comparison, Row, wall_timed
from labelgap import MultilabelKFold, metrics

_C = [0.1, 1.0, 10.0, 100.0]
_RATES = [0.2, 0.4, 0.6]
_COMMANDS = (
    "datasets",
    "example",
    "describe t.csv --labels y*",
    "fill t.csv --labels y* --out filled.csv",
    "audit t.csv --labels y* --out audit.csv",
    "train t.csv --labels y* --out t.model",
    "predict t.model t.csv --out predicted.csv",
    "sweep s.toml --out swept",
    "report swept",
)
_BAD_SPECS = {
    "syntax error": 'datasets = ["medical"\n[methods.wsml]\n',
    "unknown key": 'datasets = ["medical"]\nfods = 3\n[methods.wsml]\n',
}


def run() -> Iterator[Comparison | Row]:
    yield from _quick_answers()
    for name in ("medical", "enron", "bibtex"):
        seconds, ours = wall_timed(partial(_sweep, name), repeats=1)
        peer_seconds, theirs = wall_timed(partial(_loop, name), repeats=1)
        quality = f"AP {ours:.3f} against {theirs:.3f}"
        peer = "liblinear loop, joblib, no tracking"
        yield Comparison("sweep over C, 63 fits", name, peer, seconds, peer_seconds, quality)
    for name, shape in SHAPES.items():
        with TemporaryDirectory() as folder, chdir(folder):
            yield {"Seconds": name} | _every_command(text_like_split(*shape))


def _quick_answers() -> Iterator[Comparison]:
    seconds, _ = wall_timed(partial(_command, LABELGAP, "--help"))
    peer_seconds, _ = wall_timed(partial(_command, sys.executable, "-c", "import sklearn"))
    yield Comparison("labelgap --help", "–", "import sklearn", seconds, peer_seconds, "–")
    for fault, text in _BAD_SPECS.items():
        with TemporaryDirectory() as folder:
            spec = Path(folder, "bad.toml")
            spec.write_text(text)
            sweep = partial(subprocess.run, [LABELGAP, "sweep", spec], capture_output=True)
            seconds, result = wall_timed(sweep)
        status = f"exit status {result.returncode}"
        yield Comparison("refusing a spec", fault, "import sklearn", seconds, peer_seconds, status)


def _every_command(split: Split) -> Row:
    """Time all but `ui`, which serves until it is stopped."""
    as_frame(split.X_train.toarray(), split.Y_train).to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        "datasets = [{ path = 't.csv', labels = ['y*'] }]\nmissing = [0]\nmask_seeds = [0]\n"
        f"[methods.binaryrelevance]\nC = {_C}\n"
    )
    row = {}
    for line in _COMMANDS:
        seconds, _ = wall_timed(partial(_command, LABELGAP, *line.split()), repeats=1)
        row[line.split()[0]] = f"{seconds:.1f}"
    return row


def _command(*words: str) -> None:
    subprocess.run(words, check=True, capture_output=True)


def _sweep(name: str) -> float:
    with TemporaryDirectory() as folder:
        spec = Path(folder, "bench.toml")
        spec.write_text(
            f'datasets = ["{name}"]\nsplit = "standard"\nmissing = {_RATES}\nmask_seeds = [0]\n'
            f"[methods.binaryrelevance]\nC = {_C}\n"
        )
        _command(LABELGAP, "sweep", str(spec), "--out", folder)
        results = pd.read_parquet(Path(folder, "results.parquet"))
    return float(results[results.stage == "test"].average_precision.mean())


def _loop(name: str) -> float:
    parallel, refits = Parallel(n_jobs=-1), []
    for rate in _RATES:
        whole = X, Y, _, _ = standard_split(name, rate)
        folds = [Split(X[a], Y[a], X[b], Y[b]) for a, b in MultilabelKFold().split(X, Y)]
        scores = parallel(delayed(_precision)(fold, C) for C in _C for fold in folds)
        refits.append((whole, _C[np.reshape(scores, (len(_C), -1)).mean(axis=1).argmax()]))
    return float(np.mean(parallel(delayed(_precision)(*refit) for refit in refits)))


def _precision(split: Split, C: float) -> float:
    models = fit_loop(split.X_train, split.Y_train, C, "liblinear")
    return metrics.average_precision(split.Y_test, loop_scores(models, split))
