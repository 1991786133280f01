"""The figure of a perceptron's boundary passing through classifiers of rising order."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from shortcutlab._core.errors import InputError
from shortcutlab.reports.style import INK, NOISE, SERIES, new_figure, style
from shortcutlab.stats.metrics import Floats
from shortcutlab.theory import Rectangles

__all__ = ["perceptron_figure"]

_COLOURS = dict(zip(("naive", "discriminant", "corrected", "oracle"), SERIES, strict=False))
_TIMES = np.geomspace(1e-2, 1e6, 161)
_TIMES_PER_DECADE = 20


def perceptron_figure(data: Rectangles | None = None, *, activation: str = "tanh") -> Figure:
    """Draw the exact gradient flow on two-dimensional ``data`` against the four classifiers.

    The left panel shows the boundary once a decade. The right shows its angle over time, beside the
    flows truncated at orders 0, 1 and 3.

    >>> perceptron_figure().axes[1].get_title(loc="left")
    'Its angle to the oracle'
    """
    data = data or Rectangles()
    if len(data.centre) != 2:
        raise InputError(f"The figure needs two dimensions, and the data have {len(data.centre)}.")
    classifiers, path = data.classifiers(), data.flow(_TIMES, activation=activation).w
    with style():
        figure = new_figure(height=3.2)
        plane, angles = figure.subplots(1, 2, width_ratios=[2, 3])
        _draw_plane(plane, data, classifiers, path)
        _draw_angles(angles, data, classifiers, path, activation)
    return figure


def _draw_plane(
    axes: Axes, data: Rectangles, classifiers: Mapping[str, Floats], path: Floats
) -> None:
    centre, half = np.array(data.centre), np.array(data.half_widths)
    for sign in (1, -1):
        x, y = sign * centre - half
        axes.add_patch(Rectangle((x, y), 2 * half[0], 2 * half[1], color=NOISE, alpha=0.18, lw=0))
        name = f"y = {sign:+}".replace("-", "−")
        axes.text(sign * (centre[0] + half[0] / 3), sign * centre[1] * 2, name, ha="center")
    for w in path[::_TIMES_PER_DECADE]:
        axes.axline((0, 0), (-w[1], w[0]), color=INK, linewidth=0.5, alpha=0.5)
    for name, w in classifiers.items():
        axes.axline((0, 0), (-w[1], w[0]), color=_COLOURS[name])
    width, height = 1.08 * (np.abs(centre) + half)
    axes.set(xlim=(-width, width), ylim=(-height, height), xlabel="x₁", ylabel="x₂")
    axes.set_title("The boundary, once a decade")
    axes.grid(False)


def _draw_angles(
    axes: Axes, data: Rectangles, classifiers: Mapping[str, Floats], path: Floats, activation: str
) -> None:
    for name, w in classifiers.items():
        angle = float(data.angle(w))
        axes.axhline(angle, color=_COLOURS[name], linewidth=1.1)
        axes.annotate(
            f" {name}\n {data.error(w):.2%} wrong",
            (1, angle),
            xycoords=("axes fraction", "data"),
            color=_COLOURS[name],
            va={"discriminant": "bottom", "corrected": "top"}.get(name, "center"),
            fontsize=7.5,
        )
    axes.plot(_TIMES, data.angle(path), color=INK, label="Exact flow", zorder=3)
    for order, dashes in ((0, (1, 2)), (1, (4, 2)), (3, (6, 1.5, 1, 1.5))):
        flow = data.flow(_TIMES, activation=activation, order=order)
        fate = "" if flow.diverged_at is None else f", blows up at {flow.diverged_at:.3g}"
        label = f"Order {order}{fate}"
        axes.plot(_TIMES, data.angle(flow.w), color=INK, lw=1, dashes=dashes, label=label)
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yticks([0, 1, 3, 10, 30, 90], [f"{angle}°" for angle in (0, 1, 3, 10, 30, 90)])
    axes.set(xscale="log", xlim=(_TIMES[0], _TIMES[-1]), ylim=(-0.15, 100), xlabel="Time")
    axes.set_xticks([0.01, 1, 100, 1e4, 1e6], ["0.01", "1", "100", "10k", "1M"])
    axes.minorticks_off()
    axes.set_title("Its angle to the oracle")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 0.06))
