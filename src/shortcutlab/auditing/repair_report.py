"""The report of a repair, drawn from its stored results."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from shortcutlab.auditing.figures import Dot, dot_figure
from shortcutlab.auditing.store import REPAIR, redraw
from shortcutlab.auditing.summary import (
    FOR_PAGES,
    MAX_DRAWN,
    MAX_LISTED,
    METHODS,
    group_name,
    least_accurate,
)
from shortcutlab.reports.pages import save_figure, write_page
from shortcutlab.reports.style import CORE, NOISE, style

Pair = tuple[dict[str, Any], dict[str, Any]]

_FIELDS = (
    *("verdict", "summary", "warnings", "before", "after", "change"),
    *("method", "baseline", "labels_used", "evaluation", "rows", "settings"),
)


def write_report(directory: Path) -> Path:
    """Draw the report of the repair in ``directory`` again, and return its path."""
    return redraw(directory, REPAIR, draw_report)


def draw_report(directory: Path, stage: Path) -> None:
    """Write the page and figures of the repair in ``directory`` into ``stage``."""
    repair = REPAIR.read_document(directory, _FIELDS)
    before, after = repair["before"]["groups"], repair["after"]["groups"]

    def pairs(most: int) -> list[Pair]:
        chosen = {*least_accurate(before, most // 2), *least_accurate(after, most // 2)}
        shown = range(len(before)) if len(before) <= most else sorted(chosen)
        return [(before[at], after[at]) for at in shown]

    with style():
        figure = save_figure(_groups(pairs(MAX_DRAWN)), stage, "repair")
    write_page(
        stage,
        "auditing/templates/repair.html",
        repair=repair,
        figure_uri=figure,
        method=METHODS[repair["method"]],
        listed=pairs(MAX_LISTED),
        **FOR_PAGES,
    )


def _groups(pairs: list[Pair]) -> Figure:
    dots = []
    for row, (old, new) in enumerate(pairs):
        dots.append(Dot(row, old["accuracy"], old["interval"], NOISE, "Before", -0.15))
        dots.append(Dot(row, new["accuracy"], new["interval"], CORE, "After", 0.15))
    return dot_figure([group_name(old) for old, _ in pairs], dots, axis="Accuracy")
