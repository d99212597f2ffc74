"""Choose a learner, and train it on a table."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.base import EmptyLabelWarning
from labelgap.algorithms.label_groups import LabelGroups
from labelgap.algorithms.labels import name_labels
from labelgap.algorithms.learners import AutoLabeler
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.errors import InputError, suggestion
from labelgap.pipeline.methods import built_in_learners, resolve_method
from labelgap.pipeline.spec import MethodSpec, Spec, SpecFile
from labelgap.pipeline.tables.duplicates import without_copies

Progress = Callable[[float], object]
"""Called with the share of the work that is done."""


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
    """Return a learner as a spec would name it, seeded so that a command repeats its result."""
    if ":" not in name and name.lower() not in built_in_learners():
        raise InputError(f"There is no learner {name!r}. {suggestion(name, built_in_learners())}")
    if reserved := [key for key in params if key in MethodSpec.model_fields]:
        raise InputError(f"{reserved[0]!r} is a key of sweeps, not a parameter of {name}.")
    table = {"learner": name} | {key: [value] for key, value in params.items()}
    spec = Spec.model_validate({"name": name, "datasets": "table", "methods": {name: table}})
    try:
        method, [point] = resolve_method(SpecFile(spec, Path("command"), ""), name)
    except InputError as error:
        raise InputError(str(error.__cause__ or error)) from error
    learner = method.build(point, seed=0)
    if not hasattr(learner, "complete"):
        raise InputError(
            f"{name} has no `complete`, so it knows no unknown labels. For a scikit-learn "
            f"classifier, give --learner binaryrelevance --param estimator={name}."
        )
    return learner


def train(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Trained:
    check_labels(data, only_positive)
    return fit_labels(without_copies(data)[0], learner, only_positive, progress)


def fit_labels(data: Dataset, learner: Any, only_positive: Array, progress: Progress) -> Trained:
    """Labels that are `only_positive` get a learner of their own, in that mode."""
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
    with learning():
        X = preprocessor.fit(data.X[rows]).transform(data.X)
        for mode in np.unique(only_positive):
            labels, member = np.flatnonzero(only_positive == mode), clone(learner, safe=False)
            if isinstance(member, AutoLabeler):
                member.set_params(**_mode(bool(mode), bool(only_positive.any())))
                report = partial(_report, progress, done, len(labels), len(only_positive))
                member.fit(X[rows], data.Y[rows][:, labels], progress=report)
            else:
                member.fit(X, data.Y)
            groups.append((labels, member))
            done += len(labels)
    return Trained(preprocessor, LabelGroups(groups), X)


def _mode(only_positive: bool, in_some_group: bool) -> dict[str, object]:
    if only_positive:
        return {"positives_only": True}
    return {"positives_only": False, "marked_share": None} if in_some_group else {}


def _report(progress: Progress, done: int, size: int, total: int, step: str, share: float) -> None:
    progress((done + share * size) / total)


def check_labels(data: Dataset, only_positive: Array) -> None:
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
def learning() -> Iterator[None]:
    """Report a learner's refusal as the user's mistake. `check_labels` speaks of empty labels."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EmptyLabelWarning)
            yield
    except (ValueError, MemoryError) as error:
        raise InputError(str(error) or "There is not enough memory.") from error
