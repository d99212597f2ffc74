"""A method's points: every combination of its axes, or a seeded sample of them."""

import itertools
import json
import math
import random
from collections.abc import Callable, Mapping
from typing import Any

MAX_POINTS = 1_000_000

_RANGES: dict[str, Callable[[random.Random, Any, Any], Any]] = {
    "uniform": lambda rng, low, high: low + (high - low) * rng.random(),
    "log_uniform": lambda rng, low, high: low * (high / low) ** rng.random(),
    "integers": lambda rng, low, high: low + int((high - low + 1) * rng.random()),
}
# Enough draws for each point asked for to find every point of a small space.
_DRAWS_PER_POINT = 30


def is_axis(value: object) -> bool:
    """Say whether a parameter's value in the spec stands for several values."""
    return _is_range(value) or (isinstance(value, list) and len(value) > 1)


def grid_points(given: Mapping[str, Any], samples: int | None, seed: int) -> list[str]:
    """Return distinct points as JSON. More `samples` with the same seed only add points."""
    axes = {key: _check_axis(key, value, samples) for key, value in given.items()}
    if (size := samples or math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise ValueError(
            f"the grid has {size:,} points, and the limit is {MAX_POINTS:,}. "
            "Set `samples` to try some of them at random."
        )
    if samples is None:
        return [_point(axes, values) for values in itertools.product(*axes.values())]

    # Each axis has a stream of its own, so adding or reordering axes leaves the others' values.
    streams = {key: random.Random(f"{seed} {key}") for key in axes}
    points: dict[str, None] = {}
    for _ in range(_DRAWS_PER_POINT * samples):
        points[_point(axes, [_draw(axis, streams[key]) for key, axis in axes.items()])] = None
        if len(points) == samples:
            break
    return list(points)


def _point(axes: Mapping[str, object], values: Any) -> str:
    return json.dumps(dict(zip(axes, values, strict=True)), sort_keys=True)


def _is_range(value: object) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _RANGES


def _draw(axis: Any, rng: random.Random) -> Any:
    if isinstance(axis, list):
        return axis[_RANGES["integers"](rng, 0, len(axis) - 1)]
    ((kind, (low, high)),) = axis.items()
    value = _RANGES[kind](rng, low, high)
    # Six digits are readable, and the same whichever mathematics library computed them.
    return value if kind == "integers" else min(max(float(f"{value:.6g}"), low), high)


def _check_axis(key: str, value: Any, samples: int | None) -> Any:
    if _is_range(value):
        ((kind, ends),) = value.items()
        types = (int,) if kind == "integers" else (int, float)
        if not (isinstance(ends, list) and len(ends) == 2 and all(type(e) in types for e in ends)):
            raise ValueError(f"{key}: {kind} takes [low, high], but found {ends!r}.")
        if not (0 if kind == "log_uniform" else -math.inf) < ends[0] < ends[1] < math.inf:
            above = "0 < " if kind == "log_uniform" else ""
            raise ValueError(f"{key}: {kind} needs {above}low < high, but found {ends!r}.")
        if samples is None:
            raise ValueError(f"{key} is a range, so the method needs a number of `samples`.")
        return value
    values = value if isinstance(value, list) else [value]
    if not values:
        raise ValueError(f"{key} lists no value.")
    if len({json.dumps(each) for each in values}) < len(values):
        raise ValueError(f"{key} lists a value twice.")
    return values
