"""How jobs are cut into batches, which batch goes next, and how much memory it needs."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scipy import sparse

from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.jobs import Job

# A batch is lost whole in a crash and shows no progress until it ends.
_MAX_BATCH = 256
_WORKER_BYTES = 200e6


class Attempt(NamedTuple):
    job: Job
    number: int = 1
    memory_factor: float = 1


class Queue:
    """Hands out long work first, so that no CPU is left with it at the end.

    Nothing predicts an arbitrary learner's time. So each method first runs once on each dataset,
    the largest first, and its later batches are ranked by the time that its fits have taken.
    """

    def __init__(self, jobs: list[Job], datasets: Mapping[str, Dataset], cpus: int) -> None:
        self._waiting: defaultdict[tuple[str, str], deque[Attempt]] = defaultdict(deque)
        self._seconds_per_fit: dict[tuple[str, str], float] = {}
        self._started: set[tuple[str, str]] = set()
        self._sizes = {name: data.X.size * data.Y.shape[1] for name, data in datasets.items()}
        for batch in batches(jobs, cpus):
            self.add(Attempt(batch))

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, attempt: Attempt) -> None:
        self._waiting[_kind(attempt.job)].append(attempt)

    def pop(self) -> Attempt:
        kind = max(self._waiting, key=self._urgency)
        self._started.add(kind)
        attempt = self._waiting[kind].popleft()
        if not self._waiting[kind]:
            del self._waiting[kind]
        return attempt

    def record(self, job: Job, seconds: float) -> None:
        self._seconds_per_fit[_kind(job)] = seconds / len(job.points)

    def _urgency(self, kind: tuple[str, str]) -> tuple[bool, float, int]:
        # What has started and not yet ended may be the longest of all.
        n_fits = len(self._waiting[kind][0].job.points)
        seconds = self._seconds_per_fit.get(kind, math.inf) * n_fits
        return kind not in self._started, seconds, self._sizes[kind[0]] * n_fits


def batches(jobs: list[Job], cpus: int) -> Iterator[Job]:
    """Split jobs just enough to keep the CPUs busy, since each part repeats the shared work."""
    n_fits = sum(len(job.points) for job in jobs)
    size = min(_MAX_BATCH, math.ceil(n_fits / (2 * cpus)))
    for job in jobs:
        yield from split(job, math.ceil(len(job.points) / size))


def split(job: Job, n_parts: int) -> Iterator[Job]:
    size = math.ceil(len(job.points) / n_parts)
    for start in range(0, len(job.points), size):
        yield job._replace(points=job.points[start : start + size])


def memory_estimate(job: Job, data: Dataset) -> float:
    """Return the bytes to reserve for a batch: the method's own figure, or one from the shapes."""
    if job.method.memory_gb:
        return job.method.memory_gb * 1e9
    (n, d), q = data.X.shape, data.Y.shape[1]
    # Learners multiply a well-filled sparse matrix as a dense one.
    cells = min(n * d, 30 * data.X.nnz) if sparse.issparse(data.X) else n * d
    square_side = getattr(job.method.classes[job.method.learner], "square_side", None)
    side = square_side(n, d) if square_side else 0
    return float(_WORKER_BYTES + 8 * (6 * cells + 12 * q * (n + d) + 5 * side**2))


def _kind(job: Job) -> tuple[str, str]:
    return job.trial.dataset, job.method.name
