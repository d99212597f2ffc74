"""Default fits to 100,000 rows × 50,000 sparse features × 100 labels, beside 10,000 rows.

The memory is the peak of a whole process, which also generates the data.
"""

import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from threadpoolctl import threadpool_limits

from benchmarks.inputs import text_like_split
from benchmarks.timing import Row, timed
from labelgap import WSML, BinaryRelevance
from labelgap.algorithms.base import Learner


def run() -> Iterator[Row]:
    for model in (WSML(), BinaryRelevance()):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            few_seconds, _, few_precision = process.submit(_fit, model, 10_000).result()
            seconds, peak, precision = process.submit(_fit, model, 100_000).result()
        yield {
            "Learner": type(model).__name__,
            "Seconds, 10,000 rows": f"{few_seconds:.2f}",
            "100,000 rows": f"{seconds:.1f}",
            "Growth": f"{seconds / few_seconds:.1f}×",
            "Peak memory": f"{peak / 1e9:.1f} GB",
            "Average precision": f"{few_precision:.3f} and {precision:.3f}",
        }


def _fit(model: Learner, n_rows: int) -> tuple[float, int, float]:
    import faiss  # noqa: F401  The limit on threads reaches only the libraries that are loaded.

    split = text_like_split(n_rows, 50_000, 100)
    with threadpool_limits(1):
        seconds, _ = timed(lambda: model.fit(split.X_train, split.Y_train))
    precision = model.score(split.X_test, split.Y_test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024), precision
