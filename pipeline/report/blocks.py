"""What a report is made of. All text in these is plain; each output escapes it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from labelgap.pipeline.summary import higher_is_better

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Number(str):
    """A cell that is set to the right, and that a spreadsheet may read as a number."""


class Best(Number):
    """The best of its column."""


class Caution(str):
    """A paragraph or a cell that warns."""


class Headline(str):
    """The paragraph that gives the answer."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    @property
    def is_numeric(self) -> list[bool]:
        columns = zip(self.headers, *self.rows, strict=True)
        return [any(isinstance(cell, Number) for cell in column) for column in columns]


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    draw: Callable[[], "Figure"]
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    folded: bool = False

    def walk(self) -> Iterator["Block"]:
        for block in self.blocks:
            yield from block.walk() if isinstance(block, Section) else [block]


Block: TypeAlias = str | Table | Plot | Section

_SPELLINGS = {"auc": "AUC", "auprc": "AUPRC", "f1": "F1", "ndcg": "nDCG", "hamming": "Hamming"}


def number(value: float | None, form: str = ".3f") -> Number:
    return Number("–" if value is None or math.isnan(value) else format(value + 0, form))


def p_value(p: float) -> Number:
    return number(p, ".3f" if p >= 0.001 else ".1e")


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def metric_name(metric: str) -> str:
    return " ".join(_SPELLINGS.get(word, word) for word in metric.split("_"))


def metric_heading(metric: str) -> str:
    return f"{metric_name(metric)}\N{NO-BREAK SPACE}{'↑' if higher_is_better(metric) else '↓'}"
