"""What AutoLabeler tells its user: its choices, its accuracy, and lists of cells to look at."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelgap.algorithms import metrics
from labelgap.algorithms.arrays import Array
from labelgap.algorithms.auto.ensemble import Fit


@dataclass(frozen=True)
class Choices:
    """What a fit chose. `str` gives it as lines of text.

    Attributes
    ----------
    n_words, n_measurements : int
        How many feature columns were read as each kind. Those that are all 0 are neither.
    weights : dict of float
        Each model's share of the blend, on average over the labels.
    penalties : dict of float
        The C of each model that has one; larger is less regularised.
    noise : float
        The share of known cells that seem to be flipped at random, or 0 if that is not clear.
    marked_share : float or None
        With positives only, the share of them that is taken to be marked.
    """

    n_words: int
    n_measurements: int
    weights: dict[str, float]
    penalties: dict[str, float]
    noise: float
    marked_share: float | None

    def __str__(self) -> str:
        lines = [f"Features: {self.n_words} word-like columns, {self.n_measurements} measurements"]
        for name, weight in sorted(self.weights.items(), key=lambda item: -item[1]):
            penalty = f", C={self.penalties[name]:.3g}" if name in self.penalties else ""
            lines.append(f"{weight:4.0%} {name}{penalty}")
        if self.noise:
            lines.append(f"About {self.noise:.0%} of the known cells seem to be flipped")
        if self.marked_share is not None:
            lines.append(f"{self.marked_share:.0%} of the positives are taken to be marked")
        return "\n".join(lines)


@dataclass(frozen=True)
class Estimate:
    """Out-of-fold accuracy. A figure that the known cells cannot give is NaN.

    Attributes
    ----------
    overall : dict of float
        "accuracy", "baseline_accuracy" (always guessing each label's commoner value), "micro_f1",
        "macro_f1" and "auprc" (pooled over cells); for new rows also "average_precision".
    per_label : dict of arrays
        "accuracy", "baseline_accuracy", "f1", "auc", and the "n_cells" and "n_positives" that
        they rest on.
    """

    overall: dict[str, float]
    per_label: dict[str, Array]


class RankedCells(NamedTuple):
    """Cells in order, the most pressing first."""

    rows: Array
    labels: Array
    error_chances: Array
    """The chance that the cell's value, given or filled in, is wrong."""


def describe_choices(fit: Fit, positives_only: bool) -> Choices:
    scaling, channel = fit.ensemble.scalings[0], fit.ensemble.context.channel
    weights = fit.ensemble.blend.weights[: len(fit.penalties)].mean(axis=1).clip(0)
    return Choices(
        len(scaling.words),
        len(scaling.measurements),
        dict(zip(fit.penalties, (weights / (weights.sum() or 1)).tolist(), strict=True)),
        {name: C for name, C in fit.penalties.items() if C is not None},
        channel.floor,
        channel.ceiling if positives_only else None,
    )


def estimate_accuracy(Y: Array, chances: Array, predictions: Array) -> Estimate:
    known = ~np.isnan(Y)
    n_cells, n_positives = known.sum(axis=0), (Y == 1).sum(axis=0)
    right = {
        "accuracy": (predictions == Y).sum(axis=0),
        "baseline_accuracy": np.maximum(n_positives, n_cells - n_positives),
    }
    with np.errstate(invalid="ignore"):
        overall = {name: float(count.sum() / n_cells.sum()) for name, count in right.items()}
        per_label = {name: count / n_cells for name, count in right.items()}
    overall |= dict.fromkeys(("micro_f1", "macro_f1", "auprc"), np.nan)
    per_label |= {name: np.full(len(n_cells), np.nan) for name in ("auc", "f1")}
    if n_positives.any():
        overall["micro_f1"] = metrics.micro_f1(Y, predictions)
        overall["macro_f1"] = metrics.macro_f1(Y, predictions)
        overall["auprc"] = metrics.recovery(Y, chances, known)["recovery_auprc"]
        per_label |= metrics.per_label(Y, chances, predictions)
    return Estimate(overall, per_label | {"n_cells": n_cells, "n_positives": n_positives})


def rank_cells(error_chances: Array, among: Array) -> RankedCells:
    rows, labels = np.nonzero(among)
    order = np.argsort(-error_chances[among], kind="stable")
    return RankedCells(rows[order], labels[order], error_chances[among][order])
