"""AutoLabeler's peers. Each but WSML learns every label from that label's known rows.

The logistic regressions choose C by cross-validation. The others are fitted once for each of a few
settings, and the tables take the best in hindsight, which is cheaper and favours them.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from benchmarks.auto_labeler_trials import Problem, Scores, score
from labelgap import WSML, metrics
from labelgap.algorithms.arrays import Array, Matrix, dense
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.algorithms.thresholds import parse_threshold

_C_GRID = (0.1, 1.0, 10.0, 100.0)


def run_peer(name: str, problem: Problem) -> Scores:
    scaler = Preprocessor().fit(problem.X)
    X, X_test = scaler.transform(problem.X), scaler.transform(problem.X_test)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return PEERS[name](problem._replace(X=X, X_test=X_test))


def _loop(model: Any, X: Matrix, Y: Array, *targets: Matrix) -> tuple[float, list[Array]]:
    """Return the seconds spent fitting, and the probabilities for each matrix of `targets`."""
    outputs, seconds = [np.zeros((rows.shape[0], Y.shape[1])) for rows in targets], 0.0
    for label, column in enumerate(Y.T):
        known = ~np.isnan(column)
        if len(np.unique(column[known])) < 2:
            for output in outputs:
                output[:, label] = (column == 1).any()
            continue
        start, is_svc = time.process_time(), isinstance(model, SVC)
        fitted = clone(model).fit(X[known][:, known] if is_svc else X[known], column[known])
        seconds += time.process_time() - start
        for output, rows in zip(outputs, targets, strict=True):
            output[:, label] = (
                expit(fitted.decision_function(rows[:, known]))
                if is_svc
                else fitted.predict_proba(rows)[:, 1]
            )
    return seconds, outputs


def _plain(model: Any, problem: Problem) -> Scores:
    seconds, (test, filled) = _loop(model, problem.X, problem.Y, problem.X_test, problem.X)
    return score(problem, test, test > 0.5, filled) | {"seconds": seconds}


def _tuned_logistic(l1_ratio: float, problem: Problem) -> Scores:
    """Choose C and one threshold by 3-fold micro-F1: the "tuned LR loop".

    Ranking and filling are scored at the better of that C and the one that ranks best in the folds.
    """
    X, Y, start = problem.X, problem.Y, time.process_time()
    # liblinear penalises the intercept, and L1 would set that of a rare label to 0.
    options = {"intercept_scaling": 10, "tol": 1e-3, "max_iter": 30} if l1_ratio else {}
    model = partial(LogisticRegression, l1_ratio=l1_ratio, solver="liblinear", random_state=0)
    held_out, cuts, f1 = {}, {}, {}
    for C in _C_GRID[1:] if l1_ratio else _C_GRID:
        held_out[C] = np.empty(Y.shape)
        for rest, rows in KFold(3, shuffle=True, random_state=0).split(Y):
            held_out[C][rows] = _loop(model(C=C, **options), X[rest], Y[rest], X[rows])[1][0]
        cuts[C] = parse_threshold("micro_f1").cut(0.5, Y, held_out[C].copy)
        f1[C] = metrics.micro_f1(Y, held_out[C] > cuts[C])
    search_seconds, best = time.process_time() - start, max(f1, key=f1.__getitem__)

    def refit(C: float) -> Scores:
        seconds, (test, filled) = _loop(model(C=C, **options), X, Y, problem.X_test, X)
        scores = score(problem, test, test > cuts[C], filled)
        return scores | {"seconds": search_seconds + seconds}

    scores = refit(best)
    scores["ap_at_f1_choice"] = scores["ap"]
    for_ranking = max(held_out, key=lambda C: metrics.average_precision(Y, held_out[C]))
    if for_ranking != best:
        other = refit(for_ranking)
        scores |= {key: max(scores[key], other[key]) for key in ("ap", "fill") if key in scores}
    return scores


def _extra_trees(leaf: int, problem: Problem) -> Scores:
    model = ExtraTreesClassifier(min_samples_leaf=leaf, random_state=0)
    return _plain(model, problem)


def _svc(C: float, problem: Problem) -> Scores:
    """The kernel is computed once for all labels, with scikit-learn's gamma="scale"."""
    X, X_test = dense(problem.X), dense(problem.X_test)
    kernel = partial(rbf_kernel, Y=X, gamma=1 / (X.shape[1] * X.var()))
    problem = problem._replace(X=kernel(X), X_test=kernel(X_test))
    return _plain(SVC(C=C, kernel="precomputed"), problem)


def _boosting(problem: Problem) -> Scores:
    model = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_leaf_nodes=8,
        min_samples_leaf=5,
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=32,
        random_state=0,
    )
    if sparse.issparse(problem.X):
        problem = problem._replace(X=dense(problem.X), X_test=dense(problem.X_test))
    return _plain(model, problem)


def _wsml(problem: Problem) -> Scores:
    start = time.process_time()
    model = WSML().fit(problem.X, problem.Y)
    seconds = time.process_time() - start
    test, filled = model.decision_function(problem.X_test), model.complete(problem.X, problem.Y)
    return score(problem, test, model.predict(problem.X_test), filled) | {"seconds": seconds}


PEERS: dict[str, Callable[[Problem], Scores]] = {
    "WSML": _wsml,
    "L2": partial(_tuned_logistic, 0.0),
    "L1": partial(_tuned_logistic, 1.0),
    "SVC C=1": partial(_svc, 1.0),
    "SVC C=4": partial(_svc, 4.0),
    "trees leaf=1": partial(_extra_trees, 1),
    "trees leaf=3": partial(_extra_trees, 3),
    "boosting": _boosting,
}
