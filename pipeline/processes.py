"""Ending the processes that this one started, and no others."""

from collections.abc import Collection
from contextlib import suppress

import psutil


def descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def kill(processes: Collection[psutil.Process]) -> None:
    """End the processes. psutil makes sure that an id has not passed to another since."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)
