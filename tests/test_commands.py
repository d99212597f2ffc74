"""The commands as users run them: in processes of their own, each with its own Ray."""

import json
import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import requests
from commands import LABELGAP, alive, prepare, start, watch
from sweeps import HEAD, WSML_GRID, assert_same_numbers, results, write_spec

from labelgap.pipeline.fingerprints import _package_digest, code_digest

SCRIPT = Path(__file__).parents[1] / "pipeline" / "sweep.py"
OWN_LEARNER = "[methods.mine]\nlearner = 'methods:Fragile'\n"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    spec = prepare(folder, HEAD + WSML_GRID + OWN_LEARNER)
    process = start(LABELGAP, "sweep", spec, "--cpus", 2, "--out", "out", cwd=folder)
    family, addresses = watch(process)
    assert process.wait() == 0, process.communicate()
    return folder, family, addresses


def test_a_sweep_stays_on_loopback_and_leaves_nothing_behind(finished):
    folder, family, addresses = finished
    assert len(family) > 3
    assert not alive(family)
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    left = {path.name for path in folder.iterdir()} - {"__pycache__"}
    assert left == {"methods.py", "out", "toy.arff", "toy.toml"}


def test_the_script_on_one_core_resumes_after_a_stop_and_equals_two_cores(finished, tmp_path):
    cure = tmp_path / "cure"
    spec = prepare(tmp_path, HEAD + WSML_GRID + OWN_LEARNER + f"mode = 'hang'\ncure = '{cure}'")
    command = (sys.executable, SCRIPT, spec, "--cpus", 1, "--out", "out")
    process = start(*command, cwd=tmp_path)
    family, _ = watch(process, until=(tmp_path / "cure.hanging").exists)
    process.send_signal(signal.SIGTERM)
    assert "run again to resume" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert not alive(family)
    n_kept = len(results(tmp_path))
    assert n_kept >= 8

    cure.touch()
    output, _ = start(*command, cwd=tmp_path).communicate(timeout=200)
    assert f"12 fits ({12 - n_kept} computed now)" in output
    assert_same_numbers(
        *(results(folder).drop(columns="params") for folder in (tmp_path, finished[0]))
    )


def test_the_ui_serves_a_moved_folder_and_takes_runs_from_another_sweep(finished, tmp_path):
    folder, moved = finished[0], tmp_path / "moved é 50% #1?"
    (folder / "out").rename(moved)
    server = start(LABELGAP, "ui", moved, "--port", 0, cwd=tmp_path)
    web = requests.Session()
    web.trust_env = False
    try:
        link = urlsplit(server.stdout.readline().split()[0])
        base, experiment = f"http://{link.netloc}", link.fragment.split("/")[2]
        assert link.hostname == "127.0.0.1"

        def test_runs():
            query = {"experiment_ids": [experiment], "filter": "tags.stage = 'test'"}
            return web.post(f"{base}/api/2.0/mlflow/runs/search", json=query).json()["runs"]

        def seeds(run):
            query = {"run_uuid": run["info"]["run_id"], "path": "seeds.json"}
            return [
                row["mask_seed"]
                for row in json.loads(web.get(f"{base}/get-artifact", params=query).text)
            ]

        assert [seeds(run) for run in test_runs()] == [[0, 1]] * 2
        spec = write_spec(tmp_path, HEAD + "[methods.binaryrelevance]\n[methods.mlknn]")
        for _ in range(2):
            output, errors = start(
                LABELGAP, "sweep", spec, "--tracking-uri", base, cwd=tmp_path
            ).communicate(timeout=200)
            assert f"{base}/#/experiments/{experiment}/runs" in output, errors
            assert [seeds(run) for run in test_runs()] == [[0, 1]] * 4

        def files(method):
            (run,) = (r["info"] for r in test_runs() if r["info"]["run_name"].startswith(method))
            found = web.get(f"{base}/api/2.0/mlflow/artifacts/list?run_id={run['run_id']}")
            return [file["path"] for file in found.json()["files"]]

        assert "model" in files("binaryrelevance")
        assert "model" not in files("mlknn"), "it holds the training rows"
        assert not (tmp_path / "results" / "toy" / "mlflow.db").exists()
    finally:
        family = psutil.Process(server.pid).children(recursive=True)
        server.terminate()
        server.communicate(timeout=30)
        moved.rename(folder / "out")
    assert not alive(family)


def test_editing_a_helper_of_a_users_learner_changes_its_version(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_learner.py").write_text("def fit():\n    from my_helper import WEIGHT\n")
    (tmp_path / "my_helper.py").write_text("WEIGHT = 1")
    __import__("my_learner")
    before = code_digest.__wrapped__("my_learner")
    assert code_digest.__wrapped__("my_learner") == before
    (tmp_path / "my_helper.py").write_text("WEIGHT = 2")
    assert code_digest.__wrapped__("my_learner") != before


def test_an_installed_learner_changes_with_its_text_under_one_version(tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "my_package"
    package.mkdir(parents=True)
    monkeypatch.syspath_prepend(package.parent)
    (package / "__init__.py").write_text("__version__ = '1'")
    __import__("my_package")

    def version(weight):
        (package / "helper.py").write_text(f"WEIGHT = {weight}")
        _package_digest.cache_clear()
        return code_digest.__wrapped__("my_package")

    assert version(1) == version(1) != version(2)


def test_ray_ends_without_the_processes_that_its_caller_started(tmp_path):
    script = (
        "import subprocess; from labelgap.pipeline.ray_backend.session import ray_session\n"
        "with ray_session(None, 1): mine = subprocess.Popen(['sleep', '100'])\n"
        "print(mine.poll()); mine.kill()"
    )
    assert start(sys.executable, "-c", script, cwd=tmp_path).communicate(timeout=200)[0] == "None\n"
