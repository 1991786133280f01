"""Hold a folder for one experiment, which alone may resume what the folder has."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from filelock import FileLock, Timeout

from shortcutlab._core import storage
from shortcutlab._core.errors import InputError


class _Fingerprinted(Protocol):
    fingerprint: str


_Result = TypeVar("_Result", bound=_Fingerprinted)


@dataclass(frozen=True)
class FolderKind(Generic[_Result]):
    """A kind of folder: the ``document`` that marks it, and all the ``names`` written in it."""

    document: str
    names: Sequence[str]
    load: Callable[[Path], _Result]
    clear: Callable[[Path], None]

    @contextmanager
    def claim(
        self, directory: Path, fingerprint: str, *, overwrite: bool
    ) -> Iterator[_Result | None]:
        """Hold ``directory``, and yield what it already has of this experiment, if anything."""
        marker = directory / self.document
        storage.check_writable(directory, self.names, overwrite=overwrite or marker.is_file())
        with held(directory):
            if overwrite:
                self.clear(directory)
            earlier = self.load(directory) if marker.is_file() else None
            if earlier is not None and earlier.fingerprint != fingerprint:
                raise InputError(
                    f"{directory} holds results of other settings, data or code. Choose another "
                    "folder, or replace them with --overwrite (overwrite=True in Python)."
                )
            yield earlier


@contextmanager
def held(directory: Path) -> Iterator[None]:
    """Be the only writer of a folder, or refuse at once."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = FileLock(directory / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing to {directory}.") from None
    try:
        storage.remove_partial_files(directory)
        yield
    finally:
        lock.release()


def how_to_resume(directory: Path, *, overwrite: bool) -> str:
    command = "Without --overwrite, the same" if overwrite else "The same"
    return f"{command} command resumes from {directory}."
