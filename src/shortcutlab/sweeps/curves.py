"""Line plots of a sweep: a metric through training, and against the difficulty.

A few entries share a panel. Many would hide each other, so each then has its own, beside the
baseline.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from shortcutlab.probes.kinds import custom_metrics
from shortcutlab.probes.shortcuts import of_each_shortcut
from shortcutlab.reports.style import NOISE, SERIES, new_figure, short_count, step_axis
from shortcutlab.stats.intervals import half_width
from shortcutlab.sweeps.panels import MAX_DIFFICULTIES, MAX_ENTRIES, panels, short, shown_cells
from shortcutlab.sweeps.results import Row, Sweep, estimate, finished, label, range_of
from shortcutlab.sweeps.tables import METRIC_NAMES, metric_name

MAX_LINES = 5  # Entries in one panel.
_HEIGHTS = {1: 2.4, 2: 1.9, 3: 1.9, 4: 1.3}  # Of a panel in inches, by the panels in a row.
_DASHES, _MARKERS = ("-", "--", ":"), "os^Dv"
_BASELINE: dict[str, Any] = {"color": NOISE, "linestyle": "--", "linewidth": 1}

Curve: TypeAlias = pd.DataFrame
"""The columns mean, low and high, by position on the horizontal axis."""


@dataclass
class Panel:
    title: str
    y_label: str
    lines: dict[str, Curve]
    baseline: dict[str, Curve] = field(default_factory=dict)


def curves(sweep: Sweep) -> Figure:
    """The ranking metric through training, and each spurious correlation."""
    spurious = of_each_shortcut("spurious_correlation", measured := sorted(sweep.measured))
    return through_training(sweep, [name for name in (sweep.metric, *spurious) if name in measured])


def own_metrics(sweep: Sweep) -> list[str]:
    """Return the metrics of the user's own probes, but for the one that `curves` shows."""
    return [name for name in custom_metrics(sweep.measured) if name != sweep.metric]


def through_training(sweep: Sweep, metrics: list[str]) -> Figure:
    cells, first, columns = shown_cells(sweep), metrics[0], None
    are_ours = all(metric in METRIC_NAMES for metric in metrics)  # These lie on one scale.

    def of(metric: str) -> dict[str, dict[str, Curve]]:
        return {
            difficulty: {entry: _history(rows, metric) for entry, rows in entries.items()}
            for difficulty, entries in cells.items()
        }

    if len(sweep.entries) > MAX_LINES and len(cells) == 1 and are_ours and len(metrics) > 1:
        lines = {metric_name(metric): next(iter(of(metric).values())) for metric in metrics}
        drawn = _by_entry(lines, "Correlation" if "correlation" in first else "Value", None)
        for panel in drawn:
            name, curve = sweep.baseline, lines[metric_name(first)].get(sweep.baseline)
            if curve is not None and panel.title != name:
                panel.baseline = {f"{metric_name(first)} of {name}": curve}
    elif len(sweep.entries) > MAX_LINES or len(cells) > 3 or len(metrics) == 1:
        drawn = _arranged(of(first), metric_name(first), sweep.baseline)
    else:  # Up to three difficulties have a row of panels each. More would not fit on a page so.
        each = {metric: of(metric) for metric in metrics}
        drawn = [Panel(d, metric_name(m), each[m][d]) for d in cells for m in metrics]
        columns = min(len(metrics), 4)
    share = columns is None or (are_ours and len(set(map(range_of, metrics))) == 1)
    steps = [step for panel in drawn for curve in panel.lines.values() for step in curve.index]
    # Less than a decade would leave a logarithmic axis with one tick.
    axis = partial(step_axis, log=max(steps, default=1) >= 10 * min(steps, default=0))
    return _figure(drawn, "Step", axis, _band, columns=columns, share_all=share)


def trend_keys(sweep: Sweep) -> list[str]:
    """Return the swept keys of the task whose values lie on a line, as strengths and degrees do."""
    return [key for key in sweep.difficulty_keys if _positions(sweep, key)]


def trend(sweep: Sweep, key: str) -> Figure:
    """The final ranking metric against a setting of the task, with its interval over seeds."""
    others = [each for each in sweep.difficulty_keys if each != key]
    rivals = [each for each in sweep.entry_keys if each not in sweep.difficulty_keys]
    across, within = (others, rivals) if rivals else ([], others)
    positions = _positions(sweep, key)
    cells: dict[str, dict[str, dict[float, list[Row]]]] = {}
    for row, x in zip(sweep.rows, positions, strict=True):
        lines = cells.setdefault(label(row.settings, across), {})
        lines.setdefault(label(row.settings, within), {}).setdefault(x, []).append(row)
    found = {
        name: {line: _finals(points, sweep.metric) for line, points in _first(lines, MAX_ENTRIES)}
        for name, lines in _first(cells, MAX_DIFFICULTIES)
    }
    value, word = sweep.rows[0].settings[key], label({key: ""}, [key])
    x_label = f"Degree of {word} {value.partition(':')[0]}" if isinstance(value, str) else word
    drawn = _arranged(found, metric_name(sweep.metric), sweep.baseline)
    ticks = sorted(set(positions))
    x_label = x_label[:1].upper() + x_label[1:].replace("_", " ")
    return _figure(drawn, x_label, lambda axes: _value_axis(axes, ticks), _bars, marks=True)


def _positions(sweep: Sweep, key: str) -> list[float]:
    """Return each row's value as a number, or nothing unless all have one and some differ."""
    values = [row.settings[key] for row in sweep.rows]
    functions = [re.fullmatch(r"([a-z]+):(\d+)", str(value)) for value in values]
    if all(functions) and len({match[1] for match in functions if match}) == 1:
        values = [int(match[2]) for match in functions if match]
    is_numeric = all(type(value) in (int, float) for value in values)
    return values if is_numeric and len(set(values)) > 1 else []


def _first(items: Mapping[str, Any], count: int) -> Iterable[tuple[str, Any]]:
    return list(items.items())[:count]


def _arranged(cells: dict[str, dict[str, Curve]], y_label: str, baseline: str) -> list[Panel]:
    """Return a panel for each cell, or if their entries are many, for each entry."""
    if len(next(iter(cells.values()))) > MAX_LINES:
        return _by_entry(cells, y_label, baseline if len(cells) == 1 else None)
    return [Panel(name, y_label, lines) for name, lines in cells.items()]


def _by_entry(
    cells: dict[str, dict[str, Curve]], y_label: str, baseline: str | None
) -> list[Panel]:
    first = next(iter(cells.values()))
    behind = {name: curve for name, curve in first.items() if name == baseline}
    return [
        Panel(
            entry,
            y_label,
            {name: lines[entry] for name, lines in cells.items()},
            {} if entry == baseline else behind,
        )
        for entry in first
    ]


def _history(rows: list[Row], metric: str) -> Curve:
    series = [
        run.history.set_index("step")[metric].astype(float).dropna()
        for run in finished(rows)
        if metric in run.final
    ]
    if not series:
        return pd.DataFrame(columns=["mean", "low", "high"], dtype=float)
    # Seeds of a method may be probed at different steps, and must all count at each.
    values = pd.concat(series, axis=1).sort_index().interpolate("index", limit_area="inside")
    values = values.loc[1:]
    mean = values.mean(axis=1)
    half = half_width(values.std(axis=1).to_numpy(), values.count(axis=1).to_numpy())
    low, high = np.clip([mean - half, mean + half], *range_of(metric))
    return pd.DataFrame({"mean": mean, "low": low, "high": high})


def _finals(points: Mapping[float, list[Row]], metric: str) -> Curve:
    estimates = {x: estimate(rows, metric) for x, rows in sorted(points.items())}
    return pd.DataFrame.from_dict(estimates, orient="index", columns=["mean", "low", "high"])


def _figure(
    drawn: list[Panel],
    x_label: str,
    set_axis: Callable[[Axes], None],
    draw: Callable[[Axes, Curve, dict[str, Any], float], None],
    *,
    columns: int | None = None,
    share_all: bool = True,
    marks: bool = False,
) -> Figure:
    looks = {name: _look(at, marks=marks) for at, name in enumerate(drawn[0].lines)}
    named = {name: look for name, look in looks.items() if len(looks) > 1}
    named |= {name: _BASELINE for panel in drawn for name in panel.baseline}
    legend_columns = max(1, min(5, 100 // (max(map(len, map(short, named)), default=0) + 8)))
    columns = columns or {4: 2, 5: 3, 6: 3, 9: 3}.get(len(drawn), min(len(drawn), 4))
    rows, legend_rows = -(-len(drawn) // columns), -(-len(named) // legend_columns)
    height = (
        0.7 + 0.19 * legend_rows + rows * (1.6 if rows > 2 and columns < 4 else _HEIGHTS[columns])
    )
    figure = new_figure(height=height)
    all_axes = panels(figure, len(drawn), columns, x_label, share_y="all" if share_all else "col")
    has_one_label = len({panel.y_label for panel in drawn}) == 1
    for position, (axes, panel) in enumerate(zip(all_axes, drawn, strict=True)):
        shown_label = axes.get_xlabel()
        set_axis(axes)
        for curve in panel.baseline.values():
            axes.plot(curve["mean"], **_BASELINE)
        for at, (name, curve) in enumerate(panel.lines.items()):
            draw(axes, curve, looks[name], (at - (len(looks) - 1) / 2) / max(len(looks), 5))
        axes.set_title(textwrap.fill(short(panel.title, 70), 100 // columns), fontsize=8)
        axes.set_xlabel(shown_label)
        if not has_one_label or (position % columns == 0 and rows <= 2):
            axes.set_ylabel(panel.y_label)
    if has_one_label and rows > 2:
        figure.supylabel(drawn[0].y_label, fontsize="medium")
    if named:
        handles = [Line2D([], [], **look) for look in named.values()]
        figure.legend(handles, map(short, named), loc="outside lower center", ncols=legend_columns)
    return figure


def _band(axes: Axes, curve: Curve, look: dict[str, Any], _shift: float) -> None:
    if len(curve):
        axes.plot(curve["mean"], **look, marker="o" if len(curve) == 1 else "")
        ends = curve["low"], curve["high"]
        axes.fill_between(curve.index, *ends, color=look["color"], alpha=0.13, linewidth=0)


def _bars(axes: Axes, curve: Curve, look: dict[str, Any], shift: float) -> None:
    """Draw means with their intervals, a few points aside so that no interval hides another."""
    aside = offset_copy(axes.transData, axes.figure.figure, x=14 * shift, units="points")
    means = axes.plot(curve["mean"], **look)
    ends = [curve["low"], curve["high"]]
    bars = axes.plot([curve.index] * 2, ends, color=look["color"], linewidth=0.9)
    for line in (*means, *bars):  # Only now, or the axes would not scale to them.
        line.set_transform(aside)


def _value_axis(axes: Axes, ticks: list[float]) -> None:
    gaps = np.diff(ticks)
    if ticks[0] > 0 and ticks[-1] > 20 * ticks[0] and gaps[-1] > 4 * gaps[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(ticks) <= 6:
        axes.set_xticks(ticks, [short_count(tick) for tick in ticks])
    axes.margins(x=0.1)


def _look(position: int, *, marks: bool) -> dict[str, Any]:
    dashes, colour = divmod(position, len(SERIES) - 1)  # The last colour is the baseline's.
    look = {"color": SERIES[colour], "linestyle": _DASHES[dashes], "linewidth": 1.3}
    return look | ({"marker": _MARKERS[position % len(_MARKERS)], "markersize": 4} if marks else {})
