"""Learners that misbehave or spy, for the sweep's tests."""

import os
import signal
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

from labelgap import BinaryRelevance
from labelgap.algorithms.members import fit_members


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
            if self.mode == "hang in C":
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
                time.sleep(100)
            if self.mode == "die once":
                Path(self.cure).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            if self.mode == "tell the budget":
                raise RuntimeError(os.environ.get("LABELGAP_MEMORY_GB"))
        super()._fit(training)

    def complete(self, X, Y):
        if self.mode == "no complete":
            warnings.warn("something less important", stacklevel=1)
            raise NotImplementedError
        return super().complete(X, Y)


class Naive:
    """Hands its labels to scikit-learn as they are."""

    def fit(self, X, Y):
        self.ridge = Ridge().fit(X, Y)

    def decision_function(self, X):
        return self.ridge.predict(X)

    def predict(self, X):
        return self.decision_function(X) > 0.5


class Scribbler:
    """Not an estimator, has no fit_grid, overwrites its input and draws from the global state."""

    def __init__(self, tag=0, hierarchy=None):
        self.hierarchy = hierarchy

    def fit(self, X, Y):
        self.weights = X.T @ np.nan_to_num(Y - 0.5) * (-1 if self.hierarchy else 1)
        self.weights *= np.random.uniform(0.5, 1, self.weights.shape)  # noqa: NPY002
        X[:], Y[:] = 0, 0

    def decision_function(self, X):
        return X @ self.weights

    def predict(self, X):
        decisions = self.decision_function(X) > 0
        X[:] = 0
        return decisions


def logged_member(training, part):
    """Note which process fits this part, after killing it if the part asks for that."""
    log, index, deaths = part
    with Path(log).open("a") as file:
        print(index, os.getpid(), training.X.flags.writeable, file=file)
    if Path(log).read_text().split()[::3].count(str(index)) <= deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    if deaths < 0:
        raise ValueError("a member went wrong")
    time.sleep(0.05)
    return training.X[index].sum()


class Logged(BinaryRelevance):
    """Has members that only leave a trace."""

    has_members = True

    def __init__(self, log="", C=1.0, deaths=0):
        super().__init__(C=C)
        self.log, self.deaths = log, deaths

    def _fit(self, training):
        fit_members(
            logged_member, training, [(self.log, i, self.deaths * (i == 3)) for i in range(6)]
        )
        super()._fit(training)


class Slow(BinaryRelevance):
    """Takes long enough to be disturbed, and notes its process in the working folder."""

    def _fit(self, training):
        with Path("fitting").open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.3)
        super()._fit(training)
