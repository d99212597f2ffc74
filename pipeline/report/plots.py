"""The report's figures. They are laid out in inches, which is several times faster than fitting."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.report.blocks import metric_heading
from labelgap.pipeline.summary import sign
from labelgap.pipeline.wording import percent

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c6d31")
_MARKERS = "osD^vPX*<>h"
_LINES = ("-", "--", ":")
_COLUMNS = 4
_PANEL_WIDTH, _PANEL_HEIGHT = 2.8, 2.3
_LETTER_WIDTH, _LINE_HEIGHT = 0.075, 0.22
_LONGEST_NAME = 36
_LINE_WIDTH = 1.3
_MOST_TICKS = 7
_MOST_STEPS = 12
# A method leaves the scale if its gap to the others is this many times their whole range.
_STRAGGLING = 1.5
_MOST_STRAGGLERS, _MOST_NUMBERS = 3, 3
_LANE = 0.1


def against_rate(panels: Sequence[tuple[str, pd.DataFrame, str]], methods: list[str]) -> Figure:
    """Draw a panel for each title, its test fits and its metric."""
    shown = {method for _, fits, _ in panels for method in fits["method"]}
    figure, grid = _grid(len(panels), methods, shown)
    for axes, (title, fits, metric) in zip(grid, panels, strict=True):
        rates = sorted(fits["missing"].unique())
        groups = fits.groupby(["missing", "method"])[metric]
        means, spreads = groups.mean().unstack(), groups.std().unstack()
        # Methods stand a little apart, so that their bars do not hide each other.
        room = 0.25 * min(np.diff(rates), default=1) / len(methods)
        stragglers = _stragglers(means, spreads.fillna(0), metric)
        for method in means:
            index = methods.index(str(method))
            x, y = means.index + room * (index - (len(methods) - 1) / 2), means[method].to_numpy()
            if method in stragglers:
                _off_scale(axes, x, y, index, stragglers.index(method), metric)
                continue
            axes.plot(x, y, **_style(index))
            low, high = y - spreads[method].to_numpy(), y + spreads[method].to_numpy()
            bars = np.column_stack([low, high, np.full(len(y), np.nan)]).ravel()
            axes.plot(np.repeat(x, 3), bars, color=_style(index)["color"], linewidth=0.7, alpha=0.6)
        _leave_room(axes, len(stragglers), metric)
        ticks = rates[:: math.ceil(len(rates) / _MOST_TICKS)]
        axes.set_xticks(ticks, [percent(rate) for rate in ticks])
        axes.set(title=_short(title), xlabel="missing")
    return figure


def against_time(tests: Mapping[str, pd.DataFrame], metric: str, methods: list[str]) -> Figure:
    shown = {method for fits in tests.values() for method in fits["method"]}
    figure, grid = _grid(len(tests), methods, shown)
    for axes, (dataset, fits) in zip(grid, tests.items(), strict=True):
        means = fits.groupby("method")[["fit_seconds", metric]].mean()
        spreads = fits.groupby("method")[[metric]].std().fillna(0)
        stragglers = _stragglers(means[[metric]].T, spreads.T, metric)
        for method, seconds, score in means.itertuples():
            index = methods.index(method)
            if method in stragglers:
                _off_scale(axes, [seconds], [score], index, stragglers.index(method), metric)
            else:
                axes.plot(seconds, score, **_style(index, markersize=7))
        _logarithmic(axes, means["fit_seconds"].to_numpy())
        axes.margins(y=0.12)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
        _leave_room(axes, len(stragglers), metric)
        axes.set(title=_short(dataset), xlabel="seconds", ylabel=metric_heading(metric))
    return figure


def sensitivity(
    curves: Mapping[str, Mapping[str, Mapping[str, float]]],
    tried: Mapping[str, list[Any]],
    datasets: list[str],
) -> Figure:
    """Draw a panel for each parameter, with a line for each dataset over the values as JSON."""
    figure, grid = _grid(len(curves), datasets, {d for lines in curves.values() for d in lines})
    lowest = min(min(line.values()) for lines in curves.values() for line in lines.values())
    for axes, (key, lines) in zip(grid, curves.items(), strict=True):
        is_numeric = all(type(value) in (int, float) for value in tried[key])
        values = sorted(tried[key]) if is_numeric else tried[key]
        # Random points share no other parameter, so a line between them would mean nothing.
        is_range = is_numeric and len(values) > _MOST_STEPS
        for dataset, line in lines.items():
            heights = [line.get(json.dumps(value), np.nan) for value in values]
            style = _style(datasets.index(dataset), linewidth=0 if is_range else _LINE_WIDTH)
            axes.plot(values if is_range else range(len(values)), heights, **style)
        if not is_range:
            ticks = range(0, len(values), math.ceil(len(values) / _MOST_TICKS))
            names = [f"{values[i]:.3g}" if is_numeric else str(values[i])[-14:] for i in ticks]
            axes.set_xticks(ticks, names, rotation=25 if sum(map(len, names)) > 22 else 0)
        elif 0 < 100 * values[0] < values[-1] < math.inf:
            _logarithmic(axes, np.array(values))
        depth = max(-lowest, 0.001)
        axes.set(title=_short(key), ylim=(-1.08 * depth, 0.08 * depth))
    return figure


def per_label(shares: Array, scores: Mapping[str, pd.DataFrame], methods: list[str]) -> Figure:
    figure, (sizes, *panels) = _grid(3, methods, set(scores))
    sizes.stairs(np.sort(shares)[::-1], fill=True, color="#9aa7b4")
    sizes.set(title="share of positives", xlabel="labels, commonest first")
    sizes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    sizes.yaxis.set_major_formatter(PercentFormatter(1))
    seen = shares > 0
    for axes, score in zip(panels, ("auc", "f1"), strict=True):
        for method, means in scores.items():
            dots = _style(methods.index(method), linewidth=0, alpha=0.7)
            axes.plot(100 * shares[seen], means[score][seen], **dots)
        _logarithmic(axes, 100 * shares[seen])
        axes.set(title=f"{score.upper()} ↑", xlabel="positives, %")
    return figure


def heat_map(matrix: Array, names: list[str]) -> Figure:
    names = [_short(name) for name in names]
    margin, side = 0.3 + _LETTER_WIDTH * max(map(len, names)), 1.2 + 0.18 * len(names)
    figure = Figure((margin + side + 1.2, margin + side + 0.1))
    axes = _place(figure, margin, margin, side, side)
    cells = axes.pcolormesh(np.ma.masked_where(np.eye(len(names)) > 0, matrix), cmap="Blues")
    centres = np.arange(len(names)) + 0.5
    axes.set_xticks(centres, names, rotation=90)
    axes.set_yticks(centres, names)
    axes.invert_yaxis()
    axes.grid(False)
    figure.colorbar(cells, _place(figure, margin + side + 0.15, margin, 0.15, side))
    return figure


def critical_difference(ranks: Mapping[str, float], gap: float) -> Figure:
    """Draw Demšar's diagram for methods in the order of their ranks."""
    places, n = list(ranks.values()), len(ranks)
    reaches = [max(other for other in places if other - place < gap) for place in places]
    bars = [
        (place, reach)
        for place, reach, before in zip(places, reaches, [0, *reaches], strict=False)
        if reach > max(place, before)
    ]
    first_row, n_left = 1 + 0.5 * len(bars), math.ceil(n / 2)
    margin = 0.9 + _LETTER_WIDTH * max(len(_short(name)) for name in ranks)
    height = _LINE_HEIGHT * (first_row + n_left)
    figure = Figure((2 * margin + 5, height + 0.7))
    axes = _place(figure, margin, 0.1, 5, height)
    for index, (name, rank) in enumerate(ranks.items()):
        is_left = index < n_left
        row, end = first_row + (index if is_left else n - 1 - index), 1 if is_left else n
        axes.plot([rank, rank, end], [0, row, row], color="#667", linewidth=0.8, clip_on=False)
        side, gap_to_line = ("right", -0.02) if is_left else ("left", 0.02)
        text = f"{_short(name)} ({rank:.2f})"
        axes.text(end + gap_to_line * (n - 1), row, text, ha=side, va="center")
    for index, ends in enumerate(bars):
        axes.plot(ends, [0.5 * index + 0.6] * 2, color=_COLOURS[0], linewidth=3, clip_on=False)
    axes.set(xlim=(1, n), ylim=(first_row + n_left, 0), yticks=[], xlabel="average rank")
    axes.set_xticks(range(1, n + 1, math.ceil(n / 20)))
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.grid(False)
    return figure


def _stragglers(means: pd.DataFrame, spreads: pd.DataFrame, metric: str) -> list[Any]:
    """Return the methods, worst first, so far behind that they would flatten the others' lines."""
    merits = means.dropna(how="all", axis="columns") * sign(metric)
    order = list(merits.max().sort_values(kind="stable").index)
    for n_behind in range(min(_MOST_STRAGGLERS, len(order) - 2, len(order) // 2), 0, -1):
        rest = order[n_behind:]
        low, high = (merits - spreads)[rest].min().min(), (merits + spreads)[rest].max().max()
        if 0 < _STRAGGLING * (high - low) < low - merits[order[n_behind - 1]].max():
            return order[:n_behind]
    return []


def _off_scale(axes: Axes, xs: Any, ys: Any, index: int, lane: int, metric: str) -> None:
    """Show a straggler's values as numbers, in a lane along the panel's worse edge."""
    height, style = 0.5 + sign(metric) * (_LANE * (lane + 0.5) - 0.5), _style(index, linewidth=0)
    along = axes.get_xaxis_transform()
    points = [(x, y) for x, y in zip(xs, ys, strict=True) if not math.isnan(y)]
    for x, y in points[:: math.ceil(len(points) / _MOST_NUMBERS)]:
        axes.plot(x, height, transform=along, **style)
        side, shift = ("right", -4) if x == points[-1][0] else ("left", 4)
        place: Any = {"xycoords": along, "xytext": (shift, 0), "textcoords": "offset points"}
        axes.annotate(f"{y:.2f}", (x, height), ha=side, va="center", size=7, **place)


def _leave_room(axes: Axes, n_lanes: int, metric: str) -> None:
    if not n_lanes:
        return
    low, high = axes.get_ylim()
    more = (high - low) * (1 / (1 - _LANE * n_lanes) - 1)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= high])
    axes.set_ylim((low - more, high) if sign(metric) > 0 else (low, high + more))
    lanes = (low - more, low) if sign(metric) > 0 else (high, high + more)
    axes.axhspan(*lanes, color="#f1f3f5", zorder=0)


def _grid(n_panels: int, names: list[str], shown: set[str]) -> tuple[Figure, list[Axes]]:
    """Return panels above a legend. A name's place in `names` fixes its style in every figure."""
    entries = {index: _short(name) for index, name in enumerate(names) if name in shown}
    n_columns, n_rows = min(n_panels, _COLUMNS), math.ceil(n_panels / _COLUMNS)
    panel_width, panel_height = (4.2, 2.9) if n_panels < 3 else (_PANEL_WIDTH, _PANEL_HEIGHT)
    width = panel_width * n_columns
    per_line = max(int(width / (0.8 + _LETTER_WIDTH * max(map(len, entries.values())))), 1)
    below = 0.15 + _LINE_HEIGHT * math.ceil(len(entries) / per_line)
    figure = Figure((width, below + panel_height * n_rows))
    handles = [Line2D([], [], **_style(index)) for index in entries]
    figure.legend(handles, entries.values(), loc="lower center", ncols=per_line, frameon=False)
    return figure, [
        _place(
            figure,
            panel_width * (index % _COLUMNS) + 0.72,
            below + panel_height * (n_rows - 1 - index // _COLUMNS) + 0.5,
            panel_width - 0.85,
            panel_height - 0.85,
        )
        for index in range(n_panels)
    ]


def _place(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _logarithmic(axes: Axes, values: Array) -> None:
    # With at least a decade in view, three ticks a decade are enough.
    room = max(1.5, math.sqrt(10 * values.min() / values.max()))
    low, high = values.min() / room, values.max() * room
    axes.set(xscale="log", xlim=(low, high))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 40 * low else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def _style(index: int, **changes: float) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINES[index // len(_COLOURS) % len(_LINES)],
        "markersize": 4,
        "linewidth": _LINE_WIDTH,
    } | changes


def _short(name: str) -> str:
    """Keep both ends of a long name, since either may be what tells it from another."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"
