"""How every benchmark measures, and what it reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")
Row = dict[str, str]
"""A line of a table, by column."""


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


def timed(
    job: Callable[[], Result], *, repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> tuple[float, Result]:
    """Return the job's lowest time (CPU by default) and its result. Slow jobs repeat less."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < 3):
        start = clock()
        result = job()
        times.append(clock() - start)
    return min(times), result
