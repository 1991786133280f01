"""Exchange several files of a folder at once: all of them or, after an error or a kill, none.

A journal names the files. The old ones move aside, the new ones move in, and deleting the journal
completes the swap. Whoever finds a journal later moves everything back.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from shortcutlab._core import storage
from shortcutlab._core.errors import InputError

HIDDEN = ".shortcutlab"
_JOURNAL, _OLD, _LOCK = f"{HIDDEN}/swap.json", f"{HIDDEN}/old", f"{HIDDEN}/swap.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for the brief lock under which a folder's files change. A thread may take it again."""
    with storage.writing(folder):
        (folder / HIDDEN).mkdir(exist_ok=True)
        lock = FileLock(folder.resolve() / _LOCK, is_singleton=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def swap(folder: Path, source: Path, incoming: Sequence[str], outgoing: Sequence[str]) -> None:
    """Remove ``outgoing`` and move ``incoming`` in from ``source``, a folder within ``folder``."""
    with locked(folder):
        shutil.rmtree(folder / _OLD, ignore_errors=True)
        plan = {"source": source.relative_to(folder).as_posix(), "incoming": incoming}
        storage.write_document(folder / _JOURNAL, plan, kind="swap", version=1)
        try:
            for name in outgoing:
                _move(folder / name, folder / _OLD / name)
            for name in incoming:
                _move(source / name, folder / name)
        except BaseException:
            with suppress(OSError):  # The journal then stays, for the next reader or writer.
                _undo(folder)
            raise
        (folder / _JOURNAL).unlink()
        shutil.rmtree(folder / _OLD, ignore_errors=True)
    for parent in sorted({p for name in outgoing for p in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # It is not empty.
            (folder / parent).rmdir()


def recover(folder: Path) -> bool:
    """Wait for a swap that is under way, or undo one that was cut off. Tell if there was one."""
    if not (folder / _JOURNAL).exists():
        return False
    with storage.writing(folder), locked(folder):
        if (folder / _JOURNAL).exists():
            _undo(folder)
    return True


def check_inside(names: Sequence[str], listed_in: Path) -> None:
    """Refuse names that lead out of a folder, which may have come from someone else."""
    if any(Path(name).anchor or ".." in Path(name).parts for name in names):
        raise InputError(f"{listed_in} is damaged: it names files outside its folder.")


def remove_if_unused(folder: Path) -> None:
    """Delete a folder that holds nothing but our locks and an empty list of files."""
    if folder.is_dir() and {path.name for path in folder.iterdir()} <= {HIDDEN, ".lock"}:
        shutil.rmtree(folder)


def files_in(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _undo(folder: Path) -> None:
    journal = folder / _JOURNAL
    plan = storage.read_document(journal, kind="swap", version=1, fields=("source", "incoming"))
    check_inside([plan["source"], *plan["incoming"]], journal)
    source = folder / plan["source"]
    for name in reversed(plan["incoming"]):
        if not (source / name).exists() and (folder / name).exists():
            _move(folder / name, source / name)
    for name in files_in(folder / _OLD):
        _move(folder / _OLD / name, folder / name)
    journal.unlink()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)
