"""LSML, LLSF and GLOCAL on enron at their authors' settings, beside the authors' MATLAB code.

That code cannot be shipped, so its figures are recorded, not measured in this run: CPU seconds of
one thread, in GNU Octave 7.3 with OpenBLAS on an AMD EPYC. The ratios are only a rough guide.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.timing import Comparison, timed
from labelgap import GLOCAL, LLSF, LSML, hide_labels
from labelgap.algorithms.arrays import dense
from labelgap.pipeline import load_dataset

# By learner and share of hidden cells: seconds and average precision.
_AUTHORS = {
    ("LSML", 0.0): (0.9, 0.7063),
    ("LSML", 0.4): (0.9, 0.6623),
    ("LLSF", 0.0): (1.1, 0.6569),
    ("LLSF", 0.4): (1.1, 0.5966),
    ("GLOCAL", 0.0): (18.9, 0.6495),
    ("GLOCAL", 0.4): (25.6, 0.6267),
}


def run() -> Iterator[Comparison]:
    data = load_dataset("enron")
    train, test = slice(data.n_train), slice(data.n_train, None)
    offset = dense(data.X) + 2**-52
    offset /= np.linalg.norm(offset, axis=1, keepdims=True)
    setups = (
        (LSML(unknown="negative"), np.column_stack([offset, np.ones(len(offset))])),
        (LLSF(beta=2**-3, gamma=0.1, max_iter=100, unknown="negative"), offset),
        (GLOCAL(lambda_mapping=1, lambda_p=0.125), normalize(data.X)),
    )
    for model, X in setups:
        name = type(model.set_params(fit_intercept=False, rescale=False)).__name__
        for hidden in (0.0, 0.4):
            Y = hide_labels(data.Y[train], hidden, random_state=0)
            seconds, _ = timed(partial(model.fit, X[train], Y))
            peer_seconds, theirs = _AUTHORS[name, hidden]
            ours = model.score(X[test], data.Y[test])
            yield Comparison(
                f"{name} fit, {hidden:.0%} hidden",
                "enron",
                "the authors' code (recorded)",
                seconds,
                peer_seconds,
                f"average precision {ours:.3f} against {theirs:.3f}",
            )
