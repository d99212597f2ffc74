"""Label powerset models in parts, each a few members that are trained and scored together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.labelsets import count_conflicts, fill_likeliest
from labelgap.algorithms.solvers.logistic import fit_logistic
from labelgap.algorithms.solvers.logistic_design import Design
from labelgap.algorithms.solvers.multinomial import MultinomialFit, fit_multinomial
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Classifier, binary_scores, fit_binary


class Member(NamedTuple):
    """Some labels, and a boolean row for each pattern of their values that is a class."""

    labels: Array
    patterns: Array


class Task(NamedTuple):
    """A member to train, with each row's class once its unknown cells are filled."""

    member: Member
    classes: Array


@dataclass(frozen=True)
class LogisticPart:
    members: list[Member]
    fit: MultinomialFit

    def chances(self, X: Matrix) -> Iterator[Array]:
        """Yield each member's class probabilities, as (n_classes, n_rows)."""
        return (softmax(logits, axis=0) for logits in self._logits(X))

    def choices(self, X: Matrix) -> Iterator[Array]:
        """Yield each member's class for every row."""
        return (logits.argmax(axis=0) for logits in self._logits(X))

    def _logits(self, X: Matrix) -> list[Array]:
        logits = np.ascontiguousarray((X @ self.fit.coef.T + self.fit.intercept).T)
        return np.split(logits, np.cumsum([len(member.patterns) for member in self.members])[:-1])


@dataclass(frozen=True)
class EstimatorPart:
    members: list[Member]
    estimators: list[Classifier]

    def chances(self, X: Matrix) -> Iterator[Array]:
        for member, estimator in zip(self.members, self.estimators, strict=True):
            yield _class_chances(estimator, X, len(member.patterns)).T

    def choices(self, X: Matrix) -> Iterator[Array]:
        return (np.ravel(estimator.predict(X)) for estimator in self.estimators)


def fit_logistic_part(
    training: TrainingSet, tasks: Sequence[Task], *, C: float, tol: float, max_iter: int
) -> LogisticPart:
    """Let each row stand for every class that fits its known cells."""
    members = [task.member for task in tasks]
    allowed = [
        count_conflicts(patterns, training.Y[:, labels]) == 0 for labels, patterns in members
    ]
    fit = fit_multinomial(_design(training), allowed, C, tol=tol, max_iter=max_iter)
    return LogisticPart(members, fit)


def fit_estimator_part(
    training: TrainingSet, tasks: Sequence[Task], *, template: Classifier
) -> EstimatorPart:
    estimators = [
        (clone(template) if classes.any() else DummyClassifier()).fit(
            training.X, classes.astype(int)
        )
        for _, classes in tasks
    ]
    return EstimatorPart([task.member for task in tasks], estimators)


def fill_by_logistic(training: TrainingSet, C: float) -> Array:
    """Return the labels as booleans, with unknown cells filled by one regression a label."""
    fit = fit_logistic(_design(training), training.Y, C)
    log_odds = training.X @ fit.coef.T + fit.intercept
    return np.column_stack(
        [
            fill_likeliest(column, expit(scores[np.isnan(column)]))
            for column, scores in zip(training.Y.T, log_odds.T, strict=True)
        ]
    )


def fill_by_estimator(training: TrainingSet, label: int, *, template: Classifier) -> Array:
    """Return one label as booleans, with unknown cells filled by a copy of `template`."""
    column = training.Y[:, label]
    unknown = np.flatnonzero(np.isnan(column))
    model = fit_binary(template, training.X, column) if len(unknown) else None
    if model is None:
        return fill_likeliest(column, np.ones(len(unknown)))
    if hasattr(model, "predict_proba"):
        return fill_likeliest(column, expit(binary_scores(model, training.X[unknown])))
    return fill_likeliest(column, np.ravel(model.predict(training.X[unknown])))


def _design(training: TrainingSet) -> Design:
    return training.shared("logistic design", (), lambda: Design(training.X))


def _class_chances(estimator: Classifier, X: Matrix, n_classes: int) -> Array:
    """Return probabilities; failing those a softmax of the margins, or else the decisions."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)
    if hasattr(estimator, "decision_function") and not _has_pairwise_margins(estimator):
        margins = np.asarray(estimator.decision_function(X), dtype=np.float64)
        if n_classes == 2:
            margins = np.column_stack([-margins, margins])
        return np.asarray(softmax(margins, axis=1))
    return np.asarray(np.ravel(estimator.predict(X))[:, None] == np.arange(n_classes), dtype=float)


def _has_pairwise_margins(estimator: Classifier) -> bool:
    return any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in estimator.get_params().items()
    )
