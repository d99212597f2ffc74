"""How a command ends when something is wrong."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from labelgap.pipeline.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a user's mistake into one message, and SIGTERM into the same clean stop as Ctrl-C."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Note: {message}", file=sys.stderr)
            yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(2) from None
    finally:
        signal.signal(signal.SIGTERM, before)
