"""What the rig's caller does: the documented commands, and checks of what they bring back."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import requests

CONFIG = "cluster/config.yaml"
STUDY = """
datasets = [{ path = "toy.csv", labels = ["a", "b", "c"] }]
missing = [0.3]
[methods.rakel]
labelset_size = [1, 2]
[methods.mine]
learner = "my_learner:Mine"
C = [1, 10]
"""


def shell(commands, check=True):
    run = subprocess.run(
        ["bash", "-ec", commands],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    print(f"$ {commands}\n{run.stdout}", flush=True)
    assert not (check and run.returncode), commands
    return run.stdout


def documented(page, heading):
    """Return the lines of the first shell block under a heading."""
    text = Path(page).read_text().partition(f"## {heading}\n")[2]
    return re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1].splitlines()


def assert_same_numbers(*folders):
    there, here = (pd.read_parquet(f"{folder}/results.parquet") for folder in folders)
    assert (there.status == "ok").all()
    timings = ["fit_seconds", "score_seconds", "host"]
    pd.testing.assert_frame_equal(
        there.drop(columns=timings), here.drop(columns=timings), atol=1e-9
    )
    return set(there.host)


def assert_ui_serves_artifacts(command):
    server = subprocess.Popen(["bash", "-c", f"exec {command}"], stdout=subprocess.PIPE, text=True)
    base, experiment = re.match(r"(.*)/#/experiments/(\d+)", server.stdout.readline()).groups()
    query = {"experiment_ids": [experiment], "filter": "tags.stage = 'test'"}
    run = requests.post(f"{base}/api/2.0/mlflow/runs/search", json=query).json()["runs"][0]
    query = {"run_uuid": run["info"]["run_id"], "path": "seeds.json"}
    assert len(requests.get(f"{base}/get-artifact", params=query).json()) == 5
    server.terminate()
    server.wait()


def write_study():
    study = Path("my_study")
    study.mkdir()
    rows = [
        f"{i % 7},{i % 5},{int(i % 7 > 2)},{int(i % 5 > 1)},{int(i % 7 > 4)}" for i in range(60)
    ]
    (study / "toy.csv").write_text("\n".join(["x,z,a,b,c", *rows]))
    (study / "my_learner.py").write_text(
        "import labelgap\nclass Mine(labelgap.BinaryRelevance): ..."
    )
    (study / "study.toml").write_text(STUDY)


def main():
    os.chdir(sys.argv[1])
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    up, submit, fetch, ui, down = documented("README.md", "On a cluster")

    shell(up)
    assert "CPUs on 2 nodes" in shell(submit)
    write_study()
    shell("\n".join(documented("docs/clusters.md", "Your own spec, data and learners")))
    shell(fetch)
    shell("labelgap sweep --out local")
    assert assert_same_numbers("cluster-results/demo", "local") == {"head", "worker"}
    print("ok: both hosts fitted models, and the results equal a local run's")
    assert_ui_serves_artifacts(ui)
    print("ok: MLflow opens the fetched folder with its artifacts")

    tunnel, job = documented("docs/clusters.md", "As a Ray job")
    subprocess.Popen(["bash", "-c", tunnel], stdin=subprocess.PIPE)
    shell("for _ in $(seq 60); do (: </dev/tcp/127.0.0.1/8265) 2>/dev/null && break; sleep 1; done")
    time.sleep(2)
    assert requests.get("http://127.0.0.1:8265/api/jobs/").status_code == 401
    Path("my_study/study.toml").write_text(f'name = "job"{STUDY}')
    assert "CPUs on 2 nodes" in shell(job)
    shell(fetch)
    assert_same_numbers("cluster-results/job", "cluster-results/study")
    print("ok: a Ray job runs, and needs the token")

    installed = "~/.labelgap/venv/lib/*/site-packages/labelgap/algorithms/base.py"
    shell(f"ssh -i ../key -o StrictHostKeyChecking=no worker 'echo >> $(echo {installed})'")
    stale = shell(f"{submit.partition('#')[0]} -- --out stale", check=False)
    assert "Node worker has another version of labelgap" in stale
    print("ok: a worker with other code is refused")
    shell(down)


if __name__ == "__main__":
    main()
