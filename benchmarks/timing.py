"""How every benchmark measures, and what it reports."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from labelgap.pipeline.cli import app

Result = TypeVar("Result")
Row = dict[str, str]
"""A line of a table, by column."""
LABELGAP = str(Path(sys.executable).with_name("labelgap"))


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


wall_timed = partial(timed, clock=time.perf_counter)


def call_labelgap(*words: object) -> None:
    """Run a command within this process, which spares its start-up."""
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(result.output)


def with_peak_memory(job: Callable[[], Result]) -> tuple[Result, int]:
    """Run a job that pickles in a process of its own. Return its result and that process's peak."""
    # A spawned process would inherit this one's peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(_run_alone, job).result()


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _run_alone(job: Callable[[], Result]) -> tuple[Result, int]:
    import faiss  # noqa: F401  The limit on threads reaches only the libraries that are loaded.

    with threadpool_limits(1):
        return job(), peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
