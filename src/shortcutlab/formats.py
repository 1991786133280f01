"""Redraw the report of any folder of results."""

import os
from pathlib import Path

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError

# The file that marks a kind of folder, and the function that draws its report from the folder.
_WRITERS = {
    "run.json": "shortcutlab.runs.report:write_run_report",
    "sweep.json": "shortcutlab.sweeps.report:write_sweep_report",
    "orders.json": "shortcutlab.ordering.report:write_orders_report",
    "findings.json": "shortcutlab.findings.report:write_findings_report",
    "audit.json": "shortcutlab.auditing.audit_report:write_report",
    "repair.json": "shortcutlab.auditing.repair_report:write_report",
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
