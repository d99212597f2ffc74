"""A pool of Ray actors that train the members of ensembles."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, TypeAlias

from threadpoolctl import threadpool_limits

from labelgap.algorithms.members import members_run_by
from labelgap.algorithms.parameters import check_count
from labelgap.algorithms.training import SharedWork, TrainingSet
from labelgap.pipeline.deadline import TimeLimitExceeded
from labelgap.pipeline.fingerprints import installation
from labelgap.pipeline.processes import environment
from labelgap.pipeline.ray_backend.nodes import cluster_cpus, require_installation
from labelgap.pipeline.ray_backend.session import ray_session

MEMORY_BUDGET = "LABELGAP_MEMORY_GB"

# A part is also lost when it is queued behind one that kills the actor.
_ATTEMPTS = 5
_SECONDS_BEFORE_ASKING_ANOTHER = 1


@contextmanager
def ray_actors(cpus: int | None = None, address: str | None = None) -> Iterator[None]:
    """Train the members of every ensemble fitted inside this block on a pool of Ray actors.

    The result is that of a serial fit. Uses the Ray that this process is in, or joins `address`,
    or else starts one on this machine. The pool has `cpus` actors, by default one for each CPU.
    """
    if cpus is not None:
        check_count("cpus", cpus)
    with (
        ray_session(address, cpus),
        closing(ActorPool.start(cpus or cluster_cpus())) as pool,
        members_run_by(pool.run),
    ):
        yield


class _Work(NamedTuple):
    part: int
    attempt: int


_Calls: TypeAlias = dict[Any, tuple[Any, _Work | None]]
"""Calls in flight, each with its actor and its work. A call without work asks if it is ready."""


class _Trainer:
    """Holds nothing that a restart could lose: every result is returned at once."""

    def __init__(self) -> None:
        self._recent = SharedWork()

    def ready(self, expected: dict[str, str]) -> None:
        require_installation(expected)

    def fit(
        self, fit: Callable[[TrainingSet, Any], Any], wrapped: list[Any], part: Any, budget: str
    ) -> Any:
        import ray

        (data,) = wrapped  # In a list, a reference arrives as it is and can be recognised.
        training = self._recent.shared("training", data.hex(), lambda: TrainingSet(*ray.get(data)))
        with threadpool_limits(1), environment(**{MEMORY_BUDGET: budget} if budget else {}):
            return fit(training, part)


class ActorPool:
    """Actors that any number of fits can feed. A fit starts on the first `width` of them."""

    def __init__(self, actors: Sequence[Any], width: int) -> None:
        self._actors, self._width = deque(actors), width

    @classmethod
    def start(cls, size: int) -> "ActorPool":
        import ray

        trainer: Any = ray.remote(num_cpus=1, max_restarts=-1)(_Trainer)
        size = min(size, cluster_cpus())
        return cls([trainer.remote() for _ in range(size)], size)

    def wait_for_one(self) -> None:
        """Wait until an actor has started, so that its start is not timed as part of a fit."""
        import ray

        ray.wait([actor.ready.remote(installation()) for actor in self._actors])

    def close(self) -> None:
        import ray

        for actor in self._actors:
            ray.kill(actor)

    def share(self, n_users: int) -> "ActorPool":
        """Return a view for one of `n_users`. Views overlap, so an actor has work between fits."""
        step = math.ceil(len(self._actors) / n_users)
        self._actors.rotate(-step)
        return ActorPool(self._actors, 2 * step)

    def run(
        self, fit: Callable[[TrainingSet, Any], Any], training: TrainingSet, parts: Sequence[Any]
    ) -> list[Any]:
        """Return `fit(training, part)` for each part.

        Work goes only to an actor that has just answered. One that has died, or has no CPU to
        start on, so holds up nothing while another is alive.
        """
        import ray

        data = training.shared("object store", (), lambda: ray.put((training.X, training.Y)))
        calls: _Calls = {}
        budget = os.environ.get(MEMORY_BUDGET, "")

        def submit(actor: Any, part: Any) -> Any:
            return actor.fit.remote(fit, [data], part, budget)

        try:
            return self._feed(submit, parts, calls)
        except TimeLimitExceeded:
            for actor in {actor for actor, work in calls.values() if work}:
                ray.kill(actor, no_restart=False)
            raise
        finally:
            for unanswered in calls:
                ray.cancel(unanswered)

    def _feed(
        self, submit: Callable[[Any, Any], Any], parts: Sequence[Any], calls: _Calls
    ) -> list[Any]:
        import ray

        waiting = deque(_Work(index, 1) for index in range(len(parts)))
        unasked, idle = deque(self._actors), []
        results: dict[int, Any] = {}

        def ask(actor: Any) -> None:
            calls[actor.ready.options(max_task_retries=-1).remote(installation())] = actor, None

        for _ in range(min(self._width, len(parts), len(unasked))):
            ask(unasked.popleft())
        while len(results) < len(parts):
            answered, _ = ray.wait(list(calls), timeout=_SECONDS_BEFORE_ASKING_ANOTHER)
            if not answered and waiting and unasked:
                ask(unasked.popleft())
            for call in answered:
                actor, work = calls.pop(call)
                try:
                    result = ray.get(call)
                except ray.exceptions.RayTaskError as error:
                    raise error.cause from None
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                    if work is None or work.attempt == _ATTEMPTS:
                        raise
                    waiting.append(_Work(work.part, work.attempt + 1))
                    ask(actor)
                else:
                    idle.append(actor)
                    if work:
                        results[work.part] = result
            while idle and waiting:
                actor, work = idle.pop(), waiting.popleft()
                calls[submit(actor, parts[work.part])] = actor, work
        return [results[index] for index in range(len(parts))]
