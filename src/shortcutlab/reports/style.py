"""One look for every figure, on screen and in a paper."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib as mpl
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from shortcutlab._core.storage import atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
CORE, SPURIOUS, NOISE, INK = "#0072B2", "#D55E00", "#999999", "#222222"
SERIES = (CORE, SPURIOUS, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK, NOISE)

PAGE_WIDTH = 7.0  # Inches: the text width of a two-column paper.

_STYLE = {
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
    with mpl.rc_context():
        mpl.style.use(["default", _STYLE, {"font.family": _font()}])
        yield


@cache
def _font() -> str:
    """Return Matplotlib's DejaVu Sans, if possible as a copy without its typesetting tables.

    Labels need none of them, and cutting them down for each PDF is a fifth of a report's time.
    """
    path = Path(mpl.get_cachedir()) / f"shortcutlab-sans-{mpl.__version__}.ttf"
    try:
        if not path.exists():
            from fontTools.ttLib import TTFont

            with TTFont(Path(mpl.get_data_path()) / "fonts/ttf/DejaVuSans.ttf") as font:
                for table in {"GPOS", "GSUB", "GDEF", "MATH"} & set(font.keys()):
                    del font[table]
                with atomic(path) as scratch:
                    font.save(scratch)
    except OSError:
        return "DejaVu Sans"
    fontManager.ttflist.append(FontEntry(str(path), name=path.stem, size="scalable"))
    return path.stem


def new_figure(*, height: float, width: float = PAGE_WIDTH) -> Figure:
    """Return a figure that needs no display and that pyplot does not know of."""
    return Figure(figsize=(width, height), layout="constrained")


def step_axis(axes: Axes, *, log: bool = True) -> None:
    """Make the horizontal axis one of training steps."""
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=9))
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
