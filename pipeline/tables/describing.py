"""The figures that `describe` prints."""

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.label_statistics import label_dependence, mean_imbalance, positive_shares
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.tables.duplicates import first_alike

# The pairs of more labels than this are too many to test, so the commonest labels stand for all.
_MAX_PAIRED_LABELS = 2000


def describe_dataset(data: Dataset) -> list[tuple[str, str, str]]:
    """Return each figure's name, value and meaning. Only known cells count."""
    Y, shares = data.Y, positive_shares(data.Y)
    complete = Y[~np.isnan(Y).any(axis=1)]
    n_labelsets = len(np.unique(np.packbits(complete == 1, axis=1), axis=0))
    dependence = label_dependence(Y[:, np.argsort(-shares)[:_MAX_PAIRED_LABELS]])
    n_duplicates, n_conflicts = count_duplicates(data.X, Y)
    split = f"the first {data.n_train:,} are the training part" if data.n_train else ""
    words = f"{data.n_text_features:,} of them count words" if data.n_text_features else ""
    return [
        ("rows", f"{len(Y):,}", split),
        ("features", f"{data.X.shape[1]:,}", words),
        ("labels", f"{Y.shape[1]:,}", ""),
        ("unknown", f"{np.isnan(Y).mean():.1%}", f"{np.isnan(Y).sum():,} label cells"),
        ("cardinality", f"{shares.sum():.3f}", "labels that a row has, on average"),
        ("density", f"{shares.mean():.3f}", "cardinality over the number of labels"),
        ("distinct labelsets", f"{n_labelsets:,}", f"in the {len(complete):,} fully known rows"),
        (
            "imbalance",
            _figure(mean_imbalance(Y), ".2f"),
            "how many times rarer than the commonest a label is, on average",
        ),
        (
            "label dependence",
            _figure(dependence.mean_correlation, ".3f"),
            f"mean absolute correlation of the {dependence.n_pairs:,} pairs with enough rows",
        ),
        ("dependent pairs", _figure(dependence.dependent_share, ".0%"), "chance alone gives 1%"),
        (
            "duplicate rows",
            f"{n_duplicates:,}",
            f"have an earlier row's features; {n_conflicts:,} of them contradict its labels",
        ),
    ]


def count_duplicates(X: Matrix, Y: Array) -> tuple[int, int]:
    """Count the rows with an earlier row's features, and those that contradict the first such."""
    first = first_alike(X)
    return len(Y) - len(np.unique(first)), int((np.abs(Y - Y[first]) == 1).any(axis=1).sum())


def _figure(value: float, style: str) -> str:
    return "-" if np.isnan(value) else format(value, style)
