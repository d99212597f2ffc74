"""The units of a sweep's work, as the driver, the workers and the store exchange them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from labelgap.pipeline.methods import Method


class Protocol(NamedTuple):
    """The spec's settings that decide a fit's rows, labels and scores."""

    split: str
    test_size: float
    pattern: str
    folds: int
    k: int


class Trial(NamedTuple):
    """One split of one dataset, with one mask on its training part."""

    dataset: str
    missing: float
    split_seed: int
    mask_seed: int


class Job(NamedTuple):
    """Grid points of one method that share a training set."""

    protocol: Protocol
    trial: Trial
    method: Method
    fold: int | None
    """The fold to score on, or None for the test part."""
    points: list[str]
    keeps_model: bool = False


@dataclass(frozen=True)
class Outcome:
    """What came of one fit. It failed if it has an error."""

    fit_seconds: float | None = None
    score_seconds: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    warning: str | None = None
    host: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """In the test stage, each label's scores and what the model shows of the data."""
    model: bytes | None = None
    """The model file, on its way from the worker to the store."""

    @property
    def seconds(self) -> float:
        return (self.fit_seconds or 0) + (self.score_seconds or 0)
