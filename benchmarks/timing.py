"""How every benchmark measures, and what it reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Comparison:
    """One job done by labelgap and by a peer in the same run."""

    work: str
    data: str
    peer: str
    seconds: float
    peer_seconds: float
    quality: str
    """The measured evidence that both did the job equally well."""


def timed(job: Callable[[], Result], *, repeats: int = 5) -> tuple[float, Result]:
    """Return the job's lowest CPU time and its result. Slow jobs are repeated less."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < 3):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result
