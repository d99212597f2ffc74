"""A pool of Ray actors that train the members of ensembles."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from labelgap.algorithms.members import members_run_by
from labelgap.algorithms.parameters import check_count
from labelgap.algorithms.training import SharedWork, TrainingSet
from labelgap.pipeline.ray_backend.session import cluster_cpus, ray_session, restore_home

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


class _Trainer:
    """Holds nothing that a restart could lose: every result is returned at once."""

    def __init__(self) -> None:
        restore_home()
        self._recent = SharedWork()

    def ready(self) -> None:
        pass

    def fit(self, fit: Callable[[TrainingSet, Any], Any], wrapped: list[Any], part: Any) -> Any:
        import ray

        (data,) = wrapped
        training = self._recent.shared("training", data.hex(), lambda: TrainingSet(*ray.get(data)))
        with threadpool_limits(1):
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
        waiting = deque((index, 1) for index in range(len(parts)))
        unasked, idle = deque(self._actors), []
        calls: dict[Any, tuple[Any, tuple[int, int] | None]] = {}
        results: dict[int, Any] = {}

        def ask(actor: Any) -> None:
            calls[actor.ready.options(max_task_retries=-1).remote()] = actor, None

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
                    if work is None or work[1] == _ATTEMPTS:
                        raise
                    waiting.append((work[0], work[1] + 1))
                    ask(actor)
                else:
                    idle.append(actor)
                    if work:
                        results[work[0]] = result
            while idle and waiting:
                actor, work = idle.pop(), waiting.popleft()
                # In a list, the reference is passed as it is, and the actor can recognise it.
                calls[actor.fit.remote(fit, [data], parts[work[0]])] = actor, work
        for unanswered in calls:
            ray.cancel(unanswered)
        return [results[index] for index in range(len(parts))]
