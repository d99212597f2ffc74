"""How every learner's default fit grows with ten times the rows, the features or the labels.

An exponent of 1 is linear growth. Fixed costs weigh on so small a base, so exponents rise with
size. The memory is the peak of what Python and NumPy allocate.
"""

import tracemalloc
from collections.abc import Iterator
from math import log10

from benchmarks.inputs import Split, default_learners, text_like_split
from benchmarks.timing import Row, timed
from labelgap.algorithms.base import Learner

_BASE = {"n_rows": 500, "n_features": 300, "n_labels": 10}


def run() -> Iterator[Row]:
    base = text_like_split(**_BASE)
    larger = {name: text_like_split(**_BASE | {name: 10 * size}) for name, size in _BASE.items()}
    for learner, model in default_learners().items():
        base_seconds, base_bytes = _cost(model, base)
        row = {"Learner": learner, "Base": f"{base_seconds:.2g} s, {base_bytes / 1e6:.1f} MB"}
        for name, split in larger.items():
            seconds, n_bytes = _cost(model, split)
            exponents = log10(seconds / base_seconds), log10(n_bytes / base_bytes)
            row[f"{name[2:].title()}: time, memory"] = "{:.1f}, {:.1f}".format(*exponents)
        yield row


def _cost(model: Learner, split: Split) -> tuple[float, int]:
    seconds, _ = timed(lambda: model.fit(split.X_train, split.Y_train), repeats=2)
    tracemalloc.start()
    model.fit(split.X_train, split.Y_train)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak
