"""The wheel is whole, and runs the README outside the checkout. `make test-install` runs this.

To save time and need no network, the new environment borrows this one's dependencies.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import requests
from manual import PAGES, README, ROOT, blocks, commands, needs_a_server, read

FOLDERS = ("algorithms", "cluster", "data", "pipeline")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist of a copy, since setuptools also packs what an earlier build listed."""
    folder = tmp_path_factory.mktemp("build")
    leftovers = shutil.ignore_patterns(".git", ".venv", ".*_cache", "*.egg-info", "build")
    source = shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=leftovers)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True)
    return max((source / "dist").glob("*.whl"), key=os.path.getmtime)


@pytest.fixture(scope="module")
def user(wheel, tmp_path_factory):
    """The arguments that run a command as someone who has installed the wheel in a new home."""
    home = tmp_path_factory.mktemp("home")
    place = home / "venv"
    venv.create(place, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", place]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", wheel], check=True)
    # Python reads no further .pth file in a borrowed folder, so the editable install stays out.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": place}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LABELGAP_")}
    own = {"HOME": str(home), "PATH": f"{place / 'bin'}:{os.defpath}", "PYTHONPATH": ""}
    return {"cwd": home, "env": kept | own, "text": True, "stdout": subprocess.PIPE}


def run(user, *command):
    return subprocess.run(command, check=True, timeout=300, **user).stdout


@pytest.fixture(scope="module")
def readme(user):
    """Run the README's commands, up to the cluster's, and yield the first link that `ui` prints."""
    text = read(README).partition("## On a cluster")[0]
    (user["cwd"] / "compare.toml").write_text(blocks(text, "toml")[0])
    *others, ui = commands(text)
    for arguments in others:
        run(user, "labelgap", *arguments)
    with subprocess.Popen(["labelgap", *ui], **user) as server:
        try:
            yield server.stdout.readline()
        finally:
            server.terminate()


def search_test_runs(link):
    server, experiment = re.match(r"(.*)/#/experiments/(\d+)", link).groups()
    query = {"experiment_ids": [experiment], "filter": "tags.stage = 'test'"}
    answer = requests.post(f"{server}/api/2.0/mlflow/runs/search", json=query, timeout=60)
    return server, answer.json()["runs"]


def test_the_wheel_holds_every_file_of_the_package_and_no_other(wheel):
    files = {path: path.relative_to(ROOT) for name in FOLDERS for path in (ROOT / name).rglob("*")}
    files |= {path: path.name for path in (ROOT / ".src" / "labelgap").iterdir()}
    expected = {
        f"labelgap/{name}"
        for path, name in files.items()
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_checkout_is_out_of_reach(user):
    program = "import labelgap.algorithms as a, sys; print(a.__file__, *sys.path, sep='\\n')"
    found, *searched = map(Path, run(user, "python", "-c", program).splitlines())
    assert found.is_relative_to(user["cwd"])
    assert not {ROOT, ROOT / ".src"} & set(searched)


@pytest.mark.usefixtures("readme")
def test_the_table_is_filled(user):
    before, after = (pd.read_csv(user["cwd"] / name) for name in ("tickets.csv", "filled.csv"))
    assert before.refund.isna().any()
    assert set(after.refund) == {"yes", "no"}


def test_the_sweep_has_a_report_and_the_ui_shows_its_runs(user, readme):
    folder = user["cwd"] / "results" / "compare"
    tested = pd.read_parquet(folder / "results.parquet").query("stage == 'test'")
    assert tested.average_precision.min() > 0.8
    assert "binaryrelevance" in read(folder / "report.html")
    server, runs = search_test_runs(readme)
    assert len(runs) == tested.groupby(["dataset", "method", "missing"]).ngroups
    assert "<html" in requests.get(server, timeout=60).text


def test_the_examples_that_need_a_server(user, readme):
    server, runs = search_test_runs(readme)
    examples = [each for page in PAGES for each in blocks(read(page), "py|python")]
    program = "\n".join(filter(needs_a_server, examples))
    assert "RUN_ID" in program
    program = program.replace("http://127.0.0.1:5000", server)
    program = program.replace("RUN_ID", runs[0]["info"]["run_id"])
    given = """
import os
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")
from labelgap.pipeline import load_dataset
X = load_dataset("digit_pairs").X
"""
    run(user, "python", "-c", given + program)
