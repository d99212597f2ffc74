"""Learners that misbehave or spy, for the sweep's tests."""

import os
import time
from pathlib import Path

import numpy as np

from labelgap import BinaryRelevance


class Fragile(BinaryRelevance):
    """Does what `mode` says, unless the file `cure` exists."""

    def __init__(self, mode="fine", cure="/nonexistent"):
        super().__init__()
        self.mode, self.cure = mode, cure

    def _fit(self, training):
        if not Path(self.cure).exists():
            if self.mode == "raise":
                raise RuntimeError("broken on purpose")
            if self.mode == "die":
                os._exit(1)
            if self.mode == "hang":
                Path(f"{self.cure}.hanging").touch()
                time.sleep(100)
        super()._fit(training)


class Scribbler:
    """Not an estimator, has no fit_grid, and overwrites its input."""

    def __init__(self, tag=0, hierarchy=None):
        self.hierarchy = hierarchy

    def fit(self, X, Y):
        self.weights = X.T @ np.nan_to_num(Y - 0.5) * (-1 if self.hierarchy else 1)
        X[:], Y[:] = 0, 0

    def decision_function(self, X):
        return X @ self.weights

    def predict(self, X):
        return self.decision_function(X) > 0
