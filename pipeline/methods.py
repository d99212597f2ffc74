"""A spec's methods: their learner classes, their grids, and how to build one grid point."""

import inspect
import json
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from sklearn.base import ClassifierMixin

from labelgap.algorithms import learners
from labelgap.algorithms.preprocessing import SCALINGS
from labelgap.algorithms.transformation import Transformation
from labelgap.pipeline.errors import suggestion
from labelgap.pipeline.grids import grid_points
from labelgap.pipeline.spec import MethodSpec, Spec, SpecFile


@dataclass(frozen=True)
class Method:
    """A learner with its preprocessing. A grid point is its parameters, as JSON."""

    name: str
    learner: str
    classes: Mapping[str, type]
    """The learner's class, and those of base estimators, by their names in the spec."""
    scaling: str
    oversample: str
    time_limit: float | None
    memory_gb: float | None
    halving: int
    """After each fold, one grid point in this many goes on."""
    select_at: float | None
    """The one rate at which its parameters are chosen, if not at each."""
    unknown_as_no: bool = False
    """Whether the sweep turns unknown cells into 0, for a learner that has no `unknown`."""
    twin_of: str | None = None
    """The method whose validation it reads, to show another `select_at` beside it."""

    @property
    def has_members(self) -> bool:
        return bool(getattr(self.classes[self.learner], "has_members", False))

    @property
    def refuses_unknown(self) -> bool:
        """Whether it is one of scikit-learn's own classifiers, none of which takes NaN in Y."""
        learner: Any = self.classes[self.learner]
        is_stock = getattr(learner.fit, "__module__", "").startswith("sklearn.")
        return is_stock and issubclass(learner, ClassifierMixin) and not self.unknown_as_no

    @property
    def advice_on_unknown(self) -> str:
        return (
            'To read unknown cells as 0, give the method unknown = "negative". To fit a classifier '
            f'to each label\'s known cells, write learner = "binaryrelevance" and estimator = '
            f'"{self.learner}".'
        )

    def arguments(self, point: str, seed: int) -> dict[str, Any]:
        """Return a point's parameters, with a base estimator built from its "module:Class"."""
        params: dict[str, Any] = json.loads(point)
        if self.unknown_as_no:
            del params["unknown"]
        if "estimator" in params:
            base = self.classes[params["estimator"]]
            params["estimator"] = base(**_accepted(base, {"random_state": seed}))
        return params

    def build(self, point: str, seed: int, hierarchy: object = None) -> Any:
        """Return the unfitted learner. It gets the seed and the hierarchy if it takes them."""
        learner, params = self.classes[self.learner], self.arguments(point, seed)
        nested = {name: params.pop(name) for name in list(params) if "__" in name}
        given = {"random_state": seed} | ({"hierarchy": hierarchy} if hierarchy else {})
        model = learner(**_accepted(learner, given) | params)
        return model.set_params(**nested) if nested else model


def built_in_learners() -> dict[str, str]:
    """Return the learners' class names by their names in a spec. None is imported yet."""
    return {name.lower(): name for name in dir(learners) if name[0].isupper()}


def resolve_method(file: SpecFile, name: str) -> tuple[Method, list[str]]:
    """Return a method and its grid points, after checking every one of them."""
    table, place = file.spec.methods[name], f"methods.{name}"
    learner, scaling = table.learner or name, table.scaling or file.spec.scaling
    file.require_choice(f"{place}.scaling" if table.scaling else "scaling", scaling, SCALINGS)
    given = table.model_extra or {}
    try:
        classes = {learner: _learner_class(learner, file.path.parent)}
        has_unknown = "unknown" in _parameters(classes[learner])
        unknown_as_no = given.get("unknown") == "negative" and not has_unknown
        _check_names(classes[learner], [k for k in given if not (unknown_as_no and k == "unknown")])
        _check_estimator(classes[learner], given)
        oversample = table.oversample or file.spec.oversample
        prepares_its_own = getattr(classes[learner], "takes_raw_features", False)
        if prepares_its_own and (scaling, oversample) == ("auto", "none"):
            scaling = "raw"
        points = grid_points(given, table.samples, table.search_seed)
        method = Method(
            name,
            learner,
            classes,
            scaling,
            oversample,
            table.time_limit or file.spec.time_limit,
            table.memory_gb,
            table.halving,
            file.spec.select_at,
            unknown_as_no,
        )
        bases = given.get("estimator", [])
        for base in bases if isinstance(bases, list) else [bases]:
            classes[str(base)] = _import_class(base, file.path.parent)
        for point in points:
            model = method.build(point, seed=0)
            if hasattr(model, "check_params"):
                model.check_params()
    except Exception as error:  # A user's learner may raise anything.
        raise file.error(place, error) from error
    return method, points


def _learner_class(name: str, folder: Path) -> type:
    if ":" not in name:
        built_in = built_in_learners()
        if name.lower() not in built_in:
            module, _, last = name.rpartition(".")
            is_class = module and last[:1].isupper()
            close = suggestion(name, [f"{module}:{last}"] if is_class else built_in)
            raise ValueError(
                f"there is no learner {name!r}. {close} To name a method "
                'freely, give it a key learner = "wsml" or learner = "module:Class".'
            )
        return cast(type, getattr(learners, built_in[name.lower()]))
    learner = _import_class(name, folder)
    can_score = hasattr(learner, "decision_function") or hasattr(learner, "predict_proba")
    if not (can_score and hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise ValueError(f"{name} needs fit, predict, and decision_function or predict_proba.")
    return learner


def _import_class(name: object, folder: Path) -> type:
    if not isinstance(name, str) or ":" not in name or ".py:" in name:
        raise ValueError(
            f'a class is named as "module:Class", with a colon and no .py, but this is {name!r}.'
        )
    sys.path.extend(
        path for path in (str(folder.resolve()), str(Path.cwd())) if path not in sys.path
    )
    try:
        found = pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(f"{name} cannot be imported: {type(error).__name__}: {error}.") from error
    if not isinstance(found, type):
        raise ValueError(f"{name} is not a class.")
    return found


def _check_names(learner: type, keys: list[str]) -> None:
    parameters = _parameters(learner)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for key in keys:
        if key.partition("__")[0] not in parameters:
            if key in Spec.model_fields:
                advice = "As a key of the whole sweep, it must stand above the first [table]."
            elif key == "unknown":
                advice = 'A sweep can only supply unknown = "negative".'
            else:
                advice = suggestion(key, [*parameters, *MethodSpec.model_fields])
            raise ValueError(f"{learner.__name__} has no parameter {key!r}. {advice}")


def _check_estimator(learner: type, given: Mapping[str, object]) -> None:
    """Refuse keys that would seem to tune a base estimator, and change nothing."""
    if not issubclass(learner, Transformation):
        return
    for key in given:
        if "estimator" in given and key in ("C", "tol", "max_iter"):
            raise ValueError(f"{key} has no effect beside `estimator`. Write estimator__{key}.")
        if "estimator" not in given and key.startswith("estimator__"):
            raise ValueError(f'{key} needs a key estimator = "module:Class".')


def _accepted(cls: type, arguments: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if name in _parameters(cls)}


@cache
def _parameters(cls: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls).parameters
