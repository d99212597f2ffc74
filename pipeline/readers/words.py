"""What the words in a cell mean: a number, or yes or no."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelgap.algorithms.arrays import Array

NUMBER = r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))"
"""A pattern that Python and Arrow read alike, and whose matches both can convert."""

# fmt: off
_NO_AND_YES = [
    ("0", "1"), ("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("off", "on"),
    ("absent", "present"), ("negative", "positive"), ("neg", "pos"),
    ("nein", "ja"), ("falsch", "wahr"), ("non", "oui"), ("faux", "vrai"), ("no", "sí"),
    ("no", "si"), ("não", "sim"), ("falso", "verdadero"), ("нет", "да"), ("否", "是"), ("无", "有"),
    ("✗", "✓"), ("✘", "✔"),
]
# Saved models code features by the list above, so it must not change. This one may grow.
_LABEL_WORDS = [
    *_NO_AND_YES, ("n", "j"), ("nee", "ja"), ("nej", "ja"), ("nei", "ja"), ("nie", "tak"),
    ("no", "sì"), ("onwaar", "waar"), ("falso", "vero"), ("falso", "verdadeiro"),
    ("falskt", "sant"), ("fałsz", "prawda"), ("ложь", "истина"), ("いいえ", "はい"),
    ("아니오", "예"), ("☐", "☑"), ("❌", "✅"),
]
# fmt: on
_MEANINGS, _LABEL_MEANINGS = (
    {word: float(value) for pair in pairs for value, word in enumerate(pair)}
    for pairs in (_NO_AND_YES, _LABEL_WORDS)
)
_LABEL_MEANINGS |= dict.fromkeys(("unknown", "unsure", "tbd", "??", "???"), np.nan)
_OPPOSITES = {pair[value]: pair[1 - value] for pair in reversed(_LABEL_WORDS) for value in (0, 1)}
# Arrow takes longer to convert a Python value than to scan a short column.
_FALSE = pa.scalar(False)


def matches(words: Any, pattern: str) -> Array:
    """Tell which words of an Arrow array match the pattern in full. Nulls do not."""
    found = pc.match_substring_regex(words, f"^(?:{pattern})$").fill_null(_FALSE)
    return np.asarray(found.to_numpy(zero_copy_only=False))


def as_number(word: str) -> float | None:
    return float(word) if re.fullmatch(NUMBER, word, re.ASCII) else None


def meaning(word: str) -> float | None:
    """Return 1 for a word that means yes, 0 for no, a number's own value, and otherwise None.

    >>> [meaning(word) for word in ("YES", "false", "-1", "red")]
    [1.0, 0.0, -1.0, None]
    """
    word = word.strip().lower()
    return _MEANINGS[word] if word in _MEANINGS else as_number(re.sub(",(0{1,2})$", "", word))


def label_meaning(word: str) -> float:
    """Like `meaning`, but NaN for a word that means unknown, and infinity for one with no meaning.

    >>> [label_meaning(word) for word in ("WAAR", "unknown", "red")]
    [1.0, nan, inf]
    """
    found = _LABEL_MEANINGS.get(word.strip().lower(), meaning(word))
    return np.inf if found is None else found


def opposite(word: str) -> str:
    """Return no for yes and yes for no, in the word's own style.

    >>> [opposite(word) for word in ("Yes", "FALSE", "n", "1.0")]
    ['No', 'TRUE', 'y', '0.0']
    """
    other = _OPPOSITES.get(word.lower())
    if other is None:
        return str(int(not meaning(word))) + (word[1:] if word[1:2] in ".," else "")
    return other.upper() if word.isupper() else other.title() if word.istitle() else other


def not_a_label(value: float) -> str:
    """Return the rest of the sentence that refuses a cell with this meaning as a label."""
    advice = (
        "-1 can mean either no or unknown, so write which one it is."
        if value == -1
        else "Correct it, or check that this column is a label."
    )
    return f"is not a label value, which is 1, 0, yes, no or ? for unknown. {advice}"
