"""Label powerset models in parts, each a few members that are trained and scored together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.solvers.labelsets import count_conflicts
from labelgap.algorithms.solvers.multinomial import MultinomialFit, fit_multinomial
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Classifier, shared_design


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
    fit = fit_multinomial(shared_design(training), allowed, C, tol=tol, max_iter=max_iter)
    return LogisticPart(members, fit)


def fit_estimator_part(
    training: TrainingSet, tasks: Sequence[Task], *, template: Classifier
) -> EstimatorPart:
    # An SVC decides alike in either shape, and only this one has a margin for each class.
    shapes = [name for name in template.get_params() if name.endswith("decision_function_shape")]
    template = clone(template).set_params(**dict.fromkeys(shapes, "ovr"))
    estimators = [
        (clone(template) if classes.any() else DummyClassifier()).fit(
            training.X, classes.astype(int)
        )
        for _, classes in tasks
    ]
    return EstimatorPart([task.member for task in tasks], estimators)


def _class_chances(estimator: Classifier, X: Matrix, n_classes: int) -> Array:
    """Return probabilities; failing those a softmax of the margins, or else the decisions."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=np.float64)
    if hasattr(estimator, "decision_function"):
        margins = np.asarray(estimator.decision_function(X), dtype=np.float64)
        if n_classes == 2:
            margins = np.column_stack([-margins, margins])
        return np.asarray(softmax(margins, axis=1))
    return np.asarray(np.ravel(estimator.predict(X))[:, None] == np.arange(n_classes), dtype=float)
