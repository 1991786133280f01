"""The report of an audit, drawn from its stored results."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from shortcutlab.auditing.figures import Dot, dot_figure
from shortcutlab.auditing.store import AUDIT, examples_for_page, redraw
from shortcutlab.auditing.summary import (
    ACCURACIES,
    FOR_PAGES,
    MAX_DRAWN,
    MAX_LISTED,
    group_name,
    least_accurate,
)
from shortcutlab.reports.pages import save_figure, write_page
from shortcutlab.reports.style import CORE, SPURIOUS, style

_MAX_ATTRIBUTES_DRAWN = 6
_FIELDS = (
    *("verdict", "summary", "warnings", "rows", *ACCURACIES, "intervals"),
    *("worst_group", "groups", "empty_groups", "attributes", "suspects"),
)


def write_report(directory: Path) -> Path:
    """Draw the report of the audit in ``directory`` again, and return its path."""
    return redraw(directory, AUDIT, draw_report)


def draw_report(directory: Path, stage: Path) -> None:
    """Write the page and figures of the audit in ``directory`` into ``stage``."""
    audit = AUDIT.read_document(directory, _FIELDS)
    figures = {}
    with style():
        if audit["accuracy"] is not None:
            figures["groups"] = save_figure(_groups(audit), stage, "groups")
        if audit["attributes"]:
            figures["correlations"] = save_figure(_correlations(audit), stage, "correlations")
    write_page(
        stage,
        "auditing/templates/audit.html",
        audit=audit,
        figures=figures,
        listed=[audit["groups"][at] for at in least_accurate(audit["groups"], MAX_LISTED)],
        examples=examples_for_page(directory, audit, "group"),
        **FOR_PAGES,
    )


def _groups(audit: dict[str, Any]) -> Figure:
    groups = [audit["groups"][at] for at in least_accurate(audit["groups"], MAX_DRAWN)]
    dots = [
        Dot(row, g["accuracy"], g["interval"], SPURIOUS if g == audit["worst_group"] else CORE)
        for row, g in enumerate(groups)
    ]
    return dot_figure([group_name(group) for group in groups], dots, axis="Accuracy")


def _correlations(audit: dict[str, Any]) -> Figure:
    names: list[str] = []
    dots = []
    for finding in audit["attributes"][:_MAX_ATTRIBUTES_DRAWN]:
        name, limits = finding["name"], finding["intervals"]
        core = "Core" if len(audit["attributes"]) == 1 else f"Core, balanced by {name}"
        for feature, title, colour in (
            ("core", core, CORE),
            ("spurious", f"Spurious: {name}", SPURIOUS),
        ):
            used, decoded = f"{feature}_correlation", f"decoded_{feature}"
            if used in limits:
                dots.append(
                    Dot(len(names), finding[used], limits[used], colour, "The model", -0.15)
                )
            if decoded in limits:
                value, legend = finding[decoded], "Decoded from its embeddings"
                dots.append(Dot(len(names), value, limits[decoded], colour, legend, 0.15, True))
            if used in limits or decoded in limits:
                names.append(title)
    lowest = min(0, *(dot.interval[0] for dot in dots))
    return dot_figure(names, dots, axis="Correlation on group-balanced rows", lowest=lowest)
