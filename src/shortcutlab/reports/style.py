"""One look for every figure, on screen and in a paper. Matplotlib loads only when one is drawn."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
CORE, SPURIOUS, NOISE, INK = "#0072B2", "#D55E00", "#999999", "#222222"
SERIES = (CORE, SPURIOUS, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK, NOISE)

PAGE_WIDTH = 7.0  # Inches: the text width of a two-column paper.

_STYLE = {
    "font.family": "DejaVu Sans",
    "figure.dpi": 200,  # That of the PNG, so that text is measured once for layout and drawing.
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A class called "$5 to $10" is text.
}


@contextmanager
def style() -> Iterator[None]:
    """Draw and save figures inside this, which leaves the user's own settings as they were."""
    import matplotlib.style

    with matplotlib.style.context(["default", _STYLE]), ExitStack() as stack:
        if gc.isenabled():  # Drawing makes so many objects that collecting them slows it down.
            gc.disable()
            stack.callback(gc.enable)
        yield


def new_figure(*, height: float, width: float = PAGE_WIDTH) -> "Figure":
    """Return a figure that needs no display and that pyplot does not know of."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def step_axis(axes: "Axes", *, log: bool = True) -> None:
    """Make the horizontal axis one of training steps."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

    if log:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        span = high / low if axes.has_data() else float("inf")
        within_decade = (1, 2, 3, 5, 7) if span < 10 else (1, 3) if span < 100 else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=within_decade, numticks=9))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda step, _: short_count(step)))
    axes.set_xlabel("Step")


def short_count(count: float) -> str:
    """Return a count as it fits under a tick.

    >>> short_count(250_000)
    '250k'
    """
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"
