"""Every learner on the three largest registered sets, with its defaults and 40% of cells hidden.

A cell has the CPU seconds to fit, to predict the test rows and to complete the training rows, and
the peak memory of a process that does all three.
"""

import re
import warnings
from collections.abc import Iterator
from functools import partial

from sklearn.exceptions import ConvergenceWarning

from benchmarks.inputs import Split, default_learners, standard_split
from benchmarks.timing import Row, timed, with_peak_memory
from labelgap import Learner

DATASETS = ("bibtex", "tmc2007_500", "delicious")


def run() -> Iterator[Row]:
    splits = {name: standard_split(name) for name in DATASETS}
    for learner, model in default_learners().items():
        yield {"Learner": learner} | {name: measure(model, each) for name, each in splits.items()}


def measure(model: Learner, split: Split) -> str:
    try:
        seconds, peak = with_peak_memory(partial(_use, model, split))
    except MemoryError as refusal:
        return "refuses: " + re.findall(r"would need about (.*? GB)", str(refusal))[0]
    return "{:.1f} + {:.1f} + {:.1f} s, ".format(*seconds) + f"{peak / 1e9:.1f} GB"


def _use(model: Learner, split: Split) -> list[float]:
    warnings.simplefilter("error", ConvergenceWarning)  # A fit that is cut short has not finished.
    steps = (
        partial(model.fit, split.X_train, split.Y_train),
        partial(model.predict, split.X_test),
        partial(model.complete, split.X_train, split.Y_train),
    )
    return [timed(step, repeats=1)[0] for step in steps]
