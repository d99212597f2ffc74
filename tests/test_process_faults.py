"""Faults that take a sweep's own process, or its own Ray, to bring about."""

import random
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
from commands import LABELGAP, alive, prepare, start, watch
from sweeps import HEAD, assert_same_numbers, results, run_without_ray, write_spec

from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.processes import descendants, kill
from labelgap.pipeline.spec import load_spec

SLOW = HEAD.replace("[0, 1]", "[0, 1, 2, 3]") + (
    "[methods.mine]\nlearner = 'methods:Slow'\nC = [0.1, 1, 10]\n"
)


def sweep_in(folder, text=SLOW, *options, **environment):
    spec = prepare(folder, text)
    return start(LABELGAP, "sweep", spec, "--out", "out", *options, cwd=folder, **environment)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """What Slow computes, by the class that it only delays, and without Ray."""
    folder = tmp_path_factory.mktemp("calm")
    spec = write_spec(folder, SLOW.replace("methods:Slow", "binaryrelevance"))
    table = run_without_ray(make_plan(load_spec(str(spec))), folder / "out")
    return table.replace({"learner": {"binaryrelevance": "methods:Slow"}})


def test_the_driver_is_ended_at_random_moments_and_run_again(tmp_path, undisturbed):
    rng = random.Random(0)
    for ending in (signal.SIGKILL, signal.SIGINT):
        (tmp_path / "fitting").unlink(missing_ok=True)
        process = sweep_in(tmp_path)
        family, _ = watch(process, until=(tmp_path / "fitting").exists)
        time.sleep(rng.uniform(0, 1.5))
        process.send_signal(ending)
        process.wait(timeout=60)
        if ending == signal.SIGKILL:
            kill(family)  # Ray's agents take a minute to notice.
        else:
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode == 130
            assert not alive(family)

    # The last stop falls where MLflow builds its database or logs the first runs.
    process = sweep_in(tmp_path)
    next(line for line in process.stderr if line.startswith("Logging"))
    family = descendants([psutil.Process(process.pid)])
    time.sleep(rng.uniform(1, 3))
    process.kill()
    process.wait()
    kill(family)
    last = sweep_in(tmp_path)
    assert "(0 computed now)" in last.communicate(timeout=200)[0]
    assert last.returncode == 0
    assert_same_numbers(results(tmp_path), undisturbed)


def test_a_node_is_lost(tmp_path, undisturbed):
    prepare(tmp_path, SLOW)
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")  # Stops Ray's cloud metadata probe.
    script = Path(__file__).with_name("losing_a_node.py")
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    process = start(sys.executable, script, cwd=tmp_path, HOME=str(tmp_path), **settings)
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert "2 CPUs on 2 nodes" in errors
    assert "the node is gone" in output + errors
    assert_same_numbers(results(tmp_path), undisturbed)


def test_a_fit_exhausts_memory(tmp_path):
    hog = f"[methods.mine]\nlearner = 'methods:Fragile'\nmode = 'hang'\ncure = '{tmp_path}/cure'"
    # With this threshold, Ray counts the machine as full whatever a fit holds.
    spec = HEAD.replace("[0, 1]", "[0]") + hog
    process = sweep_in(tmp_path, spec, "--cpus", 1, RAY_memory_usage_threshold="0.0001")
    process.communicate(timeout=300)
    assert process.returncode == 1
    assert "OutOfMemoryError" in results(tmp_path).error.item()
