"""What classifier chains and LEAD share: a model a label, on the features and on other labels.

The other labels are its parents. Their values come as an (n_labels, n_rows) array of 0 and 1, or
as a single column that holds for all rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.filled_labels import filled_by_estimator, filled_by_logistic
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.solvers.logistic import LogisticFit, fit_logistic, prior_log_odds
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import (
    Classifier,
    Transformation,
    binary_scores,
    fingerprint,
    fit_binary,
)

Answer: TypeAlias = Callable[[int, Array], Array]
"""From a label and its parents' values to something about that label in each row."""


@dataclass(frozen=True)
class LogisticLinks:
    coef: Array
    parent_coef: Array
    intercept: Array

    def log_odds(self, X: Matrix) -> Answer:
        from_features = np.ascontiguousarray((X @ self.coef.T + self.intercept).T)

        def answer(label: int, values: Array) -> Array:
            return np.asarray(from_features[label] + self.parent_coef[label] @ values)

        return answer

    def decide(self, X: Matrix, label: int, values: Array, log_odds: Array) -> Array:
        return log_odds > 0


@dataclass(frozen=True)
class EstimatorLinks:
    parents: Sequence[Array]
    estimators: Sequence[Classifier]
    prior_log_odds: Array

    def log_odds(self, X: Matrix) -> Answer:
        def answer(label: int, values: Array) -> Array:
            if self.estimators[label] is None:
                return np.full(X.shape[0], self.prior_log_odds[label])
            return binary_scores(self.estimators[label], _beside(X, values[self.parents[label]].T))

        return answer

    def decide(self, X: Matrix, label: int, values: Array, log_odds: Array) -> Array:
        if self.estimators[label] is None:
            return log_odds > 0
        # A classifier may have a cut of its own, which its scores do not show.
        return np.ravel(self.estimators[label].predict(_beside(X, values[self.parents[label]].T)))


Links: TypeAlias = LogisticLinks | EstimatorLinks


class LinkedLearner(Transformation):
    """A learner of one or more sets of links. A subclass picks the parents, and draws the scores.

    A link is trained on the rows where its own label is known, with unknown parents filled.
    """

    correlation_order = "high"

    def _fit_links(self, training: TrainingSet, graphs: Sequence[Sequence[Array]]) -> list[Links]:
        """Fit links to each graph, which lists every label's parents."""
        if self.estimator is None:
            return self._fit_logistic(training, graphs)
        self.__dict__.pop("n_iter_", None)
        return [self._fit_estimators(training, parents) for parents in graphs]

    def _fit_logistic(
        self, training: TrainingSet, graphs: Sequence[Sequence[Array]]
    ) -> list[Links]:
        X, Y = training.X, training.Y
        n_features, n_labels = X.shape[1], Y.shape[1]
        model_bytes = 8 * n_labels * (n_features + n_labels)
        require_memory(
            (len(graphs) + 2) * model_bytes,
            f"{type(self).__name__} with {len(graphs) * n_labels:,} classifiers",
            "Use BinaryRelevance, or fewer chains.",
        )
        design = training.shared(
            "design with labels",
            self.C,
            lambda: Design(_beside(X, filled_by_logistic(training, self.C))),
            n_bytes=12 * (X.size + Y.size),
        )

        def fit(parents: Sequence[Array]) -> LogisticFit:
            allowed = np.zeros((n_features + n_labels, n_labels), dtype=bool)
            allowed[:n_features] = True
            for label, others in enumerate(parents):
                allowed[n_features + others, label] = True
            return training.shared(
                "logistic links",
                (_graph_key(parents), self.C, self.tol, self.max_iter),
                lambda: fit_logistic(
                    design, Y, self.C, allowed=allowed, tol=self.tol, max_iter=self.max_iter
                ),
                n_bytes=model_bytes,
            )

        fits = [fit(parents) for parents in graphs]
        self.n_iter_ = max(int(fit.n_iter.max()) for fit in fits)
        self._warn_if_unconverged(np.all([fit.converged for fit in fits], axis=0))
        return [
            LogisticLinks(fit.coef[:, :n_features], fit.coef[:, n_features:], fit.intercept)
            for fit in fits
        ]

    def _fit_estimators(self, training: TrainingSet, parents: Sequence[Array]) -> EstimatorLinks:
        template = self._seeded_estimator()

        def fit_all() -> EstimatorLinks:
            filled = filled_by_estimator(training, template)
            estimators = [
                fit_binary(template, _beside(training.X, filled[:, others]), column)
                for others, column in zip(parents, training.Y.T, strict=True)
            ]
            return EstimatorLinks(parents, estimators, prior_log_odds(training.Y))

        key = (_graph_key(parents), fingerprint(template))
        return training.shared("estimator links", key, fit_all)


def _graph_key(parents: Sequence[Array]) -> tuple[bytes, ...]:
    return tuple(others.tobytes() for others in parents)


def _beside(X: Matrix, columns: Array) -> Matrix:
    columns = np.broadcast_to(columns, (X.shape[0], columns.shape[1]))
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(columns)], format="csr", dtype=np.float64)
    return np.hstack([X, columns])
