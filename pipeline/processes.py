"""This process's settings, and ending the processes that it started and no others."""

import atexit
import gc
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import psutil


@contextmanager
def environment(**settings: str) -> Iterator[None]:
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


@cache
def collect_garbage_rarely() -> None:
    """Imports and figures make many objects that live on. Scanning them takes a fifth longer."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def children() -> set[psutil.Process]:
    return set(psutil.Process().children())


def descendants(roots: Iterable[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            found.update(root.children(recursive=True))
    return found


def runs_python(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.exe() == psutil.Process().exe()
    return False


def kill(processes: Collection[psutil.Process]) -> None:
    """End the processes. psutil makes sure that an id has not passed to another since."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    # psutil's own wait would last until the system has reaped those that are not our children.
    deadline = time.monotonic() + 1
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
