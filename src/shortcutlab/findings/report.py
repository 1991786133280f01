"""The page of `reproduce`, and its table as files."""

from pathlib import Path

from shortcutlab._core.storage import write_csv, write_text
from shortcutlab.findings import summary as words
from shortcutlab.findings.figures import finding_figure
from shortcutlab.findings.results import Findings, load_findings
from shortcutlab.reports.pages import FIGURES, REPORT, figure_uri, save_figure, write_page
from shortcutlab.reports.style import style

MARKDOWN, TABLE = "findings.md", "findings.csv"
FILES = (MARKDOWN, TABLE, REPORT, FIGURES)


def write_findings_report(
    directory: Path, findings: Findings | None = None, *, redraw: bool = True
) -> Path:
    """Write the tables, figures and page. Without ``redraw``, only missing figures are drawn."""
    findings = load_findings(directory) if findings is None else findings
    listed, figures = list(findings), {}
    write_csv(directory / TABLE, findings.table)
    write_text(directory / MARKDOWN, f"{words.as_markdown(listed)}\n{words.METHOD}\n")
    with style():
        for finding in (each for each in listed if each.panels):
            name = finding.name
            kept = not redraw and figure_uri(directory, name)
            figures[name] = kept or save_figure(finding_figure(finding.panels), directory, name)
    return write_page(
        directory, "findings/templates/findings.html", findings=listed, figures=figures, words=words
    )
