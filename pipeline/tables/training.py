"""Train a learner on a table, and judge each cell by a model that has not seen it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from labelgap.algorithms import learners
from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import EmptyLabelWarning
from labelgap.algorithms.label_groups import LabelGroups
from labelgap.algorithms.labels import name_labels
from labelgap.algorithms.learners import AutoLabeler
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError, suggestion
from labelgap.pipeline.methods import built_in_learners

Progress = Callable[[float], object]
"""Called with the share of the work that is done."""

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Trained:
    preprocessor: Preprocessor
    learners: LabelGroups
    X: Matrix
    """The table's features, as the learners take them."""

    @property
    def learner(self) -> Any:
        groups = self.learners.groups
        return groups[0][1] if len(groups) == 1 else self.learners


def make_learner(name: str, params: Mapping[str, object]) -> Any:
    """Return a built-in learner, seeded so that a command gives the same result each time."""
    built_in = built_in_learners()
    if name.lower() not in built_in:
        raise InputError(f"There is no learner {name!r}. {suggestion(name, built_in)}")
    learner = getattr(learners, built_in[name.lower()])()
    accepted = [key for key in learner.get_params() if key != "estimator"]
    for key in params:
        if key not in accepted:
            raise InputError(f"{name} has no parameter {key!r}. {suggestion(key, accepted)}")
    with _learning():
        learner.set_params(
            **({"random_state": 0} if "random_state" in accepted else {}) | {**params}
        )
        learner.check_params()
    return learner


def train(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Trained:
    """Labels that are `only_positive` get a learner of their own, in that mode."""
    _check_labels(data, only_positive)
    if only_positive.any() and not isinstance(learner, AutoLabeler):
        raise InputError("Only autolabeler can learn from labels that are never marked as no.")
    scaling = "raw" if getattr(learner, "takes_raw_features", False) else "auto"
    preprocessor = Preprocessor(scaling, data.n_text_features)
    # AutoLabeler learns nothing from a row with no label, unless that may be a row of noes.
    skips_rows = isinstance(learner, AutoLabeler) and not (
        only_positive.any() or learner.positives_only
    )
    rows = np.flatnonzero(~np.isnan(data.Y).all(axis=1)) if skips_rows else slice(None)
    groups, done = [], 0
    with _learning():
        X = preprocessor.fit(data.X[rows]).transform(data.X)
        for mode in np.unique(only_positive):
            labels, member = np.flatnonzero(only_positive == mode), clone(learner)
            if isinstance(member, AutoLabeler):
                member.set_params(**_mode(bool(mode), bool(only_positive.any())))
                report = partial(_report, progress, done, len(labels), len(only_positive))
                member.fit(X[rows], data.Y[rows][:, labels], progress=report)
            else:
                member.fit(X, data.Y)
            groups.append((labels, member))
            done += len(labels)
    return Trained(preprocessor, LabelGroups(groups), X)


def judge_cells(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Array:
    """Return each cell's chance of a yes. That of a known cell does not rest on its own value."""
    trained, Y = train(data, learner, only_positive, progress), data.Y
    with _learning():
        chances = trained.learners.complete(trained.X, Y)
        if isinstance(learner, AutoLabeler):
            for labels, member in trained.learners.groups:
                rows, columns, errors = member.suspect_cells(trained.X, Y[:, labels])
                chances[rows, labels[columns]] = np.abs(Y[rows, labels[columns]] - errors)
        else:
            folds = np.random.default_rng(0).integers(_FOLDS, size=Y.shape)
            for fold in range(_FOLDS):
                progress((1 + fold) / (1 + _FOLDS))
                held_out = (folds == fold) & ~np.isnan(Y)
                rest = np.where(held_out, np.nan, Y)
                model = clone(learner).fit(trained.X, rest)
                chances[held_out] = model.complete(trained.X, rest)[held_out]
    chances[:, np.isnan(Y).all(axis=0)] = np.nan
    return chances


def _mode(only_positive: bool, in_some_group: bool) -> dict[str, object]:
    if only_positive:
        return {"positives_only": True}
    return {"positives_only": False, "marked_share": None} if in_some_group else {}


def _report(progress: Progress, done: int, size: int, total: int, step: str, share: float) -> None:
    progress((done + share * size) / total)


def _check_labels(data: Dataset, only_positive: Array) -> None:
    has_yes, has_no = (data.Y == 1).any(axis=0), (data.Y == 0).any(axis=0) | only_positive
    if not (has_yes & has_no).any():
        raise InputError(
            "No label has both a known yes and a known no, so there is nothing to learn from. "
            "Label some rows first."
        )
    for lacking, consequence in (
        (~has_yes & ~has_no, "Nothing can be learned about labels with no known cell"),
        (~has_yes & has_no, "Labels with no known yes are never given one"),
        (has_yes & ~has_no, "Labels with no known no are never given one"),
    ):
        if lacking.any():
            names = name_labels(np.flatnonzero(lacking), data.label_names)
            warnings.warn(f"{consequence}: {names}.", stacklevel=1)


@contextmanager
def _learning() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EmptyLabelWarning)
            yield
    except (ValueError, MemoryError) as error:
        raise InputError(str(error) or "There is not enough memory.") from error
