"""AutoLabeler: a self-tuning ensemble that also reads each row's known labels."""

import warnings
from numbers import Real
from typing import Self

import numpy as np
from scipy.special import expit

from labelgap.algorithms import metrics
from labelgap.algorithms.arrays import Array, Matrix, TableLike, row_blocks
from labelgap.algorithms.auto.ensemble import Fit, Progress, fit_ensemble
from labelgap.algorithms.auto.members import EFFORTS
from labelgap.algorithms.auto.recall import Recall
from labelgap.algorithms.auto.reports import (
    RankedCells,
    describe_choices,
    estimate_accuracy,
    rank_cells,
)
from labelgap.algorithms.base import Learner
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_count, check_flag
from labelgap.algorithms.thresholds import Threshold, parse_threshold
from labelgap.algorithms.training import TrainingSet

_BYTES_PER_CELL = 150


class AutoLabeler(Learner):
    """Learns from, and fills in, partly known labels, with nothing to tune or scale.

    Linear, kernel and tree models each learn every label from its known cells. Their out-of-fold
    scores choose their penalties, and a few blending weights that maximise the likelihood of the
    known cells. A second stage, fitted the same way, adds what the row's other known labels say,
    and the models are then refitted to the labels that it fills in. If known cells seem to be
    flipped at random, the logistic losses allow for that and nothing is filled in for training.
    X may be raw, dense or sparse, and may hold NaN.

    Parameters
    ----------
    effort : {1, 2, 3}, default=2
        More effort buys more models, folds and kernel landmarks. It never depends on the clock.
    positives_only : bool, default=False
        Whether only some positives were marked, so that 0 and NaN both mean "not marked". Every
        positive is taken to have had the same chance of a mark.
    marked_share : float or None, default=None
        That chance. The data can only bound it from below, so None, which takes the bound, tends
        to predict too many positives where labels are hard to learn.
    threshold : float, str or None, default=None
        The rule of `predict`, on probabilities. None aims at micro-F1; "hamming_loss", "macro_f1"
        and "per_label_f1" aim at those.
    unknown : {"ignore", "negative"}, default="ignore"
    random_state : int or None, default=0

    Attributes
    ----------
    choices_ : Choices
        What it chose; print it.
    filling_accuracy_, prediction_accuracy_ : Estimate
        What to expect of `complete` cut at 0.5, and of `predict` on new rows, if unknown cells are
        like known ones. With positives only there is nothing to check against, so these rest on
        labels drawn from the model's own probabilities.

    Examples
    --------
    >>> X = np.arange(40.0)[:, None]
    >>> Y = np.where(X % 5 == 2, np.nan, np.hstack([X < 20, X >= 20]))
    >>> AutoLabeler().fit(X, Y).complete(X, Y)[[2, 37]].round()
    array([[1., 0.],
           [0., 1.]])
    """

    correlation_order = "high"
    takes_raw_features = True

    def __init__(
        self,
        effort: int = 2,
        *,
        positives_only: bool = False,
        marked_share: float | None = None,
        threshold: Threshold = None,
        unknown: str = "ignore",
        random_state: int | None = 0,
    ) -> None:
        self.effort = effort
        self.positives_only = positives_only
        self.marked_share = marked_share
        self.threshold = threshold
        self.unknown = unknown
        self.random_state = random_state

    def check_params(self) -> None:
        super().check_params()
        if isinstance(self.effort, bool) or self.effort not in tuple(EFFORTS):
            raise ValueError(f"effort must be 1, 2 or 3, but it is {self.effort!r}.")
        check_flag("positives_only", self.positives_only)
        if self.random_state is not None:
            check_count("random_state", self.random_state, minimum=0)
        if (share := self.marked_share) is None:
            return
        if not self.positives_only:
            raise ValueError("marked_share has a meaning only with positives_only=True.")
        if not isinstance(share, Real) or isinstance(share, bool) or not 0 < share <= 1:
            raise ValueError(f"marked_share must be above 0 and at most 1, but it is {share!r}.")

    def fit(self, X: TableLike, Y: TableLike, *, progress: Progress | None = None) -> Self:
        """Fit to raw X and to Y of 1, 0 or NaN.

        `progress(step, share)` is called as each step starts, and with a share of 1 at the end.
        """
        self.check_params()
        self._fit(self._check_training_set(X, Y), progress or _silent)
        return self

    def predict_proba(self, X: TableLike) -> Array:
        """Return each label's probability, from the features alone."""
        return self._estimates(X)

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with each unknown cell's probability, given the row's features and labels.

        With positives only, every cell but a 1 is unknown.
        """
        labels, scores = self._judge_cells(X, Y)
        return np.where(self._is_open(labels), self._filled(scores), labels)

    def suspect_cells(self, X: TableLike, Y: TableLike) -> RankedCells:
        """Rank the known cells by how surely the rest of the data contradicts them."""
        labels, scores = self._judge_cells(X, Y)
        return rank_cells(np.abs(labels - self._confidence(scores)), ~self._is_open(labels))

    def cells_to_label(self, X: TableLike, Y: TableLike) -> RankedCells:
        """Rank the unknown cells by how likely it is that they are filled in wrongly."""
        labels, scores = self._judge_cells(X, Y)
        chances = self._filled(scores)
        return rank_cells(np.minimum(chances, 1 - chances), self._is_open(labels))

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        return min(n_rows, EFFORTS[2].exact_rows)

    def _fit_with_threshold(self, training: TrainingSet) -> None:
        self._fit(training)  # Its own folds give the threshold, so no further ones are cut.

    def _fit(self, training: TrainingSet, progress: Progress | None = None) -> None:
        X, Y, progress = training.X, self._as_recorded(training.Y), progress or _silent
        n_rows, n_labels = Y.shape
        require_memory(
            _BYTES_PER_CELL * n_rows * n_labels + 16 * n_labels**2,
            f"AutoLabeler on {n_rows:,} rows and {n_labels:,} labels",
            "Use fewer labels at a time, or BinaryRelevance.",
        )
        if np.isnan(Y).any() and (Y == 1).any() and not (Y == 0).any():
            warnings.warn(
                "No cell is known to be 0, so every label will be predicted for every row. "
                "If only some positives were marked, set positives_only=True.",
                stacklevel=3,
            )
        seed = self.random_state
        seed = int(np.random.default_rng().integers(2**31) if seed is None else seed)
        only, share = bool(self.positives_only), self.marked_share
        fit = training.shared(
            "ensemble",
            (self.effort, only, share, self.unknown, seed),
            lambda: fit_ensemble(
                X, Y, EFFORTS[self.effort], seed, progress, positives_only=only, marked_share=share
            ),
            n_bytes=8 * Y.size,
        )
        self.ensemble_, self.recall_ = fit.ensemble, Recall.of(X, Y, fit.in_context)
        self.choices_ = describe_choices(fit, only)
        self._assess(Y, fit, np.random.default_rng([seed, 1]))
        progress("done", 1.0)

    def _assess(self, Y: Array, fit: Fit, rng: np.random.Generator) -> None:
        """Set the threshold and the estimates of accuracy."""
        channel, is_open = fit.ensemble.context.channel, self._is_open(Y)
        chances = self._confidence(fit.from_features) * self.has_positive_
        filled, luck = self._filled(fit.in_context), rng.random(Y.shape, np.float32)
        # Ranking among a row's known labels alone is easier than among all, so the rest are drawn.
        drawn = np.where(is_open, luck < filled, Y.astype(np.float32))
        checked = unmarked = Y
        if self.positives_only:
            checked, unmarked = drawn, np.where(is_open, drawn, np.nan)
        # Where labels are rare, flips outnumber positives, and a cut tuned on them would pass all.
        aim = luck < channel.true(fit.in_context, Y) if channel.floor else checked
        aim, rule, own = aim.astype(np.float32), parse_threshold(self.threshold), 0.5
        if rule.follows_method:
            own = float(parse_threshold("micro_f1").cut(own, aim, lambda: chances))
        cut = rule.cut(own, aim, lambda: chances)
        predictions = rule.apply(chances, cut, self.has_positive_)
        self.filling_accuracy_ = estimate_accuracy(unmarked, filled, filled > 0.5)
        self.prediction_accuracy_ = estimate_accuracy(checked, chances, predictions)
        ranking = metrics.average_precision(drawn, chances) if self.has_positive_.any() else np.nan
        self.prediction_accuracy_.overall["average_precision"] = ranking
        self.threshold_ = cut

    def _scores(self, X: Matrix) -> Array:
        scores = np.empty((X.shape[0], self.n_labels_))
        for block in row_blocks(len(scores), X.size // len(scores) + self.n_labels_):
            scores[block] = self.ensemble_.scores(X[block])
        return scores

    def _confidence(self, scores: Array) -> Array:
        """Noisy labels are predicted as they are recorded, since only that can be checked."""
        channel = self.ensemble_.context.channel
        return np.asarray(expit(scores)) if self.positives_only else channel.recorded(scores)

    def _filled(self, scores: Array) -> Array:
        """With positives only, the lack of a mark is evidence too."""
        if self.positives_only:
            return self.ensemble_.context.channel.true(scores, np.zeros(1)) * self.has_positive_
        return self._confidence(scores) * self.has_positive_

    def _judge_cells(self, X: TableLike, Y: TableLike) -> tuple[Array, Array]:
        """Return the labels, and each cell's log-odds given all of its row but itself."""
        features = self._check_new_rows(X)
        labels = self._check_matching_labels(Y, features.shape[0])
        recorded, scores = self._as_recorded(labels), np.empty(labels.shape)
        seen, recalled = self.recall_.find(features, recorded)
        scores[seen], new = recalled, np.flatnonzero(~seen)
        for block in row_blocks(len(new), self.n_labels_):
            rows = new[block]
            scores[rows] = self.ensemble_.context.scores(
                self._scores(features[rows]), recorded[rows]
            )
        return labels, scores

    def _as_recorded(self, Y: Array) -> Array:
        return np.nan_to_num(Y) if self.positives_only or self.unknown == "negative" else Y

    def _is_open(self, Y: Array) -> Array:
        return np.asarray(Y != 1 if self.positives_only else np.isnan(Y))


def _silent(step: str, share: float) -> None:
    pass
