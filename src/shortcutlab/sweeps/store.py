"""The sweep folder: a folder for each run, named by its key, and the latest grid's results.

Every write is under the folder's lock, so any number of sweeps can share it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from shortcutlab._core import storage
from shortcutlab._core.errors import InputError
from shortcutlab.runs import store as run_store
from shortcutlab.runs.results import ENDED, Run
from shortcutlab.sweeps.files import key_of
from shortcutlab.sweeps.results import Row, Sweep

FORMAT_VERSION = 1
DOCUMENT, TABLE, TABLE_CSV = "sweep.json", "table.parquet", "table.csv"
MARKDOWN, LATEX = "leaderboard.md", "leaderboard.tex"
RUNS, EARLIER = "runs", "earlier"

_RESULTS = (TABLE, TABLE_CSV, MARKDOWN, LATEX, "report.html", "figures")
_FIELDS = ("name", "keys", "difficulty_keys", "metric", "baseline")
_ROW_FIELDS = ("settings", "seed", "key", "error")


def check_folder(directory: Path, *, overwrite: bool) -> None:
    """Refuse a folder in which a sweep would replace what is not a sweep's."""
    try:
        storage.check_writable(directory, _RESULTS, overwrite=overwrite)
    except InputError:
        if not (directory / DOCUMENT).is_file():
            raise
        storage.check_writable(directory, (), overwrite=False)
    if (directory / run_store.DOCUMENT).exists():
        raise InputError(f"{directory} holds a single run. Choose another folder for the sweep.")
    if (directory / DOCUMENT).exists() and not overwrite:
        _read(directory)


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Wait for the folder's lock. One thread may take it again."""
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.resolve() / ".lock", is_singleton=True):
        yield


def find_run(runs: Path, key: str) -> Run | None:
    """Return a finished run without its arrays. One that is damaged counts as not done."""
    try:
        run = run_store.read_run(runs / key, arrays=False)
    except InputError:
        return None
    return run if run.status in ENDED else None


def keep_run(directory: Path, key: str, run: Run, *, overwrite: bool) -> Run:
    """Store a run, unless another sweep just has, and return it without its arrays."""
    folder = directory / RUNS / key
    with locked(directory):
        if not overwrite and (earlier := find_run(folder.parent, key)):
            return earlier
        if folder.exists():
            (folder / run_store.DOCUMENT).unlink(missing_ok=True)  # First, in case of a kill.
            shutil.rmtree(folder)
        run_store.save_run(run, folder)
    return replace(run, traces={}, task_arrays={}, weights={})


def save_plan(sweep: Sweep, directory: Path) -> None:
    """Make this grid the folder's latest. The results of another move to ``earlier/``."""
    body = {field: getattr(sweep, field) for field in _FIELDS}
    body["runs_folder"] = RUNS
    body["rows"] = [{field: getattr(row, field) for field in _ROW_FIELDS} for row in sweep.rows]
    with locked(directory):
        storage.remove_partial_files(directory)
        _set_aside(directory, {row.key for row in sweep.rows})
        storage.write_document(directory / DOCUMENT, body, kind="sweep", version=FORMAT_VERSION)
    sweep.directory = directory


def save_table(sweep: Sweep, directory: Path) -> None:
    storage.write_parquet(directory / TABLE, sweep.table)
    storage.write_csv(directory / TABLE_CSV, sweep.table)


def load_sweep(directory: str | os.PathLike[str]) -> Sweep:
    """Read a sweep folder, written by this release or any earlier one.

    The sweep may be unfinished or still at work: its missing runs have the status ``"pending"``.
    """
    directory = Path(directory).expanduser()
    if not (directory / DOCUMENT).is_file():
        raise InputError(f"{directory} is not a sweep folder: it has no {DOCUMENT}.")
    document = _read(directory)
    runs = directory / document["runs_folder"]
    rows = [Row(**{field: row[field] for field in _ROW_FIELDS}) for row in document["rows"]]
    for row in rows:
        row.run = find_run(runs, row.key)
        row.cached = row.run is not None
    return Sweep(**{field: document[field] for field in _FIELDS}, rows=rows, directory=directory)


def _read(directory: Path) -> dict[str, Any]:
    path, fields = directory / DOCUMENT, (*_FIELDS, "runs_folder", "rows")
    document = storage.read_document(path, kind="sweep", version=FORMAT_VERSION, fields=fields)
    for row in document["rows"] or [{}]:
        storage.check_fields(path, row, _ROW_FIELDS)
    return document


def _set_aside(directory: Path, keys: set[str]) -> None:
    """Keep the latest grid's results, unless ``keys`` has all its runs and so repeats them."""
    try:
        document = _read(directory)
    except InputError:
        return
    earlier_keys = [row["key"] for row in document["rows"]]
    if keys.issuperset(earlier_keys):
        return
    target = directory / EARLIER / key_of(earlier_keys)[:8]
    document["runs_folder"] = f"../../{RUNS}"
    storage.write_document(target / DOCUMENT, document, kind="sweep", version=FORMAT_VERSION)
    for path in (directory / name for name in _RESULTS):
        for file in [path] if path.is_file() else [f for f in path.glob("*") if f.is_file()]:
            moved = target / file.relative_to(directory)
            moved.parent.mkdir(exist_ok=True)
            file.replace(moved)
