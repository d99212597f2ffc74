"""Quick refusal of work that needs more memory than a fit may take."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_BUDGET_VARIABLE = "LABELGAP_MEMORY_GB"
_DEFAULT_BUDGET_GB = 8.0


def require_memory(n_bytes: float, work: str, advice: str) -> None:
    """Raise MemoryError at once, rather than swap or be killed later.

    The limits leave out what other processes use, so the outcome does not vary with the load.
    """
    limit, holder = min(_system_limits())
    budget = _budget()
    if n_bytes <= min(limit, budget):
        return
    if n_bytes <= limit:
        limit, holder = budget, "one fit may take"
        advice += f" To allow more, set the environment variable {_BUDGET_VARIABLE}."
    raise MemoryError(
        f"{work} would need about {_gigabytes(n_bytes)}, but {holder} {_gigabytes(limit)}. {advice}"
    )


def _budget() -> float:
    text = os.environ.get(_BUDGET_VARIABLE) or _DEFAULT_BUDGET_GB
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise ValueError(f"{_BUDGET_VARIABLE} must be a positive number, such as 32, but is {text!r}.")


def _system_limits() -> Iterator[tuple[float, str]]:
    yield psutil.virtual_memory().total, "this machine has"
    if sys.platform == "linux":
        import resource

        for limit in _cgroup_limits(Path("/")):
            yield limit, "this container or job (cgroup) is limited to"
        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        if address_space != resource.RLIM_INFINITY:
            left = max(address_space - psutil.Process().memory_info().vms, 0)
            yield left, "the limit on address space (ulimit -v) leaves"


@cache
def _cgroup_limits(root: Path) -> list[int]:
    """Return the limits of this process's control groups and their parents, in version 1 or 2."""
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount = root / "sys/fs/cgroup" / controllers
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            # In a container the group's own folder is often mounted in place of the topmost one.
            path = Path(group.lstrip("/"))
            files += [mount / folder / name for folder in (path, *path.parents)]
    limits = []
    for file in files:
        with suppress(OSError, ValueError):  # A group without a limit holds "max".
            limits.append(int(file.read_text()))
    return limits


def _gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.0f} GB" if n_bytes >= 1e10 else f"{n_bytes / 1e9:.2g} GB"
