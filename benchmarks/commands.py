"""Whole commands by the wall clock, on every core: start-up, Ray and MLflow included."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.binary_relevance import fit_loop, loop_scores
from benchmarks.inputs import Split, standard_split
from benchmarks.timing import Comparison, timed
from labelgap import MultilabelKFold, metrics

_LABELGAP = str(Path(sys.executable).with_name("labelgap"))
_C = [0.1, 1.0, 10.0, 100.0]
_RATES = [0.2, 0.4, 0.6]
_BAD_SPECS = {
    "syntax error": 'datasets = ["medical"\n[methods.wsml]\n',
    "unknown key": 'datasets = ["medical"]\nfods = 3\n[methods.wsml]\n',
}

_wall = partial(timed, clock=time.perf_counter)


def run() -> Iterator[Comparison]:
    yield from _quick_answers()
    for name in ("medical", "enron", "bibtex"):
        seconds, ours = _wall(partial(_sweep, name), repeats=1)
        peer_seconds, theirs = _wall(partial(_loop, name), repeats=1)
        quality = f"AP {ours:.3f} against {theirs:.3f}"
        peer = "liblinear loop, joblib, no tracking"
        yield Comparison("sweep over C, 63 fits", name, peer, seconds, peer_seconds, quality)


def _quick_answers() -> Iterator[Comparison]:
    seconds, _ = _wall(partial(_command, _LABELGAP, "--help"))
    peer_seconds, _ = _wall(partial(_command, sys.executable, "-c", "import sklearn"))
    yield Comparison("labelgap --help", "–", "import sklearn", seconds, peer_seconds, "–")
    for fault, text in _BAD_SPECS.items():
        with TemporaryDirectory() as folder:
            spec = Path(folder, "bad.toml")
            spec.write_text(text)
            sweep = partial(subprocess.run, [_LABELGAP, "sweep", spec], capture_output=True)
            seconds, result = _wall(sweep)
        status = f"exit status {result.returncode}"
        yield Comparison("refusing a spec", fault, "import sklearn", seconds, peer_seconds, status)


def _command(*words: str) -> None:
    subprocess.run(words, check=True, capture_output=True)


def _sweep(name: str) -> float:
    with TemporaryDirectory() as folder:
        spec = Path(folder, "bench.toml")
        spec.write_text(
            f'datasets = ["{name}"]\nsplit = "standard"\nmissing = {_RATES}\nmask_seeds = [0]\n'
            f"[methods.binaryrelevance]\nC = {_C}\n"
        )
        _command(_LABELGAP, "sweep", str(spec), "--out", folder)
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
