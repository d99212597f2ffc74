"""Read a text of rows, and cut it into blocks of whole lines."""

from collections.abc import Iterator
from pathlib import Path

from labelgap.pipeline.readers import limits
from labelgap.pipeline.readers.files import read_text

# A parser's work space is many times the text's size, so small blocks keep it in the cache.
_BLOCK_CHARACTERS = 2**18


def read_rows(path: Path) -> str:
    """Return the file's text, unless it has too many lines, blank ones included."""
    text = read_text(path)
    if len(text) > limits.MAX_ROWS:
        limits.check_rows(path, text.count("\n"))
    return text


def blocks_of_lines(text: str, start: int, path: Path) -> Iterator[tuple[str, int]]:
    """Yield at least one block from `start` on, each with the number of its first line."""
    line = 1 + text.count("\n", 0, start)
    while True:
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        limits.check_line(path, end - start - _BLOCK_CHARACTERS)
        yield text[start:end], line
        if end == len(text):
            return
        line += text.count("\n", start, end)
        start = end
