"""Helpers that write specs and run them."""

from contextlib import nullcontext
from unittest.mock import patch

import pandas as pd
from problems import linear_problem, write_arff
from typer.testing import CliRunner

from labelgap.pipeline.cli import app
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.report import exports
from labelgap.pipeline.results import phases, read_results
from labelgap.pipeline.scheduling import batches
from labelgap.pipeline.store import open_store

HEAD = 'datasets = ["toy.arff"]\nmissing = [0.4]\nmask_seeds = [0, 1]\nfolds = 2\n'
WSML_GRID = "[methods.wsml]\nlambda1 = [1e-3, 2.0]\nlambda2 = 10\n"


def write_spec(folder, text=HEAD + WSML_GRID):
    if not (folder / "toy.arff").exists():
        X, _, Y = linear_problem()
        write_arff(folder / "toy.arff", X, Y)
    (folder / "toy.toml").write_text(text, encoding="utf-8")
    return folder / "toy.toml"


def sweep(folder, text=HEAD + WSML_GRID, *options, draws=False):
    """Run the command in this process, with its output in `folder / "out"`.

    The report's figures take seconds, so they are left blank unless it `draws`.
    """
    arguments = ["sweep", write_spec(folder, text), "--out", folder / "out", *options]
    blank = patch.object(exports, "render", lambda _: {"svg": b""})
    with nullcontext() if draws else blank:
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_without_ray(plan, folder, cpus=1):
    with open_store(folder) as store:
        for _, jobs in phases(plan, store):
            for job in batches(jobs, cpus):
                outcomes = evaluate(plan.datasets[job.trial.dataset], job)
                store.save(plan.key(job), zip(job.points, outcomes, strict=True))
        return read_results(plan, store).table.to_pandas()


def results(folder):
    return pd.read_parquet(folder / "out" / "results.parquet")


def assert_same_numbers(left, right):
    pd.testing.assert_frame_equal(
        *(t.drop(columns=["fit_seconds", "score_seconds", "host"]) for t in (left, right)),
        atol=1e-9,
    )
