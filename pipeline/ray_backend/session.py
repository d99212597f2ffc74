"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import joblib  # type: ignore[import-untyped, unused-ignore]
import psutil

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.processes import children, descendants, environment, kill, runs_python

_REAL_HOME = "LABELGAP_REAL_HOME"

# A worker of a local Ray inherits a stand-in for the home folder. It imports this module before
# a task's arguments, and so before a learner's libraries look for their caches.
if _REAL_HOME in os.environ:
    os.environ["HOME"] = os.environ.pop(_REAL_HOME)


@contextmanager
def ray_session(address: str | None, cpus: int | None) -> Iterator[None]:
    """Use the Ray that this process is in, or join `address`, or else start one on loopback."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    # Under `uv run`, Ray would copy the working folder and build each worker a new environment.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    with ExitStack() as stack:
        on_terminate = signal.getsignal(signal.SIGTERM)
        if address:
            _join(address, stack)
        else:
            _start_local(cpus, stack)
        # Ray installs a handler that aborts with a stack dump.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)
        yield


def _join(address: str, stack: ExitStack) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join Ray at {address}: {error}") from error


def _start_local(cpus: int | None, stack: ExitStack) -> None:
    # Ray's socket paths must stay short, which a user's own temporary folder may not be.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 16 else "/tmp"
    scratch = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="labelgap", dir=parent, ignore_cleanup_errors=True)
    )
    stack.enter_context(
        environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Listen on loopback only, on Linux too.
            RAY_USAGE_STATS_ENABLED="0",
            RAY_AUTH_MODE="token",
        )
    )
    _fix_token()
    import ray

    earlier, roots = children(), set[psutil.Process]()
    stack.enter_context(_ending(roots))
    # Ray asks the cloud metadata address where it runs, unless this file is in the home folder.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    with environment(
        HOME=scratch,
        RAY_TMPDIR=scratch,
        PYTHONUSERBASE=site.getuserbase(),
        PYTHONPATH=os.pathsep.join(sys.path),
        **{_REAL_HOME: str(Path.home())},
    ):
        try:
            ray.init(
                "local",
                # Ray would count CPUs that a batch system or taskset has given to others.
                num_cpus=cpus or joblib.cpu_count(),
                num_gpus=0,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        finally:
            roots |= children() - earlier  # What the caller starts from here on is not Ray's.


def _fix_token() -> None:
    """Ray keeps the first token that a process reads, so all its sessions must use the same."""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    own = file.read_text().strip() if file.is_file() else ""
    os.environ.setdefault("RAY_AUTH_TOKEN", own or secrets.token_hex(32))


@contextmanager
def _ending(roots: set[psutil.Process]) -> Iterator[None]:
    """Shut Ray down at the end, with the agents and workers that would linger after that."""
    import ray

    try:
        yield
    finally:
        started = roots | descendants(roots)
        # Ray's monitors are Python scripts. It would wait a second for them, after their server.
        kill([root for root in roots if runs_python(root)])
        ray.shutdown()
        kill(started)
