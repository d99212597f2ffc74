"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, spec or option is wrong. The message names the file, the place and the cause."""


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or else all of them."""
    by_spelling = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(wrong.lower(), by_spelling, n=1):
        return f"Did you mean {by_spelling[close[0]]!r}?"
    return f"Choose from: {', '.join(by_spelling.values())}."
