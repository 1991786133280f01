"""The figures of `orders`. Each function returns None where there is nothing to draw."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from shortcutlab.moments.grafts import GRAFT_KINDS
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.settings import BALANCED, REAL, WGAN
from shortcutlab.reports.style import INK, NOISE, PAGE_WIDTH, SERIES, new_figure, step_axis

_BLUE, _RED, _GREEN, _PINK, _ORANGE, _SKY = SERIES[:6]
# Warm for means, green for single inputs, and blue for covariances, in every panel.
_COLOURS = {
    REAL: INK,
    "isotropic": _ORANGE,
    "maximum-entropy": _RED,
    "mean-shift": _RED,
    "independent": _GREEN,
    "quantile": _GREEN,
    "gaussian": _BLUE,
    "gaussian-transport": _BLUE,
    "bounded-gaussian": _SKY,
    WGAN: _PINK,
}
_OTHER_COLOURS = ("#6A3D9A", "#8C564B", "#7F7F00", NOISE)
_LONGEST_NAME = 11
_MARGIN, _TALLEST = 1.25, 10  # Inches: room for the names of the sets, and for their pictures.


def training(result: Orders) -> Figure | None:
    """Accuracy on real data of the runs on each clone, with a dot where each curve leaves."""
    if not (departures := result.departures):
        return None
    tests = {REAL: "Trained on each clone, tested on real data"}
    if not result.curve(REAL, BALANCED).empty:
        tests[BALANCED] = "The same, with equal groups"
    figure = new_figure(height=3)
    panels = figure.subplots(1, len(tests), sharey=True, squeeze=False)[0]
    for axes, (tested, title) in zip(panels, tests.items(), strict=True):
        for name in (REAL, *departures):
            marked = departures[name]["step"] if name != REAL and tested == REAL else None
            _draw(axes, result, result.curve(name, tested), name, marked)
        _finish(axes, result, title)
    panels[0].set_ylabel("Accuracy")
    return figure


def testing(result: Orders) -> Figure | None:
    """Accuracy of the real runs on clones and on grafts, with a dot at each peak."""
    peaks = result.peaks
    clones = [name for name in peaks if name not in GRAFT_KINDS]
    contents = {
        ("Trained on real data, tested on clones", "Accuracy"): clones and [REAL, *clones],
        ("Tested on grafts", "Taken for the grafted class"): [n for n in peaks if n in GRAFT_KINDS],
    }
    if not (contents := {labels: names for labels, names in contents.items() if names}):
        return None
    figure = new_figure(height=3.3)
    panels = figure.subplots(1, len(contents), squeeze=False)[0]
    for axes, ((title, measure), names) in zip(panels, contents.items(), strict=True):
        for name in names:
            _draw(axes, result, result.curve(REAL, name), name, peaks.get(name, {}).get("step"))
        _finish(axes, result, title)
        axes.set(ylabel=measure, ylim=(0, None))
    return figure


def samples(result: Orders) -> Figure | None:
    """A few rows of the real data, of each clone, and of each graft of those real rows."""
    if not result.samples:
        return None
    stored, settings = result.samples, result.specification["orders"]
    sets = {name: stored[f"testing/{name}"] for name in settings["test_on"]}
    sets |= {name: stored[f"training/{name}"] for name in settings["train_on"]}
    order = [name for name in sets if name not in GRAFT_KINDS]
    order += [REAL, *(name for name in sets if name in GRAFT_KINDS)]
    sets = {name: {**sets, REAL: stored[REAL]}[name] for name in order}
    shape = stored[REAL].shape
    return (_pictures if len(shape) == 4 and shape[1] in (1, 3) else _strips)(result, sets)


def _pictures(result: Orders, sets: dict[str, NDArray[Any]]) -> Figure:
    real, names = sets[REAL], result.task["class_names"]
    low, high = (0, 1) if real.min() >= 0 and real.max() <= 1 else (real.min(), real.max())
    count, _, height, width = real.shape
    gap = max(width // 12, 1)
    cells = ((np.stack(list(sets.values())) - low) / (high - low)).clip(0, 1)
    cells = np.pad(cells, [(0, 0)] * 3 + [(0, gap)] * 2, constant_values=1)
    sheet = np.vstack([np.hstack(row.transpose(0, 2, 3, 1)) for row in cells])[:-gap, :-gap]
    inches = min((PAGE_WIDTH - _MARGIN) / sheet.shape[1], _TALLEST / len(sheet))  # Of a pixel.
    figure = new_figure(height=inches * len(sheet) + 0.55, width=inches * sheet.shape[1] + _MARGIN)
    axes = figure.subplots()
    axes.imshow(
        np.broadcast_to(sheet, (*sheet.shape[:2], 3)), interpolation="nearest", aspect="auto"
    )
    columns = np.arange(count) * (width + gap) + width / 2 - 0.5
    axes.set_yticks(np.arange(len(sets)) * (height + gap) + height / 2 - 0.5, list(sets))
    axes.set_xticks(columns, [_short(names[y]) for y in result.samples["labels"]], fontsize=6.5)
    axes.xaxis.tick_top()
    if "targets" in result.samples:
        below = axes.secondary_xaxis("bottom")
        targets = [f"→\n{_short(names[y])}" for y in result.samples["targets"]]
        below.set_xticks(columns, targets, fontsize=6.5)
        _bare(below)
    _bare(axes)
    return figure


def _strips(result: Orders, sets: dict[str, NDArray[Any]]) -> Figure:
    columns = min(len(sets), 3)
    rows = -(-len(sets) // columns)
    figure = new_figure(height=0.2 + 1.15 * rows)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    centre, reach = sets[REAL].mean(), 2.5 * sets[REAL].std() or 1
    for axes, (name, values) in zip(panels, sets.items(), strict=False):
        limits: dict[str, Any] = {"vmin": centre - reach, "vmax": centre + reach}
        axes.imshow(values.reshape(len(values), -1), aspect="auto", cmap="RdBu_r", **limits)
        axes.set(title=name, xticks=[], yticks=[])
        _bare(axes)
    for axes in panels[len(sets) :]:
        axes.remove()
    return figure


def _draw(axes: Axes, result: Orders, curve: pd.DataFrame, name: str, marked: int | None) -> None:
    own = dict(zip(result.specification["orders"]["images"], cycle(_OTHER_COLOURS), strict=False))
    colour = _COLOURS.get(name) or own[name]
    curve = curve[curve.index > 0]
    mean = curve.mean(axis=1)
    axes.fill_between(
        curve.index, curve.min(axis=1), curve.max(axis=1), color=colour, alpha=0.15, lw=0
    )
    axes.plot(curve.index, mean, color=colour, label=name)
    if marked:
        axes.plot(
            marked, mean[marked], "o", color=colour, markeredgecolor="white", markersize=7, zorder=4
        )


def _finish(axes: Axes, result: Orders, title: str) -> None:
    axes.axhline(1 / len(result.task["class_names"]), color=NOISE, linewidth=0.8, dashes=(3, 3))
    step_axis(axes)
    axes.set_title(title)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=6 // len(axes.figure.axes),
        columnspacing=0.8,
        handlelength=1.1,
        fontsize=7.5,
    )


def _bare(axes: Any) -> None:
    axes.grid(False)
    axes.tick_params(length=0)
    for spine in axes.spines.values():
        spine.set_visible(False)


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
