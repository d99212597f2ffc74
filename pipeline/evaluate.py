"""Fit and score a job's grid points. Plain functions, so they also run without Ray.

A learner only ever receives `_Training`, which is built from the training rows and their masked
labels. The true labels meet it again in the scores of the test stage, and nowhere else.
"""

import random
import socket
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from labelgap.algorithms import metrics
from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import EmptyLabelWarning
from labelgap.algorithms.masking import hide_labels
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.algorithms.resampling import MLSMOTE
from labelgap.algorithms.splits import MultilabelKFold
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.deadline import TimeLimitExceeded, time_limit
from labelgap.pipeline.insights import insights
from labelgap.pipeline.jobs import Job, Outcome, Protocol

RECOVERY_METRICS = ("recovery_auprc", "recovery_f1")
_LARGEST_MODEL = 500_000_000


class PartialResultWarning(UserWarning):
    """A fit has its scores, but lacks something beside them."""


class _Training(NamedTuple):
    X: Matrix
    Y: Array
    hierarchy: list[tuple[int, int]] | None


class _Recovery(NamedTuple):
    X: Matrix
    Y_given: Array
    Y_true: Array
    cells: Array


class _Scoring(NamedTuple):
    X: Matrix
    Y: Array
    recovery: _Recovery | None


class _Prepared(NamedTuple):
    data: Dataset
    preprocessor: Preprocessor
    training: _Training
    scoring: _Scoring


def split_rows(data: Dataset, protocol: Protocol, seed: int) -> tuple[Array, Array]:
    """Return the training and the test rows. No label or feature has a say in them."""
    rows = np.arange(len(data.Y))
    if protocol.split == "standard":
        return rows[: data.n_train], rows[data.n_train :]
    splitter = ShuffleSplit if data.groups is None else GroupShuffleSplit
    shuffled = splitter(1, test_size=protocol.test_size, random_state=seed)
    train, test = next(shuffled.split(rows, groups=data.groups))
    return np.sort(train), np.sort(test)


def evaluate(data: Dataset, job: Job) -> list[Outcome]:
    """Return an outcome for each of the job's points. A fit that raises does not stop the rest."""
    try:
        prepared = _prepare(data, job)
    except Exception as error:
        return [_failure(error)] * len(job.points)

    outcomes: list[Outcome] = []
    training = prepared.training
    models = _fit_together(job, job.points, training)
    for index, point in enumerate(job.points):
        outcome = _fit_and_score(models, prepared, job)
        if outcome.error and len(job.points) > 1:
            # The error has ended the shared fit, and may be the fault of another point in it.
            outcome = _fit_and_score(_fit_together(job, [point], training), prepared, job)
            models = _fit_together(job, job.points[index + 1 :], training)
        outcomes.append(outcome)
    return outcomes


def _prepare(data: Dataset, job: Job) -> _Prepared:
    protocol, trial = job.protocol, job.trial
    train, test = split_rows(data, protocol, trial.split_seed)
    masked = hide_labels(data.Y[train], trial.missing, protocol.pattern, trial.mask_seed)
    if job.fold is None:
        fit_rows, Y_fit, score_rows, Y_score = train, masked, test, data.Y[test]
    else:
        groups = None if data.groups is None else data.groups[train]
        folds = MultilabelKFold(protocol.folds, random_state=trial.split_seed)
        rest, held_out = list(folds.split(train, masked, groups))[job.fold]
        fit_rows, Y_fit = train[rest], masked[rest]
        score_rows, Y_score = train[held_out], masked[held_out]

    data = data.coded_by(fit_rows)
    preprocessor = Preprocessor(job.method.scaling, data.n_text_features)
    X_fit = preprocessor.fit_transform(data.X[fit_rows])
    has_recovery = job.fold is None and trial.missing > 0
    recovery = _recovery(X_fit, masked, data.Y[train], protocol) if has_recovery else None
    if job.method.oversample == "mlsmote":
        # In unit rows a category's value differs from row to row, so there is no commonest one.
        nominal = () if preprocessor.scaling_ == "unit_rows" else data.nominal
        sampler = MLSMOTE(nominal=nominal, random_state=trial.mask_seed)
        X_fit, Y_fit = sampler.fit_resample(X_fit, Y_fit)
    if job.method.unknown_as_no:
        Y_fit = np.nan_to_num(Y_fit)
    scoring = _Scoring(preprocessor.transform(data.X[score_rows]), Y_score, recovery)
    return _Prepared(data, preprocessor, _Training(X_fit, Y_fit, data.hierarchy), scoring)


def _recovery(X: Matrix, masked: Array, truth: Array, protocol: Protocol) -> _Recovery | None:
    # With positives only, every 0 may be a hidden positive, so all of them are asked for.
    cells = masked == 0 if protocol.pattern == "positives" else np.isnan(masked) & ~np.isnan(truth)
    return _Recovery(X, np.where(cells, np.nan, masked), truth, cells) if cells.any() else None


def _fit_together(job: Job, points: list[str], training: _Training) -> Iterator[Any]:
    method, seed = job.method, job.trial.mask_seed
    # Copies, here and in scoring, keep a learner that writes to its input from misleading the next.
    if hasattr(method.classes[method.learner], "fit_grid"):
        _seed_globals(seed)
        grid = [method.arguments(point, seed) for point in points]
        template = method.build(points[0], seed, training.hierarchy)
        yield from template.fit_grid(training.X.copy(), training.Y.copy(), grid)
        return
    for point in points:
        _seed_globals(seed)
        model = method.build(point, seed, training.hierarchy)
        model.fit(training.X.copy(), training.Y.copy())
        yield model


def _seed_globals(seed: int) -> None:
    """Make a learner without a `random_state` repeatable, whatever its worker ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _fit_and_score(models: Iterator[Any], prepared: _Prepared, job: Job) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Hiding labels empties rare ones all the time.
        for expected in (EmptyLabelWarning, DeprecationWarning):
            warnings.simplefilter("ignore", expected)
        try:
            with time_limit(job.method.time_limit):
                start = time.perf_counter()
                model = next(models)
                fitted = time.perf_counter()
                values, details = _score(model, prepared, job)
            seconds = fitted - start, time.perf_counter() - fitted
            saved = _model_file(model, prepared) if job.keeps_model else None
        except (Exception, TimeLimitExceeded) as error:
            is_about_unknown = "y contains NaN" in str(error)  # As scikit-learn puts it.
            return _failure(error, f" {job.method.advice_on_unknown}" if is_about_unknown else "")
    caught.sort(key=lambda each: each.category is not PartialResultWarning)
    warning = _describe(caught[0].message) if caught else None
    host = socket.gethostname()
    return Outcome(*seconds, values, warning=warning, host=host, details=details, model=saved)


def _score(model: Any, prepared: _Prepared, job: Job) -> tuple[dict[str, float], dict[str, Any]]:
    scoring = prepared.scoring
    if hasattr(model, "decision_function"):
        scores = model.decision_function(scoring.X.copy())
    else:
        scores = model.predict_proba(scoring.X.copy())
        if isinstance(scores, list):
            scores = _positive_columns(scores, model.classes_)
    predictions = model.predict(scoring.X.copy())
    values = metrics.evaluate(scoring.Y, scores, predictions, k=job.protocol.k)
    if job.fold is not None:
        return values, {}
    if scoring.recovery and hasattr(model, "complete"):
        X, Y_given, Y_true, cells = scoring.recovery
        with _optional("Recovery is not scored"):
            values |= metrics.recovery(Y_true, model.complete(X.copy(), Y_given.copy()), cells)
    by_label = metrics.per_label(scoring.Y, scores, predictions)
    details: dict[str, Any] = {"labels": {k: v.round(6).tolist() for k, v in by_label.items()}}
    with _optional("The model's weights are not described"):
        columns = prepared.preprocessor.columns_
        details |= insights(model, prepared.training.X, scoring.Y.shape[1], columns)
    return values, details


def _model_file(learner: Any, prepared: _Prepared) -> bytes | None:
    from labelgap.pipeline.model_file import Model, dump_model  # Slow, and only for the refits.

    names = prepared.data.feature_names, prepared.data.label_names
    with _optional("The model is not kept"):
        contents = dump_model(Model(prepared.preprocessor, learner, *names, prepared.data.schema))
        if len(contents) > _LARGEST_MODEL:
            raise ValueError(f"it takes {len(contents):,} bytes; the limit is {_LARGEST_MODEL:,}")
        return contents
    return None


@contextmanager
def _optional(loss: str) -> Iterator[None]:
    """A user's learner may hold or raise anything. Its test scores still count."""
    try:
        yield
    except Exception as error:
        warnings.warn(f"{loss}: {_describe(error)}", PartialResultWarning, stacklevel=1)


def _positive_columns(probabilities: list[Array], classes: list[Array]) -> Array:
    """Read scikit-learn's multi-output form: one array of class probabilities for each label."""
    pairs = zip(probabilities, classes, strict=True)
    return np.column_stack([columns[:, names == 1].sum(axis=1) for columns, names in pairs])


def _failure(error: BaseException, advice: str = "") -> Outcome:
    return Outcome(error=_describe(error) + advice, host=socket.gethostname())


def _describe(problem: object) -> str:
    return f"{type(problem).__name__}: {problem}"[:2000]
