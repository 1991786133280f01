"""Redraw the report of any folder of results."""

import os
from pathlib import Path

from shortcutlab import plugins
from shortcutlab.errors import InputError

# The file that marks a kind of folder, and the function that draws its report from the folder.
_WRITERS = {
    "run.json": "shortcutlab.reports.run_report:write_run_report",
    "sweep.json": "shortcutlab.reports.sweep:write_sweep_report",
    "orders.json": "shortcutlab.reports.orders:write_orders_report",
    "findings.json": "shortcutlab.reports.findings:write_findings_report",
    "audit.json": "shortcutlab.reports.audit:write_report",
    "repair.json": "shortcutlab.reports.repair:write_report",
}


def report(directory: str | os.PathLike[str]) -> Path:
    """Draw the report and figures of stored results again, and return the path of the page."""
    directory = Path(directory).expanduser()
    if not directory.is_dir():
        raise InputError(f"There is no folder {directory}.")
    if markers := marked_by(directory):
        path: Path = plugins.resolve(_WRITERS[markers[0]])(directory)
        return path
    raise InputError(f"{directory} holds no results: it has no {' or '.join(_WRITERS)}.")


def marked_by(directory: Path) -> list[str]:
    """Return the files in a folder that mark it as holding results."""
    return [marker for marker in _WRITERS if (directory / marker).is_file()]
