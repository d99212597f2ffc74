"""Checks of parameter values, with messages that say what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np


def check_number(name: str, value: object, *, positive: bool = False) -> None:
    """Require a finite number that is at least 0, or above 0 if `positive`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if not (0 <= number < math.inf) or (positive and number == 0):
        bound = "above 0" if positive else "of 0 or more"
        raise ValueError(f"{name} must be a finite number {bound}, but it is {value!r}.")


def check_count(name: str, value: object, *, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise ValueError(
            f"{name} must be a whole number of {minimum} or more, but it is {value!r}."
        )


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {allowed}, but it is {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, but it is {value!r}.")
