"""Self-contained HTML pages, and the figure files beside them."""

import base64
import json
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from shortcutlab._core.storage import atomic, write_text
from shortcutlab._version import __version__
from shortcutlab.reports.style import style

REPORT = "report.html"
FIGURES = "figures"


def save_figure(figure: Figure, directory: Path, name: str) -> str:
    """Write ``figures/<name>.png`` and ``.pdf``, and return the PNG as a URI for a page."""
    png = directory / FIGURES / f"{name}.png"
    with warnings.catch_warnings():
        # Tables on the page show such names in the browser's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # Lay out once, not once more for each file.
        with atomic(png) as scratch:
            figure.savefig(scratch, format="png", dpi=200, pil_kwargs={"compress_level": 3})
        with atomic(png.with_suffix(".pdf")) as scratch:
            figure.savefig(scratch, format="pdf", dpi=200, metadata={"CreationDate": None})
    return figure_uri(directory, name)


def figure_uri(directory: Path, name: str) -> str:
    """Return a saved figure as a URI for a page, or an empty text if there is none."""
    png = directory / FIGURES / f"{name}.png"
    if not png.is_file():
        return ""
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()


def remove_figure(directory: Path, name: str) -> None:
    for suffix in ("png", "pdf"):
        (directory / FIGURES / f"{name}.{suffix}").unlink(missing_ok=True)


def save_figures(
    drawers: Iterable[Callable[[Any], Figure | None]], result: object, directory: Path
) -> dict[str, str]:
    """Save what each function draws of ``result`` under the function's name, and return URIs.

    With a ``result`` of None there is nothing to draw, and the figures are only removed.
    """
    figures = {}
    with style():
        for draw in drawers:
            if result is not None and (figure := draw(result)):
                figures[draw.__name__] = save_figure(figure, directory, draw.__name__)
            else:  # Results that these replaced may have had it.
                remove_figure(directory, draw.__name__)
    return figures


def write_page(directory: Path, template: str, **values: Any) -> Path:
    """Fill a template, escaping every value, and write it as the folder's report."""
    page = _templates().get_template(template).render(version=__version__, **values)
    write_text(directory / REPORT, page)
    return directory / REPORT


def number(value: float | None, digits: int = 2) -> str:
    """Return a measured value for people to read: a true minus sign, and a dash for none."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:z,.{digits}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting's dotted key, and its value as text."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shortcutlab", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    return environment
