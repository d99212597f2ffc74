"""Run a sweep's jobs as Ray tasks."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from labelgap.algorithms.members import members_run_by
from labelgap.algorithms.memory import require_memory
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.deadline import hard_limit
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.evaluate import evaluate
from labelgap.pipeline.fingerprints import imported_modules, installation, is_editable
from labelgap.pipeline.jobs import Job, Outcome
from labelgap.pipeline.processes import collect_garbage_rarely, environment
from labelgap.pipeline.ray_backend import nodes
from labelgap.pipeline.ray_backend.actors import MEMORY_BUDGET, ActorPool
from labelgap.pipeline.ray_backend.session import ray_session
from labelgap.pipeline.scheduling import Attempt, Queue, memory_estimate, split

_TASKS_PER_CPU = 2
_ATTEMPTS = 3
_SECONDS_BETWEEN_HEAD_COUNTS = 5


class Cluster(NamedTuple):
    """Where a sweep runs. Without an address, on a private Ray on this machine."""

    address: str | None = None
    cpus: int | None = None
    nodes: int | None = None


class RayBackend:
    """Starts or joins Ray on first use, so a sweep with nothing left to do never does."""

    def __init__(self, datasets: Mapping[str, Dataset], cluster: Cluster) -> None:
        self._datasets, self._cluster = datasets, cluster
        self._references: dict[str, Any] = {}
        self._pool: ActorPool | None = None
        self._session: ExitStack | None = None

    def close(self) -> None:
        if self._session:
            with self._session:
                self._session = None
                self._close_pool()

    def end_fits(self) -> None:
        """Leave a cluster, which others may need. A private Ray stays, for `map`."""
        self._close_pool()
        if self._cluster.address:
            self.close()

    def map(self, function: Callable[[Any], Any], items: list[Any]) -> Iterator[Any]:
        """Start on all the items if Ray is running. What it loses is done here, when asked for."""
        if not self._session:
            return map(function, items)
        import ray

        def result(call: Any, item: Any) -> Any:
            try:
                return ray.get(call)
            except ray.exceptions.RayError:
                return function(item)

        task: Any = ray.remote(max_retries=0)(_apply)
        return map(result, [task.remote(function, item) for item in items], items)

    def connect(self) -> None:
        if self._session:
            return
        address, cpus, n_nodes = self._cluster
        self._session = ExitStack()
        self._session.enter_context(ray_session(address, cpus))
        if address:
            nodes.wait_for_nodes(n_nodes)
            nodes.check_nodes()
        print(nodes.describe_cluster(self._cpus()), file=sys.stderr, flush=True)

    def run(self, jobs: list[Job]) -> Iterator[tuple[Job, list[Outcome]]]:
        """Yield batches of the jobs' points with their outcomes, as they finish."""
        if self._cluster.address:
            _ship_user_code(jobs)
        # Actors hold their CPUs for life, so tasks that need one would wait for ever beside them.
        # The two kinds of job take turns, and a pool that is still there goes first.
        for on_actors in (True, False) if self._pool else (False, True):
            if group := [job for job in jobs if job.method.has_members == on_actors]:
                if on_actors:
                    self._pool = self._pool or ActorPool.start(self._cpus())
                    self._pool.wait_for_one()
                else:
                    self._close_pool()
                yield from self._run_tasks(Queue(group, self._datasets, self._cpus()))

    def _run_tasks(self, queue: Queue) -> Iterator[tuple[Job, list[Outcome]]]:
        import ray

        running: dict[Any, tuple[Attempt, float]] = {}
        n_batches, count_again_at = len(queue), 0.0
        while queue or running:
            if time.monotonic() > count_again_at:  # Nodes come and go.
                window, most_memory = self._window(), nodes.largest_memory()
                count_again_at = time.monotonic() + _SECONDS_BETWEEN_HEAD_COUNTS
            while queue and len(running) < window:
                attempt = queue.pop()
                call = self._submit(attempt, most_memory, min(window, n_batches))
                running[call] = attempt, time.monotonic()
            calls = list(running)
            if not ray.wait(calls, timeout=_SECONDS_BETWEEN_HEAD_COUNTS)[0]:
                continue
            # A wait costs time for every call in flight, so it collects all that have ended.
            for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
                attempt, sent_at = running.pop(call)
                try:
                    outcomes = ray.get(call)
                except InputError as error:
                    raise InputError(str(getattr(error, "cause", error))) from None
                except ray.exceptions.RayError as error:
                    outcomes = _retry(attempt, error, time.monotonic() - sent_at, queue)
                if outcomes:
                    queue.record(attempt.job, sum(fit.seconds for fit in outcomes))
                    yield attempt.job, outcomes

    def _submit(self, attempt: Attempt, most_memory: float, n_at_once: int) -> Any:
        job, name = attempt.job, attempt.job.trial.dataset
        memory = memory_estimate(job, self._datasets[name]) * attempt.memory_factor
        task = _task(bool(self._pool), int(min(memory, most_memory)))
        pool = self._pool and self._pool.share(n_at_once)
        return task.remote(self._shared(name), job, pool, installation())

    def _cpus(self) -> int:
        available = nodes.cluster_cpus()
        return min(self._cluster.cpus or available, available)

    def _window(self) -> int:
        # Where Ray does not hold the sweep to its CPUs, the number of tasks sent must.
        is_held = not self._pool and self._cpus() == nodes.cluster_cpus()
        return self._cpus() * (_TASKS_PER_CPU if is_held else 1)

    def _shared(self, name: str) -> Any:
        import ray

        if name not in self._references:
            self._references[name] = ray.put(self._datasets[name])
        return self._references[name]

    def _close_pool(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None


@cache
def _task(feeds_pool: bool, memory: int) -> Any:
    import ray

    # A task that feeds the pool takes no CPU itself.
    needs: Any = {"num_cpus": 0, "scheduling_strategy": "SPREAD"} if feeds_pool else {"num_cpus": 1}
    # Ray would retry a task that exhausts memory without end, so `_retry` does the counting.
    return ray.remote(max_retries=0, memory=memory, **needs)(_work)


def _retry(attempt: Attempt, error: Exception, seconds: float, queue: Queue) -> list[Outcome]:
    """Queue a lost batch again and return nothing, or else return its failure."""
    import ray

    job, limit = attempt.job, attempt.job.method.time_limit
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        # Asking for more gives it fewer neighbours on its node.
        attempt = attempt._replace(memory_factor=4 * attempt.memory_factor)
    if len(job.points) > 1:
        # Halving finds the point that kills its worker and saves the others.
        for half in split(job, 2):
            queue.add(attempt._replace(job=half))
    elif attempt.number < _ATTEMPTS:
        queue.add(attempt._replace(number=attempt.number + 1))
    else:
        overran = limit and seconds > hard_limit(limit)
        hint = f"It may have overrun time_limit = {limit:g} seconds. " if overran else ""
        return [Outcome(error=f"{type(error).__name__}: {hint}{error}"[:2000])]
    return []


def _work(
    data: Dataset, job: Job, pool: ActorPool | None, expected: dict[str, str]
) -> list[Outcome]:
    nodes.require_installation(expected)
    # One thread a task, so that the numbers do not depend on how many cores there are.
    with (
        threadpool_limits(1),
        members_run_by(pool.run) if pool else nullcontext(),
        _allowing(job.method.memory_gb),
    ):
        return evaluate(data, job)


def _allowing(memory_gb: float | None) -> AbstractContextManager[None]:
    """Raise the learners' limit on memory to what the method reserves, and never lower it."""
    try:
        if memory_gb:
            require_memory(memory_gb * 1e9, "", "")
    except MemoryError:
        return environment(**{MEMORY_BUDGET: str(memory_gb)})
    return nullcontext()


def _apply(function: Callable[[Any], Any], item: Any) -> Any:
    collect_garbage_rarely()
    return function(item)


def _ship_user_code(jobs: Iterable[Job]) -> None:
    """Send users' own modules with the tasks, since other machines do not have their files."""
    import ray.cloudpickle

    for name in {cls.__module__ for job in jobs for cls in job.method.classes.values()}:
        for module in imported_modules(name):
            if is_editable(module.__name__) and module.__name__.partition(".")[0] != "labelgap":
                ray.cloudpickle.register_pickle_by_value(module)
