"""One function for each kind of result that AutoLabeler's benchmark keeps."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.auto_labeler_peers import PEERS, run_peer
from benchmarks.auto_labeler_trials import Problem, Scores, Trial, score
from labelgap import AutoLabeler, BinaryRelevance, MultilabelKFold, hide_labels, metrics
from labelgap.algorithms.arrays import Array
from labelgap.algorithms.preprocessing import Preprocessor

_N_BINS = 10


def _auto_labeler(effort: int, trial: Trial) -> Scores:
    problem, start = trial.problem(), time.process_time()
    model = AutoLabeler(effort).fit(problem.X, problem.Y)
    seconds, hidden = time.process_time() - start, np.isnan(problem.Y)
    chances, filled = model.predict_proba(problem.X_test), model.complete(problem.X, problem.Y)
    predictions = model.predict(problem.X_test)
    new_rows, filling = model.prediction_accuracy_.overall, model.filling_accuracy_.overall
    scores = score(problem, model.decision_function(problem.X_test), predictions, filled) | {
        "seconds": seconds,
        "noise": model.choices_.noise,
        "estimated_ap": new_rows["average_precision"],
        "estimated_micro_f1": new_rows["micro_f1"],
        **_calibration("test", problem.Y_test, chances),
    }
    if trial.flipped:
        suspects = model.suspect_cells(problem.X, problem.Y)
        scores["found"] = _share_found(problem, suspects.rows, suspects.labels)
    elif hidden.any():
        scores |= _calibration("fill", problem.truth[hidden], filled[hidden])
        scores["accuracy"] = float(np.mean((filled > 0.5)[hidden] == problem.truth[hidden]))
        scores |= {"estimated_fill": filling["auprc"], "estimated_accuracy": filling["accuracy"]}
    return scores


def _calibration(name: str, truth: Array, chances: Array) -> Scores:
    """Return the expected calibration error of all cells, and of those rated above 0.1.

    The latter comes with the 95th percentile of what perfectly calibrated chances would show.
    """

    def error(outcomes: Array, rated: Array) -> float:
        bins = np.minimum(rated * _N_BINS, _N_BINS - 1).astype(int)
        return float(np.abs(np.bincount(bins, outcomes - rated)).sum() / len(rated))

    likely, rng = chances[chances > 0.1], np.random.default_rng(0)
    by_luck = [error(rng.random(len(likely)) < likely, likely) for _ in range(100)]
    return {
        f"{name}_ece": error(truth.ravel(), chances.ravel()),
        f"{name}_likely_ece": error(truth[chances > 0.1], likely),
        f"{name}_likely_luck": float(np.quantile(by_luck, 0.95)),
    }


def _share_found(problem: Problem, rows: Array, labels: Array) -> float:
    """Return the share of flipped cells that are found by checking as many cells as there are."""
    flipped = 1 - problem.truth == problem.Y
    return float(flipped[rows, labels][: flipped.sum()].mean())


def _cleanlab(trial: Trial) -> Scores:
    """Give cleanlab 5-fold logistic probabilities, at the C that is best in hindsight."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    problem = trial.problem()
    X, Y = Preprocessor().fit_transform(problem.X), problem.Y
    rows, labels = np.nonzero(~np.isnan(Y))
    found = []
    for C in (1.0, 10.0, 100.0):
        chances = np.empty(Y.shape)
        for rest, held_out in MultilabelKFold(5).split(X, Y):
            model = BinaryRelevance(C=C).fit(X[rest], Y[rest])
            chances[held_out] = model.predict_proba(X[held_out])
        positives = [np.flatnonzero(row == 1).tolist() for row in Y]
        quality = np.asarray(get_label_quality_scores_per_class(positives, chances))
        order = np.argsort(quality[rows, labels])
        found.append(_share_found(problem, rows[order], labels[order]))
    return {"found": max(found)}


def _positives_only(trial: Trial) -> Scores:
    """Mark half of the training positives, and nothing else."""
    problem = trial.problem()
    marks = hide_labels(problem.truth, 0.5, "positives", trial.seed)
    models = {
        "as_no": AutoLabeler(),
        "given": AutoLabeler(positives_only=True, marked_share=0.5),
        "estimated": AutoLabeler(positives_only=True),
    }
    scores = {
        name: metrics.micro_f1(problem.Y_test, model.fit(problem.X, marks).predict(problem.X_test))
        for name, model in models.items()
    }
    plain = models["as_no"].predict_proba(problem.X_test) > 0.5
    return scores | {
        "as_no_at_half": metrics.micro_f1(problem.Y_test, plain),
        "share": models["estimated"].choices_.marked_share,
    }


def _labelling(trial: Trial) -> Scores:
    """Reveal a tenth of the unknown cells, refit, and count the cells that are filled wrongly."""
    X, Y, truth, *_ = trial.problem()
    rows, labels, _ = AutoLabeler().fit(X, Y).cells_to_label(X, Y)

    def wrong_after(order: Array) -> float:
        chosen, more = order[: len(order) // 10], Y.copy()
        more[rows[chosen], labels[chosen]] = truth[rows[chosen], labels[chosen]]
        return float(np.sum((AutoLabeler().fit(X, more).complete(X, more) > 0.5) != truth))

    at_random = np.random.default_rng(trial.seed).permutation(len(rows))
    return {"suggested": wrong_after(np.arange(len(rows))), "random": wrong_after(at_random)}


def _peer(name: str, trial: Trial) -> Scores:
    return run_peer(name, trial.problem())


MEASURES: dict[str, Callable[[Trial], Scores]] = {
    **{name: partial(_peer, name) for name in PEERS},
    **{f"effort={effort}": partial(_auto_labeler, effort) for effort in (1, 2, 3)},
    "cleanlab": _cleanlab,
    "positives": _positives_only,
    "labelling": _labelling,
}
