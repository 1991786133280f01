"""The figures of a run. Each function returns None if the run lacks what it would show."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from shortcutlab.reports.style import (
    CORE,
    INK,
    NOISE,
    PAGE_WIDTH,
    SERIES,
    SPURIOUS,
    new_figure,
    step_axis,
)
from shortcutlab.runs.results import Run
from shortcutlab.theory import optimal_spurious_margin

_BLOCK_COLOURS = np.array([CORE, SPURIOUS, NOISE])
_MAX_NEURONS = 300
_MAX_LAYERS = 6


def curves(run: Run) -> Figure | None:
    if run.history.empty:
        return None
    figure = new_figure(height=4.4)
    panels = figure.subplot_mosaic("AA;BC", height_ratios=[3, 2])
    lines = {
        "A": [
            ("core_correlation", "Core", CORE, "-"),
            ("spurious_correlation", "Spurious", SPURIOUS, "-"),
            ("decoded_core", "Decoded core", CORE, ":"),
            ("decoded_spurious", "Decoded spurious", SPURIOUS, ":"),
        ],
        "B": [
            ("training_weighted_accuracy", "As trained", NOISE, "-"),
            ("mean_group_accuracy", "Mean group", INK, ":"),
            ("worst_group_accuracy", "Worst group", INK, "-"),
        ],
        "C": [("loss", "Held out", INK, "-"), ("train_loss", "Training set", NOISE, "-")],
    }
    steps, shown = _steps(run)
    for key, label in (("A", "Correlation"), ("B", "Accuracy"), ("C", "Loss")):
        axes = panels[key]
        for column, name, colour, dashes in lines[key]:
            if column in run.history:
                values = run.history[column].to_numpy()[shown]
                marker = "o" if len(steps) < 3 else ""
                axes.plot(steps, values, dashes, color=colour, label=name, marker=marker)
        axes.set_ylabel(label)
        _step_axis(axes, run)
        _legend_above(axes)
    panels["A"].axhline(run.threshold, color=NOISE, linewidth=0.7, linestyle="--", zorder=1)
    panels["A"].set_ylim(min(panels["A"].get_ylim()[0], -0.05), 1.05)
    panels["B"].set_ylim(-0.05, 1.05)
    panels["C"].set_ylim(bottom=0)
    return figure


def fourier(run: Run) -> Figure | None:
    if "fourier" not in run.traces or "input_blocks" not in run.task_arrays:
        return None
    terms, blocks = run.task_arrays["fourier_terms"], run.task_arrays["input_blocks"]
    steps, shown = _steps(run)
    values, errors = run.traces["fourier"][shown], run.traces["fourier_error"][shown]
    spurious = terms[:, blocks == 1].any(axis=1) & ~terms[:, blocks != 1].any(axis=1)
    figure = new_figure(height=2.7)
    sides = ("Core terms", "Blues", ~spurious), ("Spurious terms", "Oranges", spurious)
    for axes, (title, shades, members) in zip(
        figure.subplots(1, 2, sharey=True), sides, strict=True
    ):
        degrees = terms[members].sum(axis=1)
        levels = np.unique(degrees)
        depths = np.linspace(0.35, 1, len(levels)) if len(levels) > 1 else [0.8]
        colours = dict(zip(levels, colormaps[shades](depths), strict=False))
        for degree, mean, error in zip(degrees, values.T[members], errors.T[members], strict=True):
            axes.plot(steps, mean, color=colours[degree], linewidth=1.2)
            if error.any():
                band = mean - 2 * error, mean + 2 * error
                axes.fill_between(steps, *band, color=colours[degree], alpha=0.15, linewidth=0)
        named = levels[np.unique(np.linspace(0, len(levels) - 1, 4).round().astype(int))]
        keys = [Line2D([], [], color=colours[level], label=f"Degree {level}") for level in named]
        axes.legend(handles=keys, loc="upper left")
        axes.set_title(title)
        _step_axis(axes, run)
    figure.axes[0].set_ylabel("Fourier coefficient of the margin")
    return figure


def margins(run: Run) -> Figure | None:
    """Draw the spurious margin beside what the theory makes of the measured core margin."""
    if "core_margin" not in run.history:
        return None
    steps, shown = _steps(run)
    core, spurious = (
        run.history[f"{name}_margin"].to_numpy()[shown] for name in ("core", "spurious")
    )
    figure = new_figure(height=2.4)
    axes = figure.add_subplot()
    axes.plot(steps, core, color=CORE, label="Core")
    axes.plot(steps, spurious, color=SPURIOUS, label="Spurious")
    # This is the task's strength if its features are unbiased, and has its odds ratio if not.
    masses = np.array(run.task["group_masses"])
    agree, differ = np.sqrt(masses[0, 0] * masses[1, 1]), np.sqrt(masses[0, 1] * masses[1, 0])
    if agree and differ and run.method.get("name") == "erm":  # Other methods have other losses.
        strength = agree / (agree + differ)
        best = [optimal_spurious_margin(strength=strength, core_margin=max(m, 0)) for m in core]
        axes.plot(steps, best, "--", color=INK, linewidth=1, label="Optimal spurious, in theory")
    axes.set_ylabel("Margin")
    _step_axis(axes, run)
    _legend_above(axes)
    return figure


def neurons(run: Run) -> Figure | None:
    """Draw every neuron's path in the plane of core against spurious, a panel for each layer."""
    layers = _layers(run)
    if not layers:
        return None
    columns = 2 if len(layers) in (1, 3) else 3
    rows = -(-(len(layers) + 1) // columns)
    figure = new_figure(height=rows * (2.9 if columns == 2 else 2.3))
    what = "Response to {}" if "unit_responses" in run.traces else "Mean |weight| on {}"
    for position, (title, sizes, sides) in enumerate(layers, start=1):
        axes = figure.add_subplot(rows, columns, position)
        some = slice(None, None, -(-sizes.shape[1] // _MAX_NEURONS))
        paths, colours = sizes[:, some, :2].transpose(1, 0, 2), _BLOCK_COLOURS[sides[-1, some]]
        axes.add_collection(LineCollection(list(paths), colors=colours, linewidths=0.6, alpha=0.45))
        axes.scatter(paths[:, -1, 0], paths[:, -1, 1], c=colours, s=7, zorder=3, linewidths=0)
        axes.set(title=title, xlabel=what.format("core"), ylabel=what.format("spurious"))
    axes = figure.add_subplot(rows, columns, len(layers) + 1)
    steps, shown = _steps(run)
    for block, name in enumerate(("Core", "Spurious", "Undecided")):
        counts = (layers[-1][2][shown] == block).sum(axis=1)
        axes.plot(steps, counts, color=_BLOCK_COLOURS[block], label=name)
    axes.set_ylabel("Neurons of the last hidden layer")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _legend_above(axes, columns=3 if columns == 2 else 2)
    _step_axis(axes, run)
    return figure


def weights(run: Run) -> Figure | None:
    """Draw each weight of the strongest core neuron and of the strongest spurious neuron."""
    if "input_weights" not in run.traces:
        return None
    sizes, sides = run.traces["layer1_weights"][-1], run.traces["layer1_subnetwork"][-1]
    present = [block for block in (0, 1) if (sides == block).any()]
    if not present:
        return None
    blocks = run.task_arrays["input_blocks"]
    steps, shown = _steps(run)
    figure = new_figure(height=2.5)
    panels = figure.subplots(1, len(present), sharey=True, squeeze=False)[0]
    for axes, block in zip(panels, present, strict=True):
        neuron = np.where(sides == block, sizes[:, block], -1).argmax()
        paths = [np.column_stack([steps, w]) for w in run.traces["input_weights"][shown, neuron].T]
        _step_axis(axes, run)
        colours = _BLOCK_COLOURS[blocks[::-1]]
        axes.add_collection(LineCollection(paths[::-1], colors=colours, linewidths=0.9))
        axes.autoscale_view()
        axes.set_title(f"Neuron {neuron}, a {('core', 'spurious')[block]} neuron")
    names = "Core input", "Spurious input", "Noise input"
    keys = [Line2D([], [], color=_BLOCK_COLOURS[i], label=names[i]) for i in np.unique(blocks)]
    panels[0].legend(handles=keys, loc="upper left")
    panels[0].set_ylabel("Weight")
    return figure


def minority(run: Run) -> Figure | None:
    """Draw how well each way of guessing finds the minority, at each step."""
    if "errors_jaccard" not in run.history:
        return None
    guesses = {"errors": "Errors (JTT)", "clusters": "Clusters (SPARE)", "loss": "Highest loss"}
    steps, shown = _steps(run)
    figure = new_figure(height=2.4)
    scores = "jaccard", "containment", "recall"
    for axes, score in zip(figure.subplots(1, 3, sharey=True), scores, strict=True):
        for (guess, name), colour in zip(guesses.items(), SERIES[2:], strict=False):
            axes.plot(steps, run.history[f"{guess}_{score}"][shown], color=colour, label=name)
        axes.set(title=score.capitalize(), ylim=(-0.05, 1.05))
        _step_axis(axes, run)
    figure.legend(handles=axes.lines, loc="outside upper left", ncols=3)
    return figure


def samples(run: Run) -> Figure | None:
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
    return figure


def _layers(run: Run) -> list[tuple[str, NDArray[Any], NDArray[Any]]]:
    traces = run.traces
    if "unit_responses" in traces:
        return [("Units before the head", traces["unit_responses"], traces["unit_subnetwork"])]
    depth = sum(f"layer{number}_weights" in traces for number in range(1, len(traces) + 1))
    numbers = np.unique(np.linspace(1, depth, min(depth, _MAX_LAYERS - 1)).round().astype(int))
    return [
        (f"Hidden layer {n}", traces[f"layer{n}_weights"], traces[f"layer{n}_subnetwork"])
        for n in numbers
    ]


def _is_log(run: Run) -> bool:
    """Tell whether the probes crowd towards the start, as log-spaced ones do."""
    gaps = np.diff(run.history["step"])
    return len(gaps) > 2 and bool(gaps.max() > 4 * gaps[0])


def _steps(run: Run) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the steps to draw and their rows. A log axis has no place for step 0."""
    steps = run.history["step"].to_numpy()
    shown = steps >= (1 if _is_log(run) else 0)
    return steps[shown], shown


def _step_axis(axes: Axes, run: Run) -> None:
    step_axis(axes, log=_is_log(run))


def _legend_above(axes: Axes, *, columns: int = 4) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.1,
        borderpad=0.1,
        columnspacing=1,
        handlelength=1.5,
        handletextpad=0.5,
    )


def _short(names: list[str]) -> list[str]:
    return [name if len(name) <= 20 else name[:19] + "…" for name in names]
