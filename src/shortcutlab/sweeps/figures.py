"""The figures of a sweep's final results. Each returns None where it has nothing to show."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from shortcutlab.reports.pages import number
from shortcutlab.reports.style import CORE, INK, NOISE, new_figure, short_count
from shortcutlab.stats import intervals as statistics
from shortcutlab.sweeps.panels import MAX_DIFFICULTIES, MAX_ENTRIES, panels, short, shown_cells
from shortcutlab.sweeps.results import Sweep, finished, label, times
from shortcutlab.sweeps.tables import METRIC_NAMES, metric_name

MAX_GRID_LINES = 40
_ROW_HEIGHT = 0.24


def ranking(sweep: Sweep) -> Figure | None:
    """Each entry's seeds and interval, beside its paired difference from the baseline."""
    if len(sweep.cells) > 1 or len(sweep.entries) < 2:
        return None
    board = sweep.leaderboard().head(MAX_ENTRIES)
    entries = next(iter(sweep.cells.values()))
    figure = new_figure(height=0.8 + 1.15 * _ROW_HEIGHT * len(board))
    means, differences = figure.subplots(1, 2, sharey=True)
    for y, line in enumerate(board.itertuples()):
        values = [row.final.get(sweep.metric, np.nan) for row in entries[line.entry]]
        means.plot(values, [y] * len(values), "|", color=NOISE, markersize=8)
        _interval(means, y, line.mean, line.low, line.high)
        _interval(differences, y, line.difference, line.difference_low, line.difference_high)
    differences.axvline(0, color=INK, linewidth=0.8)
    for axes in (means, differences):  # Seeds that nearly agree give labels of many digits.
        axes.locator_params(axis="x", nbins=4)
    _name_rows(means, list(board["entry"]))
    means.set_xlabel(metric_name(sweep.metric))
    differences.set_xlabel(short(f"Minus {sweep.baseline}, paired by seed", 50))
    return figure


def grid(sweep: Sweep) -> Figure | None:
    """The mean final metric of each entry at each difficulty."""
    keys = sweep.entry_keys
    down, across = (keys[:1], keys[1:]) if len(sweep.cells) == 1 else (keys, sweep.difficulty_keys)
    if not across:
        return None
    cells = pd.DataFrame(
        (
            label(row.settings, down),
            label(row.settings, across),
            row.final.get(sweep.metric, np.nan),
        )
        for row in sweep.rows
    )
    means = cells.groupby([0, 1])[2].mean().unstack().loc[cells[0].unique(), cells[1].unique()]
    if means.shape[1] > max(5, len(means)):  # Long names are easier to read down the side.
        means = means.T
    means = means.iloc[:MAX_GRID_LINES, :MAX_DIFFICULTIES]
    figure = new_figure(height=1.0 + 1.3 * _ROW_HEIGHT * len(means))
    axes = figure.subplots()
    lowest = min(0.0, means.min(axis=None))
    highest = 1.0 if sweep.metric in METRIC_NAMES else max(lowest + 1e-12, means.max(axis=None))
    image = axes.imshow(means, cmap="Blues", vmin=lowest, vmax=highest, aspect="auto")
    for (y, x), mean in np.ndenumerate(means.to_numpy()):
        colour = "white" if (mean - lowest) / (highest - lowest) > 0.6 else INK
        axes.text(x, y, number(mean), ha="center", va="center", color=colour)
    width = max(60 // means.shape[1], 8)
    names = [textwrap.fill(short(name, 60), width) for name in means.columns]
    axes.set_xticks(range(means.shape[1]), names, fontsize=8 if width > 8 else 6)
    _name_rows(axes, list(means.index))
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    figure.colorbar(image, label=metric_name(sweep.metric), aspect=15, pad=0.02)
    return figure


def arrivals(sweep: Sweep) -> Figure | None:
    """The step at which each run learned the core feature, or stopped without having."""
    cells = shown_cells(sweep)
    names = list(next(iter(cells.values())))
    columns = min(len(cells), 3) if len(cells) != 4 else 2
    rows = -(-len(cells) // columns)
    figure = new_figure(height=0.7 + rows * (0.5 + _ROW_HEIGHT * len(names)))
    all_axes = panels(figure, len(cells), columns, "Step")
    thresholds = " or ".join(sorted({f"{run.threshold:g}" for run in finished(sweep.rows)}))
    for axes, (difficulty, entries) in zip(all_axes, cells.items(), strict=True):
        for y, entry_rows in enumerate(entries.values()):
            _arrivals(axes, y, *times(entry_rows, "core_correlation"))
        axes.set_title(textwrap.fill(short(difficulty, 70), 85 // columns), fontsize=8)
        _name_rows(axes, names)
        axes.xaxis.set_major_formatter(lambda step, _: short_count(step))
    longest = max(run.steps for run in finished(sweep.rows))
    all_axes[0].set_xlim(-0.02 * longest, 1.05 * longest)
    marks = {
        f"Core correlation reached {thresholds}": Line2D(
            [], [], color=CORE, marker="o", markersize=4, ls=""
        ),
        "Never did (censored)": Line2D([], [], color=INK, marker=">", mfc="white", ls=""),
        "Median": Line2D([], [], color=INK, marker="|", markersize=10, mew=1.6, ls=""),
    }
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=3)
    return figure


def _arrivals(axes: Axes, y: int, steps: list[int], reached: list[bool]) -> None:
    x, arrived = np.array(steps), np.array(reached, dtype=bool)
    spread = y + np.linspace(-0.3, 0.3, len(x) + 2)[1:-1]  # Runs often share a probe step.
    axes.plot(x[arrived], spread[arrived], "o", color=CORE, markersize=3.5, alpha=0.8)
    axes.plot(x[~arrived], spread[~arrived], ">", color=INK, mfc="white", markersize=4.5, mew=0.7)
    if (median := statistics.censored_median(steps, reached)) is not None:
        axes.plot([median] * 2, [y - 0.38, y + 0.38], color=INK, linewidth=1.4)


def _interval(axes: Axes, y: int, mean: float, low: float, high: float) -> None:
    axes.plot([low, high], [y, y], color=CORE)
    axes.plot(mean, y, "o", color=CORE, markersize=4.5)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), map(short, names))
    axes.set_ylim(len(names) - 0.5, -0.5)
