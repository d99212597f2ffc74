"""ARFF's words, as Weka's tokeniser defines them.

Commas and white space separate words, braces stand alone, and % starts a comment. Quoted text is
rewritten as a bare word with %XX escapes, so that the rest can split a file without minding quotes.
"""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from labelgap.pipeline.errors import InputError

QUOTED = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
MISSING = "?"
# No other word can be a lone percent sign.
_EMPTY = "%"

_QUOTED_OR_COMMENT = re.compile(rf"""({QUOTED}|%.*|['"].*)""")
_WHOLE_QUOTE = re.compile(QUOTED)
_RESERVED = re.compile(r"""[\x00-\x20,{}%'"]|^\?\Z""")
_WORD_OR_BRACE = re.compile(r"[^\x00-\x20,{}]+|[{}]")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def to_word(value: str) -> str:
    return _RESERVED.sub(lambda match: f"%{ord(match[0]):02X}", value) or _EMPTY


def from_word(word: str) -> str:
    return "" if word == _EMPTY else unquote(word)


def unquoted(text: str) -> str:
    """Return the value of a bare or quoted word."""
    return _ESCAPE.sub(_unescape, text[1:-1]) if text[0] in "'\"" else text


def simplify(text: str, path: Path, first_line: int) -> str:
    """Remove comments and turn quoted text into bare words. Lines keep their numbers."""
    if not any(mark in text for mark in "%'\""):
        return text
    pieces = _QUOTED_OR_COMMENT.split(text)

    @cache
    def rewrite(piece: str) -> str:
        if piece[0] == "%":
            return ""
        if not _WHOLE_QUOTE.fullmatch(piece):
            line = first_line + "".join(pieces[: 2 * pieces[1::2].index(piece) + 1]).count("\n")
            raise InputError(f"{path}, line {line}: the quote in {piece[:40]} is never closed.")
        return f" {to_word(unquoted(piece))} "

    pieces[1::2] = map(rewrite, pieces[1::2])
    return "".join(pieces)


def split_words(text: str, path: Path, line: int) -> list[str]:
    return _WORD_OR_BRACE.findall(simplify(text, path, line))


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _CONTROLS.get(code, code)
