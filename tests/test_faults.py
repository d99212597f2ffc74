"""Whatever goes wrong, a sweep ends with the numbers of an undisturbed one."""

import socket
import sqlite3
from functools import partial
from pathlib import Path

import pytest
from sweeps import HEAD, WSML_GRID, assert_same_numbers, results, sweep

from labelgap.pipeline.tracking import client as tracking
from labelgap.pipeline.tracking.ui import database_uri

pytestmark = pytest.mark.usefixtures("shared_ray")

ONE_SEED = HEAD.replace("[0, 1]", "[0]")


def fragile(folder, mode):
    return (
        f"[methods.mine]\nlearner = 'odd_learners:Fragile'\nmode = {mode}\ncure = '{folder}/cure'\n"
    )


def assert_as_undisturbed(folder, text):
    calm = folder / "calm"
    calm.mkdir()
    assert sweep(calm, text).exit_code == 0
    assert_same_numbers(results(folder), results(calm))


def run_names(uri):
    client = tracking.MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    return [run.info.run_name for run in runs]


def test_a_worker_is_killed(tmp_path):
    text = ONE_SEED + fragile(tmp_path, "['fine', 'die once']") + WSML_GRID
    assert sweep(tmp_path, text).exit_code == 0
    assert (tmp_path / "cure").exists()
    assert_as_undisturbed(tmp_path, text)


def test_an_actor_is_killed(tmp_path):
    text = ONE_SEED + (
        "[methods.rakel]\nlabelset_size = [2, 3]\n[methods.killer]\n"
        f"learner = 'odd_learners:Logged'\ndeaths = 1\nC = [1, 2]\nlog = '{tmp_path}/log'"
    )
    assert sweep(tmp_path, text).exit_code == 0
    assert len((tmp_path / "log").read_text().splitlines()) > 5 * 6
    assert_as_undisturbed(tmp_path, text)


@pytest.mark.parametrize(
    ("mode", "cause"), [("'hang'", "TimeLimitExceeded"), ("'hang in C'", "overrun time_limit")]
)
def test_a_fit_hangs(tmp_path, mode, cause):
    text = ONE_SEED + WSML_GRID + fragile(tmp_path, mode)
    assert sweep(tmp_path, text + "time_limit = 1.5").exit_code == 1
    assert list(results(tmp_path).status) == ["ok"] * 5 + ["failed"]
    assert cause in results(tmp_path).error.iloc[-1]
    (tmp_path / "cure").touch()
    assert "(1 computed now)" in sweep(tmp_path, text + "time_limit = 60").stdout
    assert_as_undisturbed(tmp_path, text)


@pytest.mark.parametrize("name", ["results.parquet", "store.db", "mlflow.db"])
def test_a_file_is_half_written(tmp_path, name):
    sweep(tmp_path)
    before, path = results(tmp_path), tmp_path / "out" / name
    half = path.read_bytes()[: path.stat().st_size // 2]
    # Another folder, because MLflow keeps its connection to this one open.
    moved = tmp_path / "moved"
    moved.mkdir()
    (tmp_path / "out").rename(moved / "out")
    for damaged in (name, f".{name}.draft"):
        (moved / "out" / damaged).write_bytes(half)
    assert sweep(moved).exit_code == 0
    assert_same_numbers(results(moved), before)
    names = run_names(database_uri(moved / "out" / "mlflow.db"))
    assert len(names) == len(set(names)) == 4


def test_the_disk_fills_up_while_fits_are_saved(tmp_path, monkeypatch):
    class Cramped(sqlite3.Connection):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.execute("PRAGMA max_page_count = 7")

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Cramped))
        run = sweep(tmp_path)
    n_kept = len(results(tmp_path))
    assert run.exit_code == 2
    assert "disk is full" in run.stderr
    assert 0 < n_kept < 10
    assert f"({10 - n_kept} computed now)" in sweep(tmp_path).stdout
    assert_as_undisturbed(tmp_path, HEAD + WSML_GRID)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_the_disk_fills_up_while_the_table_is_written(tmp_path):
    sweep(tmp_path)
    before = results(tmp_path)
    (tmp_path / "out" / ".results.parquet.draft").symlink_to("/dev/full")
    run = sweep(tmp_path)
    assert run.exit_code == 2
    assert "No space left" in run.stderr
    assert results(tmp_path).equals(before)
    assert "(0 computed now)" in sweep(tmp_path).stdout


def test_the_tracking_server_is_down(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert sweep(tmp_path, HEAD + WSML_GRID, "--tracking-uri", uri).exit_code == 1
    assert_as_undisturbed(tmp_path, HEAD + WSML_GRID)
    uri = database_uri(tmp_path / "server.db")
    for _ in range(2):
        assert "(0 computed now)" in sweep(tmp_path, HEAD + WSML_GRID, "--tracking-uri", uri).stdout
        assert len(run_names(uri)) == 4
