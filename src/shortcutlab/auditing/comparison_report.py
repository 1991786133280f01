"""The report of a comparison, drawn from its stored results."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from shortcutlab.auditing.figures import Dot, dot_figure
from shortcutlab.auditing.store import COMPARISON, redraw
from shortcutlab.auditing.summary import (
    ACCURACIES,
    MAX_DRAWN,
    MAX_LISTED,
    RATES,
    group_name,
    least_accurate,
    value_name,
)
from shortcutlab.reports.pages import save_figure, write_page
from shortcutlab.reports.style import CORE, INK, style

_FIELDS = (
    "models",
    "verdict",
    "summary",
    "warnings",
    "rows",
    "before",
    "after",
    "change",
    "groups",
)


def write_report(directory: Path) -> Path:
    """Draw the report of the comparison in ``directory`` again, and return its path."""
    return redraw(directory, COMPARISON, draw_report)


def draw_report(directory: Path, stage: Path) -> None:
    """Write the page and figure of the comparison in ``directory`` into ``stage``."""
    found = COMPARISON.read_document(directory, _FIELDS)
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
        accuracies=ACCURACIES,
        rates=RATES,
        listed=[groups[at] for at in least_accurate(lower, MAX_LISTED)],
        most_drawn=MAX_DRAWN,
        most_listed=MAX_LISTED,
        group_name=group_name,
        value_name=value_name,
    )


def _groups(groups: list[tuple[Any, Any]], models: list[str]) -> Figure:
    dots = []
    for row, (old, new) in enumerate(groups):
        dots.append(Dot(row, old["accuracy"], old["interval"], INK, models[0], -0.15, True))
        dots.append(Dot(row, new["accuracy"], new["interval"], CORE, models[1], 0.15))
    return dot_figure([group_name(old) for old, _ in groups], dots, axis="Accuracy")
