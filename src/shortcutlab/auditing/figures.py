"""Draw values and their intervals, for the reports of audits and repairs."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from shortcutlab.reports.style import new_figure


class Dot(NamedTuple):
    row: int
    value: float
    interval: Sequence[float]
    colour: str
    legend: str | None = None
    shift: float = 0
    hollow: bool = False


def dot_figure(names: list[str], dots: list[Dot], *, axis: str, lowest: float = 0) -> Figure:
    """Draw values of at most 1 with their intervals, on one row for each of ``names``."""
    crowded = len(dots) > len(names)
    figure = new_figure(height=0.65 + 0.2 * crowded + (0.4 if crowded else 0.3) * len(names))
    axes = figure.subplots()
    handles: dict[str | None, Any] = {}
    for dot in dots:
        height, face = dot.row + dot.shift, "white" if dot.hollow else dot.colour
        axes.plot(dot.interval, [height, height], color=dot.colour, solid_capstyle="butt")
        marks = axes.plot(dot.value, height, "o", color=dot.colour, mfc=face, ms=5.5, clip_on=False)
        handles.setdefault(dot.legend, marks[0])
    shown = [textwrap.fill(name, 42, max_lines=2, placeholder="…") for name in names]
    axes.set_yticks(range(len(names)), shown)
    axes.set(xlim=(lowest - 0.02, 1.02), ylim=(len(names) - 0.5, -0.5), xlabel=axis)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    handles.pop(None, None)
    if handles:
        figure.legend(handles.values(), list(map(str, handles)), loc="outside upper right", ncols=2)
    return figure
