"""Serve an output folder in MLflow's web interface, on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psutil

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.folder import MLFLOW_ARTIFACTS, MLFLOW_DATABASE, PROVENANCE, default_parent
from labelgap.pipeline.processes import descendants, kill
from labelgap.pipeline.tracking.views import links

MLFLOW_SETTINGS = {
    # MLflow contacts outside addresses unless these two are set.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # Its job runners take gigabytes. Like its gateway, they serve nothing that a sweep logs.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    # Its assistant would run shell commands on this machine for anyone who is logged in to it.
    "MLFLOW_ENABLE_ASSISTANT_SANDBOX": "true",
    # It would copy the working folder's uv.lock, with its addresses, into every model.
    "MLFLOW_UV_AUTO_DETECT": "false",
}
_HOST = "127.0.0.1"
_USUAL_PORT = 5000
_START_SECONDS = 120


def database_uri(path: Path) -> str:
    from sqlalchemy import URL  # Knows which of a path's characters its own parser needs escaped.

    return URL.create("sqlite", database=str(path.resolve())).render_as_string()


def find_folder(given: Path | None) -> Path:
    """Return the given output folder, or else this one or the newest under the default parent."""
    folders = [given] if given else [Path(), *default_parent().glob("*")]
    usable = [folder for folder in folders if (folder / MLFLOW_DATABASE).is_file()]
    if not usable:
        raise InputError(
            f"There is no {MLFLOW_DATABASE} in {given or default_parent() / '*'}. Give the output "
            "folder of a sweep that ran without --tracking-uri."
        )
    return max(usable, key=lambda folder: (folder / MLFLOW_DATABASE).stat().st_mtime)


@contextmanager
def serve(
    folder: Path, port: int | None = None
) -> Iterator[tuple[dict[str, str], subprocess.Popen[bytes]]]:
    """Start the server. Once it answers, yield links to the folder's runs by their titles."""
    port = _free_port(port)
    command = [sys.executable, "-m", "mlflow", "ui", "--host", _HOST, "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", database_uri(folder / MLFLOW_DATABASE)]
    command += ["--artifacts-destination", (folder.resolve() / MLFLOW_ARTIFACTS).as_uri()]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=os.environ | MLFLOW_SETTINGS, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _ask(port, "/health"):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise InputError(f"MLflow could not serve {folder}: {last_words}")
                time.sleep(0.2)
            yield _links(folder, port), server
        finally:
            if server.poll() is None:
                root = psutil.Process(server.pid)
                kill({root} | descendants([root]))
            server.wait()


def _links(folder: Path, port: int) -> dict[str, str]:
    server = f"http://{_HOST}:{port}"
    try:
        spec = json.loads((folder / PROVENANCE).read_bytes())["spec"]
        query = urlencode({"experiment_name": spec["name"]})
        answer = json.loads(_ask(port, f"/api/2.0/mlflow/experiments/get-by-name?{query}"))
    except (OSError, ValueError):
        return {"Experiments": f"{server}/#/experiments?workflowType=machine_learning"}
    experiment = answer["experiment"]
    tags = {tag["key"]: tag["value"] for tag in experiment.get("tags", [])}
    return links(server, experiment["experiment_id"], tags)


def _ask(port: int, path: str) -> bytes:
    """Return the server's answer, or nothing. Unlike urlopen, this never goes through a proxy."""
    connection = HTTPConnection(_HOST, port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read() if response.status == 200 else b""
    except OSError:
        return b""
    finally:
        connection.close()


def _free_port(wanted: int | None) -> int:
    try:
        with socket.create_server((_HOST, _USUAL_PORT if wanted is None else wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if wanted is None:
            return _free_port(0)
        raise InputError(
            f"Port {wanted} cannot be used: {os.strerror(error.errno or 0)}."
        ) from error
