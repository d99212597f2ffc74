"""Run jobs as Ray tasks. This is the only module that imports Ray."""

import logging
import math
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.fingerprints import imported_modules, is_editable
from labelgap.pipeline.jobs import Job, Outcome
from labelgap.pipeline.processes import descendants, kill

# A batch is lost whole in a crash and shows no progress until it ends.
_MAX_BATCH = 256
_TASKS_PER_CPU = 3
_ATTEMPTS = 3


class RayBackend:
    """Starts or joins Ray on first use, so a sweep with nothing left to do never does."""

    def __init__(
        self, datasets: Mapping[str, Dataset], address: str | None, cpus: int | None
    ) -> None:
        self._datasets, self._address, self._cpus = datasets, address, cpus
        self._references: dict[str, Any] = {}
        self._session = ExitStack()
        self._started = False

    def close(self) -> None:
        self._session.close()

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, list[Outcome]]]:
        """Yield batches of the jobs' points with their outcomes, as they finish."""
        if not jobs:
            return
        if not self._started:
            self._session.enter_context(ray_session(self._address, self._cpus))
            self._started = True
        import ray

        if self._address:
            _ship_user_code(jobs)
        cpus = self._cpus or max(int(ray.cluster_resources().get("CPU", 1)), 1)
        # Ray would retry a task that exhausts memory without end, so retries are counted here.
        task = ray.remote(num_cpus=1, max_retries=0)(_work)
        waiting = deque((batch, 1) for batch in batches(jobs, cpus))
        running: dict[Any, tuple[Job, int]] = {}
        # On a shared cluster, only the number of tasks sent can hold the sweep to its CPUs.
        window = cpus if self._address and self._cpus else _TASKS_PER_CPU * cpus
        while waiting or running:
            while waiting and len(running) < window:
                job, attempt = waiting.popleft()
                running[task.remote(self._shared(job.trial.dataset), job)] = job, attempt
            (finished,), _ = ray.wait(list(running))
            job, attempt = running.pop(finished)
            try:
                yield job, ray.get(finished)
            except ray.exceptions.RayError as error:
                if len(job.points) > 1:
                    # Halving finds the point that kills its worker and saves the others.
                    waiting.extend((half, attempt) for half in _split(job, 2))
                elif attempt < _ATTEMPTS:
                    waiting.append((job, attempt + 1))
                else:
                    yield job, [Outcome(error=f"{type(error).__name__}: {error}")]

    def _shared(self, name: str) -> Any:
        import ray

        if name not in self._references:
            self._references[name] = ray.put(self._datasets[name])
        return self._references[name]


def batches(jobs: list[Job], cpus: int) -> Iterator[Job]:
    """Split jobs just enough to keep the CPUs busy, since each part repeats the shared work."""
    n_fits = sum(len(job.points) for job in jobs)
    size = min(_MAX_BATCH, math.ceil(n_fits / (2 * cpus)))
    for job in jobs:
        yield from _split(job, math.ceil(len(job.points) / size))


def _split(job: Job, n_parts: int) -> Iterator[Job]:
    size = math.ceil(len(job.points) / n_parts)
    for start in range(0, len(job.points), size):
        yield job._replace(points=job.points[start : start + size])


def _work(data: Dataset, job: Job) -> list[Outcome]:
    if home := os.environ.get("LABELGAP_REAL_HOME"):
        os.environ["HOME"] = home
    # One thread a task, so that the numbers do not depend on how many cores there are.
    with threadpool_limits(1):
        return evaluate(data, job)


def _ship_user_code(jobs: Iterable[Job]) -> None:
    """Send users' own modules with the tasks, since other machines do not have their files."""
    import ray.cloudpickle

    for name in {cls.__module__ for job in jobs for cls in job.method.classes.values()}:
        for module in imported_modules(name):
            if is_editable(module.__name__) and module.__name__.partition(".")[0] != "labelgap":
                ray.cloudpickle.register_pickle_by_value(module)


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
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 20 else "/tmp"
    scratch = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="labelgap", dir=parent, ignore_cleanup_errors=True)
    )
    stack.enter_context(
        _environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Listen on loopback only, on Linux too.
            RAY_USAGE_STATS_ENABLED="0",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
    )
    import ray

    stack.enter_context(_local_processes())
    # Ray asks the cloud metadata address where it runs, unless this file is in the home folder.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    with _environment(
        HOME=scratch,
        LABELGAP_REAL_HOME=str(Path.home()),
        PYTHONUSERBASE=site.getuserbase(),
        PYTHONPATH=os.pathsep.join(sys.path),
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
