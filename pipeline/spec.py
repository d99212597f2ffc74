"""A sweep's spec: the TOML file and its checked contents. Imports nothing slow."""

import tomllib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic_core import ErrorDetails

from labelgap.pipeline.errors import InputError, suggestion

Item = TypeVar("Item", bound=Hashable)

_TOML_VALUES = ' It writes true, false, 0.5 and "text" like this, and has no None.'


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Item]) -> list[Item]:
    if len(set(values)) < len(values):
        raise ValueError("Each value should be listed once")
    return values


Axis = Annotated[
    list[Item], Field(min_length=1), BeforeValidator(_as_list), AfterValidator(_distinct)
]
Rate = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Seconds = Annotated[float, Field(gt=0, lt=1e8)]
Name = Annotated[str, Field(pattern=r"\S", max_length=200)]
Oversampling = Literal["none", "mlsmote"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class DatasetSpec(_Table):
    path: Annotated[str, Field(min_length=1)]
    name: Name | None = None
    labels: Any = None
    ignore: list[str] = []
    groups: str | None = None
    unmarked: Literal["no", "by-row", "unknown"] | None = None


class MethodSpec(_Table):
    """Keys other than these are the learner's parameters."""

    model_config = ConfigDict(extra="allow")

    learner: str | None = None
    scaling: str | None = None
    oversample: Oversampling | None = None
    time_limit: Seconds | None = None
    memory_gb: Annotated[float, Field(gt=0, lt=1e6)] | None = None
    samples: Annotated[int, Field(ge=1)] | None = None
    search_seed: Seed = 0
    halving: Annotated[int, Field(ge=1)] = 1


def _as_table(value: object) -> object:
    return {"path": value} if isinstance(value, str) else value


class Spec(_Table):
    name: Name
    datasets: Annotated[
        list[Annotated[DatasetSpec, BeforeValidator(_as_table)]],
        Field(min_length=1),
        BeforeValidator(_as_list),
    ]
    methods: Annotated[dict[Name, MethodSpec], Field(min_length=1)]
    missing: Axis[Rate] = [0.2, 0.4, 0.6]
    pattern: str = "random"
    mask_seeds: Axis[Seed] = [0, 1, 2]
    split: Literal["random", "standard"] = "random"
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.2
    split_seeds: Axis[Seed] = [0]
    folds: Annotated[int, Field(ge=2, le=100_000)] = 5
    select_by: str = "average_precision"
    select_at: Rate | None = None
    also_select_at: Rate | None = None
    k: Annotated[int, Field(ge=1)] = 3
    scaling: str = "auto"
    oversample: Oversampling = "none"
    time_limit: Seconds | None = None
    log_grid: bool = True
    log_models: Literal[True, False, "all"] = True


@dataclass(frozen=True)
class SpecFile:
    spec: Spec
    path: Path
    text: str

    def error(self, place: str, cause: object) -> InputError:
        return InputError(f"{self.path}: {place}: {cause}")

    def require_choice(self, place: str, value: str, choices: Iterable[str]) -> None:
        if value not in choices:
            raise self.error(place, f"{value!r} is not known. {suggestion(value, choices)}")


def load_spec(name_or_path: str) -> SpecFile:
    """Read a TOML file, or a built-in spec by its name."""
    folder = Path(str(resources.files("labelgap.data"))) / "sweeps"
    built_in = {file.stem: file for file in sorted(folder.glob("*.toml"))}
    path = built_in.get(name_or_path, Path(name_or_path))
    try:
        text = path.read_text(encoding="utf-8-sig")
        return SpecFile(Spec.model_validate({"name": path.stem} | tomllib.loads(text)), path, text)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. A spec is a TOML file, or one of: {', '.join(built_in)}."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: a TOML file must be saved as UTF-8 ({error}).") from error
    except tomllib.TOMLDecodeError as error:
        advice = _TOML_VALUES if str(error).startswith("Invalid value") else ""
        raise InputError(f"{path} is not valid TOML: {error}.{advice}") from error
    except ValidationError as error:
        # A misspelt key explains the required key that then seems to be missing.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(first)}") from error


def _explain(fault: ErrorDetails) -> str:
    location = fault["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    if fault["type"] == "extra_forbidden":
        keys = (Spec if len(location) == 1 else DatasetSpec).model_fields
        return f"{place}: this key is not known. {suggestion(str(location[-1]), keys)}"
    if fault["type"] == "missing":
        return f"{place}: this key is required."
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] in ("model_type", "dict_type"):
        cause = (
            "Expected a table, such as [methods.wsml]"
            if location[0] == "methods"
            else ("Expected a name, a path or a table")
        )
    return f"{place}: {cause}, but found {fault['input']!r}."
