"""The page of a run."""

from pathlib import Path

from shortcutlab.probes.neurons import LEAD
from shortcutlab.reports.pages import dotted, save_figures, write_page
from shortcutlab.runs import figures as run_figures
from shortcutlab.runs.results import Run
from shortcutlab.runs.store import load_run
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


def write_run_report(directory: Path, run: Run | None = None) -> Path:
    """Draw the report and figures of the run in ``directory``; pass ``run`` to spare reading it."""
    run = run or load_run(directory)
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
