"""Tables and figures as files. In each format, users' names stay plain text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib import font_manager

from labelgap.pipeline.report.blocks import Best, Number, Plot, Table, one_line
from labelgap.pipeline.report.latex import as_latex

# Matplotlib's own font has no Chinese, Japanese or Korean. These are tried where installed.
_MORE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "labelgap",
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#889",
    "grid.color": "#e6e9ed",
}


def as_csv(table: Table) -> str:
    def as_text(cell: str) -> str:
        is_formula = not isinstance(cell, Number) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in [table.headers, *table.rows])
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))

    def line(row: Sequence[str]) -> str:
        cells = (f"**{cell}**" if isinstance(cell, Best) else escape(cell) for cell in row)
        return f"| {' | '.join(cells)} |"

    rule = "|".join(["", *("--:" if right else "---" for right in table.is_numeric), ""])
    lines = [f"**{escape(table.title).strip()}**", "", line(table.headers), rule]
    return "\n".join([*lines, *map(line, table.rows), "", escape(table.note)]).rstrip() + "\n"


TABLE_FORMATS: dict[str, Callable[[Table], str]] = {
    "csv": as_csv,
    "md": as_markdown,
    "tex": as_latex,
}


def render(plot: Plot) -> dict[str, bytes]:
    """Return the figure as SVG, PDF and PNG, whatever the user's own Matplotlib settings are."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _MORE_FONTS if name in installed), "sans-serif"]
    files = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"font.family": fonts})
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot.draw()
        for kind in ("svg", "pdf", "png"):
            figure.savefig(stream := io.BytesIO(), format=kind)
            files[kind] = stream.getvalue()
    return files
