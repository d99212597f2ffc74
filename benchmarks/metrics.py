"""Metrics beside scikit-learn's, input checks included."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn import metrics as peer

from benchmarks.timing import Comparison, timed
from labelgap import metrics
from labelgap.algorithms.arrays import Array

# Rows, labels and the share of positive cells.
SHAPES = [(300, 53, 0.06), (200, 5_000, 0.01), (5_000, 100, 0.5), (100_000, 100, 0.05)]

PEERS: dict[str, Callable[[Array, Array], float]] = {
    "average_precision": peer.label_ranking_average_precision_score,
    "ranking_loss": peer.label_ranking_loss,
    "coverage": lambda Y, scores: peer.coverage_error(Y, scores) - 1,
    "micro_auc": partial(peer.roc_auc_score, average="micro"),
    "macro_auc": partial(peer.roc_auc_score, average="macro"),
    "ndcg_at_k": partial(peer.ndcg_score, k=3, ignore_ties=True),
    "subset_accuracy": peer.accuracy_score,
    "hamming_loss": peer.hamming_loss,
    "example_accuracy": partial(peer.jaccard_score, average="samples", zero_division=0),
    "micro_accuracy": lambda Y, predictions: 1 - peer.hamming_loss(Y, predictions),
    "macro_accuracy": lambda Y, predictions: 1 - peer.hamming_loss(Y, predictions),
    **{
        f"{prefix}_{name}": partial(getattr(peer, f"{name}_score"), average=over, zero_division=0)
        for prefix, over in {"example": "samples", "micro": "micro", "macro": "macro"}.items()
        for name in ("precision", "recall", "f1")
    },
}
# scikit-learn lacks these. They check nothing, and know neither unknown cells nor ties.
BARE_PEERS: dict[str, Callable[[Array, Array], float]] = {
    "one_error": lambda Y, scores: 1 - Y[np.arange(len(Y)), scores.argmax(axis=1)].mean(),
    "precision_at_k": lambda Y, scores: np.take_along_axis(
        Y, np.argpartition(scores, -3)[:, -3:], axis=1
    ).mean(),
}


def run() -> Iterator[Comparison]:
    for n_rows, n_labels, share in SHAPES:
        Y, scores = _generate(n_rows, n_labels, share)
        predictions = (scores > np.quantile(scores, 1 - share)).astype(int)
        for name, peer_metric in (PEERS | BARE_PEERS).items():
            output = scores if metrics.METRICS[name].takes_scores else predictions
            seconds, value = timed(partial(getattr(metrics, name), Y, output))
            peer_seconds, peer_value = timed(partial(peer_metric, Y, output))
            yield Comparison(
                work=name,
                data=f"{n_rows:,} × {n_labels:,}, {share:.0%} positive",
                peer="scikit-learn" if name in PEERS else "a line of NumPy",
                seconds=seconds,
                peer_seconds=peer_seconds,
                quality=f"values differ by {abs(value - peer_value):.0e}",
            )


def _generate(n_rows: int, n_labels: int, share: float) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    Y = (rng.random((n_rows, n_labels)) < share).astype(int)
    # The libraries treat rows and labels without a positive differently, so give each one.
    steps = np.arange(max(n_rows, n_labels))
    Y[steps % n_rows, steps % n_labels] = 1
    return Y, Y + rng.normal(size=Y.shape)
