"""Where an ensemble's members are trained: in a loop, or by whatever runner is in use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

from labelgap.algorithms.training import Result, TrainingSet

Part = TypeVar("Part")
Runner: TypeAlias = Callable[
    [Callable[[TrainingSet, Any], Any], TrainingSet, Sequence[Any]], list[Any]
]

_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)


def fit_members(
    fit: Callable[[TrainingSet, Part], Result], training: TrainingSet, parts: Sequence[Part]
) -> list[Result]:
    """Return `fit(training, part)` for each part, in order.

    A call may run in another process, on a read-only copy of the training set, and may be
    repeated. So `fit` and the parts must pickle, and the result, with anything to warn about,
    must be returned and depend on the arguments alone.
    """
    if runner := _runner.get():
        return runner(fit, training, parts)
    return [fit(training, part) for part in parts]


@contextmanager
def members_run_by(runner: Runner) -> Iterator[None]:
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)
