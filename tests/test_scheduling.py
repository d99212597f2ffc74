import json
import tracemalloc
from dataclasses import replace
from importlib import resources
from importlib.metadata import distribution

import jsonschema
import pytest
import yaml
from problems import linear_problem
from sweeps import HEAD, WSML_GRID, write_spec

from labelgap.pipeline import scheduling
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.jobs import Job, Trial
from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.spec import load_spec


@pytest.fixture
def plan(tmp_path):
    return make_plan(
        load_spec(str(write_spec(tmp_path, HEAD + WSML_GRID + "[methods.binaryrelevance]")))
    )


def dataset(n_rows, n_features):
    X, _, Y = linear_problem(n_rows, n_features, 10)
    return Dataset(X, Y, [], [])


def job(plan, data, method):
    return Job(plan.protocol, Trial(data, 0.2, 0, 0), plan.methods[method], None, ["{}"])


def test_each_kind_is_tried_largest_first_and_then_the_slowest_goes_first(plan):
    datasets = {"small": dataset(10, 2), "large": dataset(100, 2)}
    seconds = {("small", "wsml"): 9, ("large", "wsml"): 5, ("small", "binaryrelevance"): 1}
    queue = scheduling.Queue([job(plan, *kind) for kind in seconds] * 3, datasets, cpus=1)
    order = []
    while queue:
        taken = queue.pop().job
        order.append(seconds[taken.trial.dataset, taken.method.name])
        queue.record(taken, order[-1])
    assert order == [5, 9, 1, 9, 9, 5, 5, 1, 1]


@pytest.mark.parametrize("method", ["wsml", "binaryrelevance"])
@pytest.mark.parametrize("shape", [(500, 3000), (900, 900)])
def test_the_memory_estimate_covers_a_fit_without_wild_excess(plan, monkeypatch, method, shape):
    monkeypatch.setattr(scheduling, "_WORKER_BYTES", 0)
    data, work = dataset(*shape), job(plan, "toy", method)
    tracemalloc.start()
    (outcome,) = evaluate(data, work)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not outcome.error
    assert peak < scheduling.memory_estimate(work, data) < 5 * peak
    assert (
        scheduling.memory_estimate(work._replace(method=replace(work.method, memory_gb=2)), data)
        == 2e9
    )


@pytest.mark.parametrize("name", ["config.yaml", "aws.yaml"])
def test_launcher_files_follow_rays_schema_and_keep_the_token(name):
    schema = distribution("ray").locate_file("ray/autoscaler/ray-schema.json").read_text()
    config = yaml.safe_load((resources.files("labelgap.cluster") / name).read_text())
    jsonschema.validate(config, json.loads(schema))
    assert config["auth_mode"] == "token"
