"""The protocol under which the authors' code was run and their figures were published."""

import numpy as np

from labelgap import hide_labels
from labelgap.pipeline import load_dataset


def reference_split(folder, name, rate=0):
    """Return the standard split, with raw features rounded to single precision."""
    data = load_dataset(folder / name)
    X, n = data.X.astype(np.float32).astype(np.float64), data.n_train
    return X[:n], hide_labels(data.Y[:n], rate, random_state=0), X[n:], data.Y[n:]


def reference_scores(Y_true, scores, predictions):
    """Return Hamming loss, one-error, coverage, ranking loss and average precision.

    Unlike in labelgap's metrics, of two equal scores the higher label index ranks first, and a top
    score counts as right if any label that has it is.
    """
    rows = []
    for truth, row in zip(Y_true == 1, scores, strict=True):
        if truth.any() and not truth.all():
            ranks = 1 + np.flatnonzero(truth[np.argsort(row, kind="stable")[::-1]])
            one_error = not truth[row == row.max()].any()
            reversed_share = (row[truth][:, None] <= row[~truth]).mean()
            precision = (np.arange(1, len(ranks) + 1) / ranks).mean()
            rows.append((one_error, ranks[-1] - 1, reversed_share, precision))
    return (np.mean(Y_true != predictions), *np.mean(rows, axis=0))
