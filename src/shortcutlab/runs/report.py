"""The page of a run."""

from pathlib import Path

from shortcutlab._core.folders import ResultFolder
from shortcutlab.probes.neurons import LEAD
from shortcutlab.reports.pages import dotted, save_figures, write_page
from shortcutlab.runs import figures as run_figures
from shortcutlab.runs.results import Run
from shortcutlab.runs.store import FORMAT, read_run
from shortcutlab.runs.summary import effort, summarise

_FIGURES = (
    run_figures.curves,
    run_figures.samples,
    run_figures.fourier,
    run_figures.margins,
    run_figures.neurons,
    run_figures.weights,
    run_figures.minority,
)


def write_report(directory: Path) -> Path:
    """Draw the report and figures of a stored run again."""
    return ResultFolder(directory, FORMAT).redraw(read_run, draw_report)


def draw_report(run: Run, directory: Path) -> Path:
    return write_page(
        directory,
        "runs/templates/run.html",
        run=run,
        effort=effort(run),
        summary=summarise(run),
        figures=save_figures(_FIGURES, run, directory),
        groups=run.groups.to_dict("records"),
        settings=list(dotted(run.specification)),
        notes=list(dotted(run.method.get("notes", {}))),
        lead=LEAD,
    )
