"""Tables on standard output and progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

_SECONDS_BETWEEN_LINES = 5


def print_table(
    title: str,
    headers: Sequence[str],
    sections: Iterable[Iterable[Sequence[str]]],
    right: Iterable[int] = (),
) -> None:
    """Print groups of rows. Cells are shown as they are, never as markup, and never cut short."""
    numeric = set(right)
    columns = (
        Column(Text(header), justify="right" if index in numeric else "left", overflow="fold")
        for index, header in enumerate(headers)
    )
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for rows in sections:
        for row in rows:
            table.add_row(*map(Text, row))
        table.add_section()
    print(title)
    # In a file or a pipe there is no width to fit.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
    print()


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar in a terminal, and else a line now and then."""
    if sys.stderr.isatty():
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
            task = bar.add_task(title.ljust(18), total=total)
            yield lambda steps: bar.advance(task, steps)
    else:
        done, printed_at = 0, -float("inf")

        def advance(steps: int) -> None:
            nonlocal done, printed_at
            done += steps
            if done == total or time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
                print(f"{title}: {done:,}/{total:,}", file=sys.stderr, flush=True)
                printed_at = time.monotonic()

        advance(0)
        yield advance
