"""Members of ensembles on the pool of Ray actors."""

import os
import time
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from odd_learners import logged_member
from problems import linear_problem
from sweeps import HEAD, WSML_GRID, results, sweep

import labelgap
from labelgap.algorithms.members import fit_members
from labelgap.algorithms.training import TrainingSet
from labelgap.pipeline import ray_actors
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.jobs import Job
from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.spec import load_spec

pytestmark = pytest.mark.usefixtures("shared_ray")

TRAINING = TrainingSet(np.arange(40_000.0).reshape(8, -1), np.zeros((8, 1)))


def fit_parts(log, deaths):
    parts = [(log, index, count) for index, count in enumerate(deaths)]
    return fit_members(logged_member, TRAINING, parts)


def trace(log):
    return [line.split() for line in log.read_text().splitlines()]


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_killed_actor_costs_only_its_own_part(tmp_path, cpus):
    with ray_actors(cpus):
        sums = fit_parts(tmp_path / "log", [0, 0, 0, 1, 0, 0, 0, 0])
    assert sums == list(TRAINING.X.sum(axis=1))
    assert Counter(index for index, _, _ in trace(tmp_path / "log")) == Counter("012334567")


def test_a_part_that_cannot_be_fitted_raises_and_the_pool_lives_on(tmp_path, monkeypatch):
    import ray

    monkeypatch.setattr("labelgap.pipeline.ray_backend.actors._ATTEMPTS", 2)
    with ray_actors(1):
        with pytest.raises(ValueError, match=r"^a member went wrong$"):
            fit_parts(tmp_path / "raises", [-1])
        with pytest.raises(ray.exceptions.RayActorError):
            fit_parts(tmp_path / "dies", [99])
        assert fit_parts(tmp_path / "fine", [0]) == [TRAINING.X[0].sum()]
    assert len(trace(tmp_path / "dies")) == 2


def test_actors_that_get_no_cpu_hold_nothing_up(tmp_path):
    import ray

    neighbour = ray.remote(num_cpus=1)(type("Neighbour", (), {"ready": lambda self: 1})).remote()
    ray.get(neighbour.ready.remote())
    try:
        with ray_actors(2):
            assert fit_parts(tmp_path / "log", [0] * 8) == list(TRAINING.X.sum(axis=1))
    finally:
        ray.kill(neighbour)
    assert len({pid for _, pid, _ in trace(tmp_path / "log")}) == 1


def test_rakel_on_actors_equals_the_serial_fit(tmp_path):
    X, Y, _ = linear_problem(n_labels=12)
    serial = labelgap.RAkEL(random_state=0).fit(X, Y)
    with ray_actors():
        parallel = labelgap.RAkEL(random_state=0).fit(X, Y)
        deadline = time.monotonic() + 120
        while (
            not (tmp_path / "log").exists() or len({row[1] for row in trace(tmp_path / "log")}) < 2
        ):
            assert time.monotonic() < deadline, "the second actor never took a part"
            fit_parts(tmp_path / "log", [0] * 8)
    assert_allclose(parallel.decision_function(X), serial.decision_function(X), atol=1e-9)
    assert_array_equal(parallel.predict(X), serial.predict(X))


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_sweep_mixes_ensembles_and_plain_tasks_on_one_bounded_pool(tmp_path, cpus):
    log = tmp_path / "log"
    text = HEAD + "[methods.rakel]\nlabelset_size = [2, 3]\ndisjoint = [true, false]\n" + WSML_GRID
    text += f"[methods.logged]\nlearner = 'odd_learners:Logged'\nlog = '{log}'\nC = [1, 2]"
    assert sweep(tmp_path, text, "--cpus", cpus).exit_code == 0

    _, pids, writeable = zip(*trace(log), strict=True)
    assert len(pids) == 10 * 6
    assert len(set(pids)) <= cpus
    assert str(os.getpid()) not in pids
    assert set(writeable) == {"False"}, "the actors read the object store with no copy"

    plan, table = make_plan(load_spec(str(tmp_path / "toy.toml"))), results(tmp_path)
    method, points = plan.methods["rakel"], plan.grids["rakel"]
    jobs = [Job(plan.protocol, t, method, fold, points) for t in plan.trials() for fold in (0, 1)]
    serial = [
        fit.metrics["micro_auc"] for job in jobs for fit in evaluate(plan.datasets["toy"], job)
    ]
    assert_allclose(table.query("method == 'rakel' and stage == 'validation'").micro_auc, serial)
