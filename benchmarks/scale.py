"""How well a sweep uses its cores, and what its driver spends. Run it on an idle machine."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks.timing import LABELGAP, Comparison
from labelgap.algorithms.arrays import Array

_REAL = """
datasets = ["medical", "enron"]
mask_seeds = [0, 1, 2, 3, 4]
[methods.wsml]
lambda1 = [1e-5, 1e-3, 1e-1]
lambda2 = [10, 100]
lambda4 = [1e-5, 1e-1]
lambda5 = [1e-5, 1e-2]
[methods.llsf]
beta = [0.06, 0.25, 1]
gamma = [1, 4]
"""


class Trivial:
    """A learner that costs nothing, so that a sweep of it shows the sweep's own cost."""

    def __init__(self, tag: int = 0) -> None:
        pass

    def fit(self, X: Array, Y: Array) -> None:
        pass

    def decision_function(self, X: Array) -> Array:
        return X

    def predict(self, X: Array) -> Array:
        return X > 0


class _Run(NamedTuple):
    seconds: float
    driver_seconds: float
    driver_bytes: int
    fits: pd.DataFrame

    def describe_use(self, cores: int) -> str:
        useful = self.fits["fit_seconds"].sum() + self.fits["score_seconds"].sum()
        return f"{useful / (cores * self.seconds):.0%}"


def run() -> Iterator[Comparison]:
    with TemporaryDirectory() as scratch:
        yield from _use_of_cores(Path(scratch))
        yield from _cost_of_the_driver(Path(scratch))


def _use_of_cores(folder: Path) -> Iterator[Comparison]:
    one, two = (_sweep(folder / f"on {cores}", _REAL, cores) for cores in (1, 2))
    work, data = f"sweep of {len(two.fits):,} fits", "medical, enron"
    use = f"learners and metrics get {two.describe_use(2)} against {one.describe_use(1)}"
    yield Comparison(f"{work}, two cores", data, "one core", two.seconds, one.seconds, use)
    again = _sweep(folder / "on 2", _REAL)
    yield Comparison(f"{work}, again", data, "the first run", again.seconds, two.seconds, "–")


def _cost_of_the_driver(folder: Path) -> Iterator[Comparison]:
    X = np.random.default_rng(0).normal(size=(50, 3))
    pd.DataFrame(np.hstack([X, X > 0]), columns=list("uvwabc")).to_csv(
        folder / "t.csv", index=False
    )

    def trivial(n_points: int, n_seeds: int, log_grid: str = "false") -> _Run:
        text = (
            f"datasets = [{{ path = '../t.csv', labels = -3 }}]\nmissing = 0.2\n"
            f"mask_seeds = {list(range(n_seeds))}\nlog_grid = {log_grid}\n[methods.trivial]\n"
            f"learner = 'benchmarks.scale:Trivial'\ntag = {list(range(n_points))}"
        )
        return _sweep(folder / f"{n_points} {n_seeds} {log_grid}", text)

    small, large = trivial(1000, 2), trivial(1000, 20)
    per_fit = [each.seconds / len(each.fits) for each in (large, small)]
    memory = f"driver {large.driver_bytes / 1e6:.0f} MB against {small.driver_bytes / 1e6:.0f} MB"
    yield Comparison("one of 100,000 trivial fits", "–", "one of 10,000", *per_fit, memory)

    few, many = trivial(2, 10), trivial(2, 510)
    per_task = (many.driver_seconds - few.driver_seconds) / (500 * 6)
    yield Comparison("driver's CPU for a task", "–", "a task of 1 s", per_task, 1, "–")
    per_run = (trivial(1000, 2, "true").driver_seconds - small.driver_seconds) / 1000
    yield Comparison("driver's CPU for an MLflow run", "–", "1 s", per_run, 1, "–")


def _sweep(folder: Path, text: str, cores: int = 2) -> _Run:
    folder.mkdir(exist_ok=True)
    (folder / "spec.toml").write_text(text)
    command = [LABELGAP, "sweep", str(folder / "spec.toml")]
    command += ["--out", str(folder / "out"), "--cpus", str(cores)]
    start, seconds, peak = time.perf_counter(), 0.0, 0
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    driver.cpu_affinity(driver.cpu_affinity()[:cores])
    while driver.poll() is None:
        with suppress(psutil.Error):
            seconds, peak = sum(driver.cpu_times()[:2]), max(peak, driver.memory_info().rss)
        time.sleep(0.05)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    elapsed = time.perf_counter() - start
    return _Run(elapsed, seconds, peak, pd.read_parquet(folder / "out" / "results.parquet"))
