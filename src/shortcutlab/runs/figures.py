"""The figures of a run that belong to no probe. Each is None if there is nothing to show."""

import textwrap

import numpy as np

from shortcutlab._core.text import printable
from shortcutlab.probes.figures import Drawing, run_axis, shown_steps
from shortcutlab.probes.kinds import MAX_METRICS, custom_metrics
from shortcutlab.reports.style import (
    INK,
    PAGE_WIDTH,
    new_figure,
)
from shortcutlab.runs.results import Run


def samples(run: Run) -> Drawing | None:
    """Draw evaluation images, with a row for each label and a column for each attribute."""
    if "images" not in run.task_arrays:
        return None
    images, groups = (
        run.task_arrays["images"].transpose(0, 2, 3, 1),
        run.task_arrays["image_groups"],
    )
    rows, columns = groups.max(axis=0) + 1
    each = np.unique(groups, axis=0, return_counts=True)[1].max()
    height, width = images.shape[1:3]
    gap = max(width // 12, 1)
    cell = height + 2 * gap, each * (width + gap) + 2 * gap
    sheet = np.full((rows * cell[0], columns * cell[1], 3), 255, np.uint8)
    for label, value in np.unique(groups, axis=0):
        for place, image in enumerate(images[(groups == (label, value)).all(axis=1)]):
            top, left = label * cell[0] + gap, value * cell[1] + gap + place * (width + gap)
            sheet[top : top + height, left : left + width] = image
    figure = new_figure(height=min(0.85 * PAGE_WIDTH * sheet.shape[0] / sheet.shape[1], 5.5) + 0.6)
    axes = figure.add_subplot()
    axes.imshow(sheet, interpolation="nearest")
    axes.set_yticks((np.arange(rows) + 0.5) * cell[0], _short(run.task["class_names"][:rows]))
    axes.set_xticks(
        (np.arange(columns) + 0.5) * cell[1], _short(run.task["attribute_names"][:columns])
    )
    axes.set(xlabel="Attribute", ylabel="Label")
    axes.xaxis.set_visible(len(run.task["attribute_names"]) > 1)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)
    return Drawing(figure, "The images", "Held-out images from each group.")


def metrics(run: Run) -> Drawing | None:
    """Draw each metric that no built-in probe reports, in a panel of its own."""
    names = custom_metrics(run.history)
    if "training_weighted_accuracy" not in run.history:  # A tracker then calls it "accuracy".
        names = [name for name in names if name != "accuracy"]
    if not names:
        return None
    drawn, (steps, shown) = names[:MAX_METRICS], shown_steps(run)
    columns = min(len(drawn), 3)
    rows = -(-len(drawn) // columns)
    figure = new_figure(height=0.4 + 1.8 * rows)
    for position, name in enumerate(drawn, start=1):
        axes = figure.add_subplot(rows, columns, position)
        values = run.history[name].to_numpy(float)[shown]
        axes.plot(steps, values, color=INK, marker="o", markersize=2.5)
        axes.set_title(textwrap.fill(printable(name)[:80], 84 // columns))
        run_axis(axes, run)
    caption = "What the added probes reported at each step."
    if len(names) > len(drawn):
        caption += f" These are the first {len(drawn)} of {len(names):,}; the history has all."
    return Drawing(figure, "Further metrics", caption)


def _short(names: list[str]) -> list[str]:
    return [name if len(name) <= 20 else name[:19] + "…" for name in names]
