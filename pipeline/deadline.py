"""A time limit on a block of work in a worker process."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class TimeLimitExceeded(BaseException):
    """Not an Exception, so that a learner's own error handling cannot swallow it."""


def hard_limit(seconds: float) -> float:
    """Return when work that has ignored its time limit loses its process."""
    return 1.5 * seconds + 2


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def interrupt(*_: object) -> None:
        raise TimeLimitExceeded(f"the fit took longer than time_limit = {seconds:g} seconds")

    before = signal.signal(signal.SIGALRM, interrupt)
    # Compiled code may never return to see a signal. This watchdog runs outside the interpreter.
    faulthandler.dump_traceback_later(hard_limit(seconds), exit=True, file=2)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, before)
