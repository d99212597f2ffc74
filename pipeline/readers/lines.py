"""Cut a text into blocks of whole lines."""

from collections.abc import Iterator
from pathlib import Path

from labelgap.pipeline.readers.limits import check_line

# A parser's work space is many times the text's size, so small blocks keep it in the cache.
_BLOCK_CHARACTERS = 2**18


def blocks_of_lines(text: str, start: int, path: Path) -> Iterator[tuple[str, int]]:
    """Yield at least one block from `start` on, each with the number of its first line."""
    line = 1 + text.count("\n", 0, start)
    while True:
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        check_line(path, end - start - _BLOCK_CHARACTERS)
        yield text[start:end], line
        if end == len(text):
            return
        line += text.count("\n", start, end)
        start = end
