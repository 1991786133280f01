"""The run folder. Each file is written atomically, and ``run.json`` last."""

import os
from pathlib import Path

import numpy as np

from shortcutlab._core import storage
from shortcutlab._core.claims import FolderKind
from shortcutlab._core.errors import InputError
from shortcutlab.learners.base import Arrays
from shortcutlab.runs.results import Run

FORMAT_VERSION = 1
DOCUMENT, HISTORY, HISTORY_CSV = "run.json", "history.parquet", "history.csv"
CHECKPOINT = "checkpoint.npz"

_ARRAY_FILES = {"traces": "traces.npz", "task_arrays": "task.npz", "weights": "weights.npz"}
_FIELDS = (
    *("name", "status", "backend", "steps", "seconds", "fingerprint"),
    *("specification", "task", "versions", "method"),
)
_RESULT_FILES = (HISTORY, HISTORY_CSV, *_ARRAY_FILES.values())
FILES = (DOCUMENT, *_RESULT_FILES, CHECKPOINT, "report.html", "figures")


def save_run(run: Run, directory: Path) -> None:
    if len(run.history):
        storage.write_parquet(directory / HISTORY, run.history)
        storage.write_csv(directory / HISTORY_CSV, run.history)
    for field, name in _ARRAY_FILES.items():
        if arrays := getattr(run, field):
            storage.write_arrays(directory / name, arrays)
    body = {field: getattr(run, field) for field in _FIELDS}
    body["files"] = [name for name in _RESULT_FILES if (directory / name).exists()]
    storage.write_document(directory / DOCUMENT, body, kind="run", version=FORMAT_VERSION)
    run.directory = directory


def load_run(directory: str | os.PathLike[str]) -> Run:
    """Read a run folder, written by this release or any earlier one."""
    return read_run(Path(directory).expanduser(), arrays=True)


def read_run(directory: Path, *, arrays: bool) -> Run:
    """Read a run, perhaps without its traces and weights, which may be large."""
    if not (directory / DOCUMENT).is_file():
        raise InputError(f"{directory} is not a run folder: it has no {DOCUMENT}.")
    document = storage.read_document(
        directory / DOCUMENT, kind="run", version=FORMAT_VERSION, fields=(*_FIELDS, "files")
    )
    run = Run(**{field: document[field] for field in _FIELDS}, directory=directory)
    for field, name in _ARRAY_FILES.items():
        if arrays and name in document["files"]:
            setattr(run, field, storage.read_arrays(directory / name))
        elif name in document["files"] and not (directory / name).is_file():
            raise InputError(f"{directory / name} is missing.")
    if HISTORY in document["files"]:
        run.history = storage.read_parquet(directory / HISTORY)
    return run


def clear(directory: Path) -> None:
    """Delete the run in a folder that has been claimed, and no file of the user's."""
    for name in (DOCUMENT, *_RESULT_FILES, CHECKPOINT, "report.html"):
        (directory / name).unlink(missing_ok=True)


claim = FolderKind(DOCUMENT, FILES, load_run, clear).claim


def save_checkpoint(directory: Path, state: Arrays, *, seconds: float) -> None:
    head = {"format_version": np.array(FORMAT_VERSION), "seconds": np.array(seconds)}
    storage.write_arrays(directory / CHECKPOINT, {**head, **state})


def load_checkpoint(directory: Path) -> Arrays | None:
    if not (directory / CHECKPOINT).is_file():
        return None
    try:
        return storage.read_arrays(directory / CHECKPOINT)
    except InputError as error:
        raise InputError(f"{error} Delete it to start the run again.") from error
