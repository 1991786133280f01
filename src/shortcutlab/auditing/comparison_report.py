"""The report of a comparison, drawn from its stored results."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from shortcutlab.auditing.compared import Comparison
from shortcutlab.auditing.figures import Dot, dot_figure
from shortcutlab.auditing.store import COMPARISON, redraw
from shortcutlab.auditing.summary import (
    FOR_PAGES,
    MAX_DRAWN,
    MAX_LISTED,
    group_name,
    least_accurate,
)
from shortcutlab.reports.pages import save_figure, write_page
from shortcutlab.reports.style import CORE, INK, style


def write_report(directory: Path) -> Path:
    """Draw the report of the comparison in ``directory`` again, and return its path."""
    return redraw(directory, COMPARISON, draw_report)


def draw_report(directory: Path, stage: Path) -> None:
    """Write the page and figure of the comparison in ``directory`` into ``stage``."""
    found = COMPARISON.read_document(directory, [each.name for each in fields(Comparison)])
    groups = list(
        zip(found["before"]["groups"], found["after"]["groups"], found["groups"], strict=True)
    )
    lower = [min(group[:2], key=lambda side: side["accuracy"]) for group in groups]
    with style():
        drawn = [groups[at][:2] for at in least_accurate(lower, MAX_DRAWN)]
        figure = save_figure(_groups(drawn, found["models"]), stage, "comparison")
    write_page(
        stage,
        "auditing/templates/comparison.html",
        comparison=found,
        figure_uri=figure,
        listed=[groups[at] for at in least_accurate(lower, MAX_LISTED)],
        **FOR_PAGES,
    )


def _groups(groups: list[tuple[Any, Any]], models: list[str]) -> Figure:
    dots = []
    for row, (old, new) in enumerate(groups):
        dots.append(Dot(row, old["accuracy"], old["interval"], INK, models[0], -0.15, True))
        dots.append(Dot(row, new["accuracy"], new["interval"], CORE, models[1], 0.15))
    return dot_figure([group_name(old) for old, _ in groups], dots, axis="Accuracy")
