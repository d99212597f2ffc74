"""Rates, counts and lists, as messages and the report spell them."""

from collections.abc import Sequence


def percent(rate: float) -> str:
    return f"{rate * 100:g}%"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
