"""Default fits to 100,000 rows × 50,000 sparse features × 100 labels, beside 10,000 rows.

The memory is the peak of a whole process, which also generates the data.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.inputs import text_like_split
from benchmarks.timing import Row, timed, with_peak_memory
from labelgap import WSML, BinaryRelevance
from labelgap.algorithms.base import Learner


def run() -> Iterator[Row]:
    for model in (WSML(), BinaryRelevance()):
        (few_seconds, few_precision), _ = with_peak_memory(partial(_fit, model, 10_000))
        (seconds, precision), peak = with_peak_memory(partial(_fit, model, 100_000))
        yield {
            "Learner": type(model).__name__,
            "Seconds, 10,000 rows": f"{few_seconds:.2f}",
            "100,000 rows": f"{seconds:.1f}",
            "Growth": f"{seconds / few_seconds:.1f}×",
            "Peak memory": f"{peak / 1e9:.1f} GB",
            "Average precision": f"{few_precision:.3f} and {precision:.3f}",
        }


def _fit(model: Learner, n_rows: int) -> tuple[float, float]:
    split = text_like_split(n_rows, 50_000, 100)
    seconds, _ = timed(lambda: model.fit(split.X_train, split.Y_train))
    return seconds, model.score(split.X_test, split.Y_test)
