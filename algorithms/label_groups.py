"""Learners that each answer for some of the labels, joined into one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelgap.algorithms.arrays import Array, Matrix


@dataclass(frozen=True)
class LabelGroups:
    """Each fitted learner comes with the indices of its labels."""

    groups: list[tuple[Array, Any]]

    def predict(self, X: Matrix) -> Array:
        return self.gather(lambda learner, _: learner.predict(X))

    def predict_proba(self, X: Matrix) -> Array:
        return self.gather(lambda learner, _: learner.predict_proba(X))

    def complete(self, X: Matrix, Y: Array) -> Array:
        return self.gather(lambda learner, labels: learner.complete(X, Y[:, labels]))

    def gather(self, columns_of: Callable[[Any, Array], Array]) -> Array:
        """Join each learner's columns in the order of the labels."""
        order = np.argsort(np.concatenate([labels for labels, _ in self.groups]))
        return np.hstack([columns_of(one, labels) for labels, one in self.groups])[..., order]
