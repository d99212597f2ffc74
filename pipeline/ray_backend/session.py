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

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.processes import descendants, kill

_REAL_HOME = "LABELGAP_REAL_HOME"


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


def restore_home() -> None:
    """In a worker, undo the change of the home folder that it inherited from a local start."""
    if home := os.environ.get(_REAL_HOME):
        os.environ["HOME"] = home


def _join(address: str, stack: ExitStack) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join Ray at {address}: {error}") from error


def _start_local(cpus: int | None, stack: ExitStack) -> None:
    # Ray's socket paths must stay short, which a user's own temporary folder may not be.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 20 else "/tmp"
    scratch = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="labelgap", dir=parent, ignore_cleanup_errors=True)
    )
    stack.enter_context(
        _environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Listen on loopback only, on Linux too.
            RAY_USAGE_STATS_ENABLED="0",
            RAY_AUTH_MODE="token",
        )
    )
    _fix_token()
    import ray

    stack.enter_context(_local_processes())
    # Ray asks the cloud metadata address where it runs, unless this file is in the home folder.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    with _environment(
        HOME=scratch,
        PYTHONUSERBASE=site.getuserbase(),
        PYTHONPATH=os.pathsep.join(sys.path),
        **{_REAL_HOME: str(Path.home())},
    ):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=scratch,
        )


def _fix_token() -> None:
    """Ray keeps the first token that a process reads, so all its sessions must use the same."""
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    own = file.read_text().strip() if file.is_file() else ""
    os.environ.setdefault("RAY_AUTH_TOKEN", own or secrets.token_hex(32))


@contextmanager
def _environment(**settings: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _local_processes() -> Iterator[None]:
    """Shut Ray down at the end, with the agents and workers that would linger after that."""
    import ray

    earlier = descendants()
    try:
        yield
    finally:
        started = descendants() - earlier
        ray.shutdown()
        kill(started)
