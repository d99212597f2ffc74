"""Print Markdown tables for each benchmark named on the command line, or for all of them.

A benchmark's `run()` yields comparisons with a peer, or dicts that are the rows of its own table.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from statistics import geometric_mean

from threadpoolctl import threadpool_limits

from benchmarks.timing import Comparison, Row
from labelgap import EmptyLabelWarning

BENCHMARKS = (
    *("wsml", "wsml_products", "binary_relevance", "tuning", "transformations", "neighbors"),
    *("linear", "ranking", "metrics", "splits", "readers", "large", "approximations", "growth"),
    *("capacity", "routes", "formats", "auto_labeler", "tables", "commands", "scale"),
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"Not a benchmark: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    warnings.simplefilter("ignore", EmptyLabelWarning)
    for name in names or BENCHMARKS:
        results = import_module(f"benchmarks.{name}").run()
        print(f"\n### {name}")
        with threadpool_limits(1):
            _print_tables(_rows(results))


def _rows(results: Iterable[Comparison | Row]) -> Iterator[Row]:
    """Yield each result, and then a summary of every job that ran on several inputs."""
    ratios: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for result in results:
        if not isinstance(result, Comparison):
            yield result
            continue
        ratio = result.peer_seconds / result.seconds
        ratios[result.work, result.peer].append(ratio)
        yield {
            "Work": result.work,
            "Data": result.data,
            "Peer": result.peer,
            "Seconds": f"{result.seconds:.3g}",
            "Peer's": f"{result.peer_seconds:.3g}",
            "Ratio": f"{ratio:.2f}×",
            "Quality": result.quality,
        }
    for (work, peer), values in ratios.items():
        if len(values) > 1:
            yield {
                "Work": work,
                "Peer": peer,
                "Geometric mean": f"{geometric_mean(values):.2f}×",
                "Range": f"{min(values):.2f}–{max(values):.2f}×",
            }


def _print_tables(rows: Iterable[Row]) -> None:
    header: list[str] = []
    for row in rows:
        if list(row) != header:
            header = list(row)
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
