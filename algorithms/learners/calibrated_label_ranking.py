"""Calibrated Label Ranking: labels play each other in pairs, and a virtual label marks the cut."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix, TableLike, row_blocks
from labelgap.algorithms.learners.binary_relevance import BinaryRelevance
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.logistic import LogisticFit
from labelgap.algorithms.solvers.logistic_pairs import Pairs, fit_pairs, pair_targets, pair_tiles
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Classifier, fingerprint, fit_binary

# What a pair takes besides its coefficients.
_PAIR_BYTES = 64


@dataclass(frozen=True)
class _LogisticTile:
    pairs: Pairs
    fit: LogisticFit

    def first_wins(self, X: Matrix) -> Array:
        return np.asarray(np.greater_equal(X @ self.fit.coef.T, -self.fit.intercept))


@dataclass(frozen=True)
class _EstimatorTile:
    pairs: Pairs
    estimators: list[Classifier]

    def first_wins(self, X: Matrix) -> Array:
        return np.column_stack([member.predict(X) == 1 for member in self.estimators])


class CalibratedLabelRanking(BinaryRelevance):
    """Pairwise votes with a virtual label (Fürnkranz, Hüllermeier, Loza Mencía and Brinker, 2008).

    Each pair of labels gets a classifier, with the objective of `BinaryRelevance`, on the rows that
    have exactly one of the two. It votes for the likelier label; a tie goes to the earlier column.
    Each label's one-vs-rest classifier votes for that label or for a virtual one. A label is
    predicted if it has more votes than the virtual label. If it has as many, it follows its own
    one-vs-rest classifier. Time and memory grow with the square of the number of labels.

    A pair whose rows all have the same label always votes for it, and a pair with no rows does not
    vote. A label with no positive takes no part.

    The original method knows no unknown cells. Here a pair uses the rows where both of its labels
    are known, and a one-vs-rest classifier those where its label is.

    A score is 0.5 plus a label's lead over the virtual label, scaled to stay within 0 and 1. Unlike
    in Mulan, the one-vs-rest scores order the labels that have equal votes. Scores are not
    probabilities, so there is no `predict_proba`, and `complete` uses the one-vs-rest classifiers.

    The parameters are those of `BinaryRelevance`. So are the attributes, which describe the
    one-vs-rest classifiers.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]
    >>> CalibratedLabelRanking().fit(X, Y).predict([[0], [7]]).tolist()
    [[1, 0], [0, 1]]
    """

    correlation_order = "second"

    def _fit(self, training: TrainingSet) -> None:
        n_features, n_labels = training.X.shape[1], training.Y.shape[1]
        work = f"CalibratedLabelRanking with {n_labels:,} labels and {n_features:,} features"
        advice = "Use BinaryRelevance or RAkEL."
        require_memory(_PAIR_BYTES * n_labels**2 / 2, work, advice)
        positive = training.Y == 1
        self._plays = positive.any(axis=0)
        # Cell (j, k) says whether some row has j but not k.
        beats = (positive.T.astype(np.float32) @ (training.Y == 0) > 0) & self._plays
        contested = beats & beats.T
        n_bytes = int(contested.sum()) // 2 * (8 * n_features + _PAIR_BYTES)
        require_memory(n_bytes, work, advice)

        super()._fit(training)
        self._sure_votes = (beats & ~contested).sum(axis=1)
        tiles = pair_tiles(contested, positive.sum(axis=0), training.X.size / len(positive))
        fit = self._fit_logistic_pairs if self.estimator is None else self._fit_estimator_pairs
        self._tiles = fit(training, tiles, n_bytes)

    def _fit_logistic_pairs(
        self, training: TrainingSet, tiles: Iterable[Pairs], n_bytes: int
    ) -> list[_LogisticTile]:
        def fit_all() -> list[_LogisticTile]:
            X, Y, C = training.X, np.asfortranarray(training.Y), self.C
            return [
                _LogisticTile(
                    pairs, fit_pairs(X, Y, pairs, C, tol=self.tol, max_iter=self.max_iter)
                )
                for pairs in tiles
            ]

        key = (self.C, self.tol, self.max_iter)
        fitted = training.shared("logistic pairs", key, fit_all, n_bytes=n_bytes)
        converged = np.ones(training.Y.shape[1], dtype=bool)
        for tile in fitted:
            converged[np.array(tile.pairs)[:, ~tile.fit.converged]] = False
        self._warn_if_unconverged(converged)
        return fitted

    def _fit_estimator_pairs(
        self, training: TrainingSet, tiles: Iterable[Pairs], n_bytes: int
    ) -> list[_EstimatorTile]:
        template = self._seeded_estimator()

        def fit(pairs: Pairs) -> _EstimatorTile:
            rows, targets = pair_targets(training.Y, pairs)
            X = training.X[rows]
            return _EstimatorTile(pairs, [fit_binary(template, X, column) for column in targets.T])

        return training.shared(
            "estimator pairs", fingerprint(template), lambda: list(map(fit, tiles)), n_bytes=n_bytes
        )

    def _scores(self, X: Matrix) -> Array:
        log_odds = super()._scores(X)
        own = super()._own_decisions(X, log_odds)
        chosen = (log_odds > 0 if own is None else own != 0) & self._plays
        virtual_votes = self._plays.sum() - chosen.sum(axis=1, keepdims=True)
        lead = self._pair_votes(X) + chosen - virtual_votes
        # This is under half a vote, and above 0 just where the one-vs-rest classifier says yes.
        tie_break = (chosen - 0.5) / 2 + (expit(log_odds) - 0.5) / 4
        return np.asarray(0.5 + (lead + tie_break) / (2 * len(self._plays) + 1))

    def _pair_votes(self, X: Matrix) -> Array:
        votes = np.tile(self._sure_votes[:, None].astype(np.float32), X.shape[0])
        width = max((len(tile.pairs.first) for tile in self._tiles), default=1)
        for rows in row_blocks(X.shape[0], width):
            block = X[rows]
            for tile in self._tiles:
                labels = np.union1d(*tile.pairs)
                first, second = (
                    (labels[:, None] == side).astype(np.float32) for side in tile.pairs
                )
                won = (first - second) @ tile.first_wins(block).T
                votes[labels, rows] += won + second.sum(axis=1, keepdims=True)
        return np.asarray(votes.T)

    def _estimates(self, X: TableLike) -> Array:
        return np.asarray(expit(super()._scores(self._check_new_rows(X))) * self.has_positive_)

    def _has_probabilities(self) -> bool:
        return False

    def _own_decisions(self, X: Matrix, scores: Array) -> None:
        """The scores carry the votes and the rule for ties, so one cut decides."""

    def _own_threshold(self) -> float:
        return 0.5
