"""Print a Markdown table for each benchmark named on the command line, or for all of them."""

import sys
import warnings
from importlib import import_module

from threadpoolctl import threadpool_limits

from labelgap import EmptyLabelWarning

BENCHMARKS = ("wsml", "binary_relevance", "metrics", "splits", "readers", "commands")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"Not a benchmark: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    warnings.simplefilter("ignore", EmptyLabelWarning)
    for name in names or BENCHMARKS:
        comparisons = import_module(f"benchmarks.{name}").run()
        print(f"\n### {name}\n\n| Work | Data | Peer | Seconds | Peer's | Ratio | Quality |")
        print("|---|---|---|--:|--:|--:|---|")
        with threadpool_limits(1):
            for row in comparisons:
                times = f"{row.seconds:.3g} | {row.peer_seconds:.3g}"
                ratio = row.peer_seconds / row.seconds
                cells = (row.work, row.data, row.peer, times, f"{ratio:.1f}×", row.quality)
                print(f"| {' | '.join(cells)} |", flush=True)


main(sys.argv[1:])
