"""The page of `reproduce`, and its table as files."""

from collections.abc import Container
from pathlib import Path

from shortcutlab._core.folders import ResultFolder
from shortcutlab._core.storage import write_csv, write_text
from shortcutlab.findings import summary as words
from shortcutlab.findings.figures import finding_figure
from shortcutlab.findings.results import Findings
from shortcutlab.findings.store import FORMAT, MARKDOWN, TABLE, read_findings
from shortcutlab.reports.pages import figure_uri, save_figure, write_page
from shortcutlab.reports.style import style


def write_report(directory: Path) -> Path:
    """Write the tables, figures and page of stored findings again."""
    return ResultFolder(directory, FORMAT).redraw(read_findings, draw_report)


def draw_report(findings: Findings, directory: Path, *, drawn: Container[str] = ()) -> Path:
    """Write the tables, figures and page. The figures ``drawn`` are in the findings' folder."""
    listed, figures = list(findings), {}
    write_csv(directory / TABLE, findings.table)
    write_text(directory / MARKDOWN, f"{words.as_markdown(listed)}\n{words.METHOD}\n")
    with style():
        for finding in (each for each in listed if each.panels):
            name = finding.name
            if name in drawn and findings.directory is not None:
                figures[name] = figure_uri(findings.directory, name)
            else:
                figures[name] = save_figure(finding_figure(finding.panels), directory, name)
    template = "findings/templates/findings.html"
    return write_page(directory, template, findings=listed, figures=figures, words=words)
