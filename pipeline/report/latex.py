"""A table as LaTeX that compiles, and can be read, on an article's page."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from labelgap.pipeline.report.blocks import Best, Number, Table, one_line

Item = TypeVar("Item")

# What fits the text block of a page, in small type or a little less.
_LETTERS_ACROSS = 90
_LINES_DOWN = 42
_HEAD_LINES = 4
_LONGEST_CELL = 45
_PARAGRAPH = r"p{0.7\linewidth}"
_LONGEST_HEADER = len("0.000 ± 0.000")

_GREEK = {
    letter: name.title() if letter.isupper() else name
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_SYMBOLS = {"±": "pm", "×": "times", "≤": "le", "≥": "ge", "≠": "ne", "≈": "approx", "∞": "infty"}
_SYMBOLS |= {"↑": "uparrow", "↓": "downarrow", "→": "to", "\N{SCRIPT SMALL L}": "ell"}
_SPELLINGS = (
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    # After a row's closing \\, a bracket or a star would be read as its option.
    | {letter: f"{{{letter}}}" for letter in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {'"': r"\texttt{\char34}", "–": "--", "−": "$-$", "²": r"\textsuperscript{2}"}
    | {letter: f"$\\{name}$" for letter, name in (_GREEK | _SYMBOLS).items()}
)
# Accents that LaTeX's default font can put on any Latin letter.
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
# pdfLaTeX knows these, but its default font lacks them.
_NEED_T1 = "ĄąĘęĮįǪǫŲųÐðĐđÞþŊŋ«»„\u02db\u2039\u203a\u201a"
# It would stop at a letter that the document has not set up. XeLaTeX and LuaLaTeX take them all.
_LETTER_OR_CODE = (
    r"\providecommand\letterorcode[2]{\ifdefined\Umathcode#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"
)


def as_latex(table: Table) -> str:
    """A wide table of numbers is cut into a stack of narrow ones, and a long one into floats."""
    widths = [max(map(len, column)) for column in zip(table.headers, *table.rows, strict=True)]
    kinds = [
        "r" if right else "l" if width <= _LONGEST_CELL else _PARAGRAPH
        for right, width in zip(table.is_numeric, widths, strict=True)
    ]
    parts = [
        (_tabular([table.headers, *rows], kinds, columns), sum(map(_height, rows)) + _HEAD_LINES)
        for columns in _column_groups(table)
        for rows in _runs([(row, _height(row)) for row in table.rows], _LINES_DOWN - _HEAD_LINES)
    ]
    floats: list[str] = []
    for stack in _runs(parts, _LINES_DOWN):
        title = f"{table.title}, continued." if floats else f"{table.title}. {table.note}"
        lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{_escape(title.strip())}}}"]
        lines += [f"\\par\\medskip\n{part}" for part in stack]
        floats.append("\n".join([*lines, r"\end{table}", ""]))
    # LaTeX holds only so many floats that wait for a page.
    body = "\\clearpage\n".join(floats)
    head = [r"% Needs \usepackage{booktabs,graphicx}."]
    return "\n".join([*head, *([_LETTER_OR_CODE] if r"\letterorcode" in body else []), body])


def _column_groups(table: Table) -> list[list[int]]:
    """Return columns that fit side by side. Each group starts with the column of names."""
    widths = [
        2 + min(max(map(len, [*_header_lines(header), *cells])), _LONGEST_CELL)
        for header, *cells in zip(table.headers, *table.rows, strict=True)
    ]
    room = _LETTERS_ACROSS - widths[0] if all(table.is_numeric[1:]) else sum(widths)
    return [[0, *run] for run in _runs(enumerate(widths[1:], start=1), room)]


def _runs(sized: Iterable[tuple[Item, int]], room: int) -> Iterator[list[Item]]:
    """Cut the items into runs whose sizes add up to at most `room`."""
    run: list[Item] = []
    left = room
    for item, size in sized:
        if run and size > left:
            yield run
            run, left = [], room
        run.append(item)
        left -= size
    yield run


def _height(row: Sequence[str]) -> int:
    return 1 + max(map(len, row)) // (_LONGEST_CELL + 1)


def _tabular(rows: Sequence[Sequence[str]], kinds: Sequence[str], columns: list[int]) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(_cell(cells[column]) for column in columns) + r" \\"

    headers, *body = rows
    broken = [
        _header_lines(header) if kind == "r" else ("", header)
        for header, kind in zip(headers, kinds, strict=True)
    ]
    top = [line(part) for part in zip(*broken, strict=True) if any(part[i] for i in columns)]
    lines = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [rf"\begin{{tabular}}{{{''.join(kinds[column] for column in columns)}}}", r"\toprule"]
    return "\n".join([*lines, *top, r"\midrule", *map(line, body), r"\bottomrule\end{tabular}}"])


def _header_lines(header: str) -> tuple[str, str]:
    upper, _, lower = header.rpartition(" ")
    return (upper, lower) if len(header) > _LONGEST_HEADER else ("", header)


def _cell(text: str) -> str:
    plain = _escape(re.sub(r"^-(?=\d)", "−", text) if isinstance(text, Number) else text)
    return rf"\textbf{{{plain}}}" if isinstance(text, Best) else plain


def _escape(text: str) -> str:
    letters = unicodedata.normalize("NFC", one_line(text))
    # Two hyphens would join into a dash.
    return "-{}".join("".join(map(_letter, part)) for part in re.split("-(?=-)", letters))


def _letter(letter: str) -> str:
    if letter in _SPELLINGS:
        return _SPELLINGS[letter]
    is_accented = letter < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
    if letter.isascii() or is_accented:
        return letter
    if letter in _NEED_T1:
        return rf"{{\fontencoding{{T1}}\selectfont {letter}}}"
    return rf"\letterorcode{{{letter}}}{{{ord(letter):04X}}}"
