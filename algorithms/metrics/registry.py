"""The metrics that sweeps record, select by and report."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Metric:
    """A metric's function, how to read it, and whether it takes scores or 0/1 predictions."""

    function: Callable[..., float]
    higher_is_better: bool
    takes_scores: bool
    takes_k: bool


METRICS: dict[str, Metric] = {}


def metric(*, higher_is_better: bool = True) -> Callable[[Function], Function]:
    """List a function of `(Y_true, scores)` or `(Y_true, predictions)` under its own name.

    It must read them through `inputs.ranking` or `inputs.confusion`, by which `evaluate` shares
    one check and one sort among all metrics.
    """

    def register(function: Function) -> Function:
        parameters = inspect.signature(function).parameters
        METRICS[function.__name__] = Metric(
            function, higher_is_better, "scores" in parameters, "k" in parameters
        )
        return function

    return register
