"""What the words in a cell mean: a number, or yes or no."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array

NUMBER = r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))"
"""A pattern that Python and Arrow read alike, and whose matches both can convert."""

_YES = {"yes", "y", "true", "t", "on", "present", "positive", "pos"}
_NO = {"no", "n", "false", "f", "off", "absent", "negative", "neg"}


def matches(words: Any, pattern: str) -> Array:
    """Tell which words of an Arrow array match the pattern in full. Nulls do not."""
    found = pc.match_substring_regex(words, f"^(?:{pattern})$").fill_null(False)
    return np.asarray(found.to_numpy(zero_copy_only=False))


def as_number(word: str) -> float | None:
    return float(word) if re.fullmatch(NUMBER, word, re.ASCII) else None


def meaning(word: str) -> float | None:
    """Return 1 for a word that means yes, 0 for no, a number's own value, and otherwise None.

    >>> [meaning(word) for word in ("YES", "false", "-1", "red")]
    [1.0, 0.0, -1.0, None]
    """
    word = word.strip().lower()
    return 1.0 if word in _YES else 0.0 if word in _NO else as_number(word)
