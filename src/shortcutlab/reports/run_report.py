"""The page of a run."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from shortcutlab.experiments.results import Run
from shortcutlab.experiments.store import load_run
from shortcutlab.probes.neurons import LEAD
from shortcutlab.reports import run_figures
from shortcutlab.reports.pages import FIGURES, save_figure, write_page
from shortcutlab.reports.style import style
from shortcutlab.reports.summary import effort, summarise

_FIGURES = (
    run_figures.curves,
    run_figures.samples,
    run_figures.fourier,
    run_figures.margins,
    run_figures.neurons,
    run_figures.weights,
    run_figures.minority,
)


def write_run_report(directory: Path, run: Run | None = None) -> Path:
    """Draw the report and figures of the run in ``directory``; pass ``run`` to spare reading it."""
    run = run or load_run(directory)
    figures = {}
    with style():
        for draw in _FIGURES:
            if figure := draw(run):
                figures[draw.__name__] = save_figure(figure, directory, draw.__name__)
            else:  # A run that this one replaced may have had it.
                for suffix in ("png", "pdf"):
                    (directory / FIGURES / f"{draw.__name__}.{suffix}").unlink(missing_ok=True)
    return write_page(
        directory,
        "run.html",
        run=run,
        effort=effort(run),
        summary=summarise(run),
        figures=figures,
        groups=run.groups.to_dict("records"),
        settings=list(dotted(run.specification)),
        notes=list(dotted(run.method.get("notes", {}))),
        lead=LEAD,
    )


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)
