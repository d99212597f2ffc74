"""Unknown training cells set to 0 or 1, for the methods that need labels as classes or inputs."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.members import fit_members
from labelgap.algorithms.solvers.logistic import fit_logistic
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import (
    Classifier,
    binary_scores,
    fingerprint,
    fit_binary,
    shared_design,
)


def filled_by_logistic(training: TrainingSet, C: float) -> Array:
    """Return the labels as booleans, with unknown cells filled by one regression a label."""

    def fill() -> Array:
        fit = fit_logistic(shared_design(training), training.Y, C)
        log_odds = training.X @ fit.coef.T + fit.intercept
        return np.column_stack(
            [
                _fill_likeliest(column, expit(scores[np.isnan(column)]))
                for column, scores in zip(training.Y.T, log_odds.T, strict=True)
            ]
        )

    return _filled(training, C, fill)


def filled_by_estimator(training: TrainingSet, template: Classifier) -> Array:
    """Return the labels as booleans, with unknown cells filled by a copy of `template` a label."""

    def fill() -> Array:
        fill_label = partial(_fill_label, template=template)
        return np.column_stack(fit_members(fill_label, training, range(training.Y.shape[1])))

    return _filled(training, fingerprint(template), fill)


def _filled(training: TrainingSet, key: Hashable, fill: Callable[[], Array]) -> Array:
    if np.isnan(training.Y).any():
        return training.shared("filled labels", key, fill)
    return np.asarray(training.Y == 1)


def _fill_label(training: TrainingSet, label: int, *, template: Classifier) -> Array:
    column = training.Y[:, label]
    unknown = np.flatnonzero(np.isnan(column))
    model = fit_binary(template, training.X, column) if len(unknown) else None
    if model is None:
        return _fill_likeliest(column, np.ones(len(unknown)))
    if hasattr(model, "predict_proba"):
        return _fill_likeliest(column, expit(binary_scores(model, training.X[unknown])))
    return _fill_likeliest(column, np.ravel(model.predict(training.X[unknown])))


def _fill_likeliest(column: Array, chances: Array) -> Array:
    """Set to 1 the likeliest unknown cells of a label, as many as their `chances` add up to.

    A cut at 0.5 would seldom fill in a rare label, and so differ little from reading gaps as 0.
    """
    filled: Array = column == 1
    if filled.any():
        likeliest = np.argsort(-chances, kind="stable")[: round(chances.sum())]
        filled[np.flatnonzero(np.isnan(column))[likeliest]] = True
    return filled
