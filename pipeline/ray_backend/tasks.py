"""Run a sweep's jobs as Ray tasks."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from typing import Any

from threadpoolctl import threadpool_limits

from labelgap.algorithms.members import members_run_by
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.fingerprints import imported_modules, is_editable
from labelgap.pipeline.jobs import Job, Outcome
from labelgap.pipeline.ray_backend.actors import ActorPool
from labelgap.pipeline.ray_backend.session import cluster_cpus, ray_session, restore_home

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
        self._pool: ActorPool | None = None
        self._session: ExitStack | None = None

    def close(self) -> None:
        if self._session:
            with self._session:
                self._close_pool()

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, list[Outcome]]]:
        """Yield batches of the jobs' points with their outcomes, as they finish."""
        if not jobs:
            return
        if not self._session:
            self._session = ExitStack()
            self._session.enter_context(ray_session(self._address, self._cpus))
        if self._address:
            _ship_user_code(jobs)
        cpus = self._cpus or cluster_cpus()
        # Actors hold their CPUs for life, so tasks that need one would wait for ever beside them.
        # The two kinds of job take turns, and a pool that is still there goes first.
        for on_actors in (True, False) if self._pool else (False, True):
            if group := [job for job in jobs if job.method.has_members == on_actors]:
                if on_actors:
                    self._pool = self._pool or ActorPool.start(cpus)
                else:
                    self._close_pool()
                yield from self._run_tasks(list(batches(group, cpus)), cpus)

    def _run_tasks(self, jobs: list[Job], cpus: int) -> Iterator[tuple[Job, list[Outcome]]]:
        import ray

        # A task that feeds the pool takes no CPU itself. Ray would retry a task that exhausts
        # memory without end, so retries are counted here.
        needs = {"num_cpus": 0, "scheduling_strategy": "SPREAD"} if self._pool else {"num_cpus": 1}
        task = ray.remote(max_retries=0, **needs)(_work)
        # Where Ray does not hold the sweep to its CPUs, the number of tasks sent must.
        window = cpus if self._pool or (self._address and self._cpus) else _TASKS_PER_CPU * cpus
        waiting = deque((job, 1) for job in jobs)
        running: dict[Any, tuple[Job, int]] = {}
        while waiting or running:
            while waiting and len(running) < window:
                job, attempt = waiting.popleft()
                pool = self._pool and self._pool.share(min(window, len(jobs)))
                running[task.remote(self._shared(job.trial.dataset), job, pool)] = job, attempt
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

    def _close_pool(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None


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


def _work(data: Dataset, job: Job, pool: ActorPool | None) -> list[Outcome]:
    restore_home()
    # One thread a task, so that the numbers do not depend on how many cores there are.
    with threadpool_limits(1), members_run_by(pool.run) if pool else nullcontext():
        return evaluate(data, job)


def _ship_user_code(jobs: Iterable[Job]) -> None:
    """Send users' own modules with the tasks, since other machines do not have their files."""
    import ray.cloudpickle

    for name in {cls.__module__ for job in jobs for cls in job.method.classes.values()}:
        for module in imported_modules(name):
            if is_editable(module.__name__) and module.__name__.partition(".")[0] != "labelgap":
                ray.cloudpickle.register_pickle_by_value(module)
