"""The folder that holds a result, of any format.

It has one writer at a time, changes whole or not at all, and lists the files that shortcutlab
wrote, so that no other file is ever replaced, moved or deleted.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from shortcutlab._core import ownership, storage, swaps
from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import file_digest
from shortcutlab._core.ownership import DOUBT, FIGURES, MANIFEST, REPORT, Manifest
from shortcutlab._core.swaps import HIDDEN

_STAGE, _NEXT = f"{HIDDEN}/new", f"{HIDDEN}/next"
_READS = 20
_OVERWRITE = "--overwrite (overwrite=True in Python)"

log = logging.getLogger(__name__)
_T = TypeVar("_T")


@dataclass(frozen=True)
class Format:
    """A stored format, whose document is ``KIND.json``.

    Attributes:
        files: Glob patterns of the other files that it writes. They must be free before work
            starts, and count as the result's in a folder that has no list of its files.
    """

    kind: str
    version: int
    files: tuple[str, ...]

    @property
    def document(self) -> str:
        return f"{self.kind}.json"

    @property
    def patterns(self) -> tuple[str, ...]:
        return self.document, *self.files

    def write_document(self, directory: Path, body: Mapping[str, Any]) -> None:
        path = directory / self.document
        storage.write_document(path, body, kind=self.kind, version=self.version)

    def read_document(self, directory: Path, fields: Iterable[str] = ()) -> dict[str, Any]:
        path = directory / self.document
        return storage.read_document(path, kind=self.kind, version=self.version, fields=fields)


class DefaultFolder(os.PathLike[str]):
    """As ``out``, lets a job name a folder in ``runs/`` that the same call will find again."""

    def __fspath__(self) -> str:
        return "runs"


def page_files(*figures: str) -> tuple[str, ...]:
    """Return the files of a report with these figures."""
    return REPORT, *(f"{FIGURES}/{name}.{suffix}" for name in figures for suffix in ("png", "pdf"))


class ResultFolder:
    """A folder for a result of one format.

    Args:
        overwrite: Whether files of another kind of result, such as its report, may be replaced.
        inputs: Files that the result was made from. They stay even if shortcutlab wrote them.
        wait: Wait for another writer, where the default is to refuse.
        dedicated: We named the folder, so the format's files are ours even without a document.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        format: Format,
        *,
        overwrite: bool = False,
        inputs: Iterable[str | os.PathLike[str]] = (),
        wait: bool = False,
        dedicated: bool = False,
    ) -> None:
        self.path, self.format = Path(path).expanduser(), format
        self._overwrite, self._inputs, self._wait = overwrite, set(inputs), wait
        self._dedicated = dedicated
        self.home = self.path  # The folder as the user knows it.

    @property
    def report(self) -> Path:
        return self.path / REPORT

    def exists(self) -> bool:
        """Tell whether the folder holds a result of this format, perhaps a damaged one."""
        swaps.recover(self.path)
        document = self.path / self.format.document
        return document.is_file() and (
            ownership.is_document(document) or document.name in ownership.read_manifest(self.path)
        )

    def files(self) -> list[str]:
        """Return the names of this result's files."""
        return [name for name, each in self._ours().items() if each["kind"] == self.format.kind]

    def read(self, load: Callable[[Path], _T]) -> _T:
        """Return what ``load`` makes of the folder. It is called again if a write came between."""
        for _ in range(_READS):
            swaps.recover(self.path)
            before = self._stamp()
            try:
                result = load(self.path)
            except InputError:
                if not swaps.recover(self.path) and self._stamp() == before:
                    raise
            else:
                if not swaps.recover(self.path) and self._stamp() == before:
                    return result
        raise InputError(f"{self.path} keeps changing while it is read. Try again.")

    def check(self, *, resume: bool = False) -> None:
        """Refuse, before any slow work, a folder that the result could not be written to.

        An earlier result is in the way too, unless it may be overwritten or is to ``resume``.
        """
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"Cannot write to {self.path}: {nearest} is a file, not a folder.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write to {self.path}: no permission for {nearest}.")
        exists = self.exists()
        if exists and not (resume or self._overwrite):
            raise self.taken(self.format.document, is_ours=True)
        # Which figures an existing result will have is known only once they are drawn.
        names = ownership.matching(self.path, self.format.patterns)
        due = [name for name in names if not (exists and name.startswith(f"{FIGURES}/"))]
        self._check_free(due, self._ours())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. A thread that holds the lock may take it again."""
        with storage.writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path.resolve() / ".lock", is_singleton=True)
            try:
                lock.acquire(blocking=self._wait)
            except Timeout:
                raise InputError(f"Another process is writing to {self.path}.") from None
        try:
            swaps.recover(self.path)
            yield
        finally:
            lock.release()

    @contextmanager
    def saving(self) -> Iterator[Path]:
        """`check` the folder, and yield an empty one whose files then become the result."""
        self.check()
        with self.replacing() as stage:
            self.check()  # Another writer may have come first.
            yield stage

    @contextmanager
    def replacing(self, *, keep: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder whose files then replace all of the result's, but for ``keep``."""
        with self.locked(), self.updating(remove=set(self.files()) - set(keep)) as stage:
            yield stage

    @contextmanager
    def updating(self, *, remove: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder whose files then join the result's, as those to ``remove`` go."""
        with self.locked(), self._staging(remove) as stage:
            yield stage

    def redraw(self, load: Callable[[Path], _T], draw: Callable[[_T, Path], object]) -> Path:
        """Replace the report with what ``draw`` makes of the result, and return its path.

        This needs no turn as the folder's writer, so it also serves for work that is under way.
        """
        with swaps.locked(self.path):
            result = self.read(load)
            figures = [name for name in self.files() if name.startswith(f"{FIGURES}/")]
            # Two kinds of result in one folder have one page between them.
            with ResultFolder(self.path, self.format, overwrite=True)._staging(figures) as stage:
                draw(result, stage)
        return self.report

    @contextmanager
    def creating(self) -> Iterator[Path]:
        """Yield an empty folder that then becomes this one, which must not exist yet.

        That is one rename, and so much quicker than `replacing`. It is for ``dedicated`` folders
        whose parent the caller has locked.
        """
        stage = self.path.with_name(f".{self.path.name}.partial")
        with storage.writing(self.path, staged_in=stage):
            shutil.rmtree(stage, ignore_errors=True)  # A kill may have left it.
            try:
                stage.mkdir(parents=True)
                yield stage
                stage.rename(self.path)
            finally:
                shutil.rmtree(stage, ignore_errors=True)

    def clear(self) -> None:
        """Delete the result, and any replacement that was begun."""
        with self.replacing():
            self.discard_next()

    @property
    def next(self) -> "ResultFolder":
        """A hidden folder in which a slow replacement is made, while the result stays whole."""
        hidden = ResultFolder(self.path / _NEXT, self.format)
        hidden.home = self.home
        return hidden

    def discard_next(self) -> None:
        shutil.rmtree(self.next.path, ignore_errors=True)

    def promote_next(self, *, nested: Iterable["ResultFolder"] = ()) -> None:
        """Replace the result, and those ``nested`` in its folder, with what `next` holds."""
        with self.locked(), storage.writing(self.path), swaps.locked(self.path):
            inner = {
                (folder.path / name).relative_to(self.path).as_posix(): entry
                for folder in nested
                for name, entry in (folder._ours() | {MANIFEST: {"kind": ""}}).items()
                if (folder.path / name).is_file()
            }
            self._commit(self.next.path, [*self.files(), *inner], inner)
            self.discard_next()

    def target(self, is_same: Callable[["ResultFolder"], bool]) -> "ResultFolder":
        """Return the folder that resumable work goes into: this one, or `next` to replace it.

        ``is_same`` tells whether a folder holds this very work, finished or not.
        """
        if self._overwrite:
            self.discard_next()
            return self.next if self.exists() else self
        if self.next.exists() and is_same(self.next):
            return self.next
        if self.exists() and not is_same(self):
            raise InputError(
                f"{self.path} holds results of other settings, data or code. Choose another "
                f"folder, or replace them with {_OVERWRITE}."
            )
        return self

    def how_to_resume(self) -> str:
        command = "Without --overwrite, the same" if self._overwrite else "The same"
        return f"{command} command resumes from {self.path}."

    @contextmanager
    def _staging(self, remove: Iterable[str]) -> Iterator[Path]:
        stage = self.path / _STAGE
        with storage.writing(self.path, staged_in=stage), swaps.locked(self.path):
            shutil.rmtree(stage, ignore_errors=True)  # A kill may have left it.
            try:
                stage.mkdir()
                yield stage
                self._commit(stage, remove, {})
            finally:
                swaps.recover(self.path)
                shutil.rmtree(stage, ignore_errors=True)

    def _commit(self, source: Path, remove: Iterable[str], inner: Manifest) -> None:
        ours, document = self._ours(), self.format.document
        replaceable = ours | {name: inner[name] | {"kind": self.format.kind} for name in inner}
        made = [name for name in swaps.files_in(source) if _is_result_file(name)]
        doubtful = {name for name, entry in replaceable.items() if entry.get("digest") == DOUBT}
        gone = [name for name in remove if name in replaceable and name not in {*made, *doubtful}]
        self._check_free([*made, *gone], replaceable)
        outgoing = [name for name in (*made, *gone) if name in replaceable]
        # Another result that has no list stays unlisted, as only its own format knows its files.
        kinds = {
            self.format.kind,
            *(entry["kind"] for entry in ownership.read_manifest(self.path).values()),
        }
        kept = ours.keys() - set(outgoing)
        manifest = {name: ours[name] for name in sorted(kept) if ours[name]["kind"] in kinds}
        deeper = tuple(name.removesuffix(MANIFEST) for name in made if name.endswith(MANIFEST))
        for name in (name for name in made if not name.startswith(deeper)):
            manifest[name] = ownership.entry_of(source / name, self.format.kind)
        ownership.write_manifest(source, manifest)
        for name in outgoing:
            self._keep_if_edited(name, replaceable[name], manifest.get(name, {}))
        # The document leaves first and comes last, so even other programs never see a mixture.
        made.sort(key=lambda name: name == document)
        outgoing.sort(key=lambda name: name != document)
        listed = [MANIFEST] if (self.path / MANIFEST).exists() else []
        swaps.swap(self.path, source, [MANIFEST, *made], [*outgoing, *listed])

    @cached_property
    def _real_inputs(self) -> set[Path]:
        """Resolved once, since a data set may have many files and each checkpoint is checked."""
        return {Path(path).resolve() for path in self._inputs}

    def _check_free(self, names: Iterable[str], ours: Manifest) -> None:
        for name in names:
            path = self.path / name
            if self._inputs and path.resolve() in self._real_inputs:
                raise InputError(f"{path} is an input, and would be lost. Choose another folder.")
            if name in ours:
                if ours[name]["kind"] != self.format.kind and not self._overwrite:
                    raise self.taken(name, is_ours=True)
            elif os.path.lexists(path):
                raise self.taken(name, is_ours=False)

    def taken(self, name: str, *, is_ours: bool) -> InputError:
        if is_ours:
            advice = f". Choose another folder, or replace it with {_OVERWRITE}"
        else:
            advice = ", which shortcutlab did not write. Choose another folder, or move that file"
        return InputError(f"{self.path} already holds {name}{advice}.")

    def _keep_if_edited(self, name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        path = self.path / name
        if "digest" in old and file_digest(path) not in (old["digest"], new.get("digest")):
            copies = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
            copy = next(each for each in copies if not each.exists())
            shutil.copy2(path, copy)
            log.warning("%s may hold changes of yours, so it is kept as %s.", path, copy)

    def _ours(self) -> Manifest:
        kind, patterns = self.format.kind, self.format.patterns
        return ownership.owned_files(self.path, kind, patterns, dedicated=self._dedicated)

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = (self.path / self.format.document).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _is_result_file(name: str) -> bool:
    """Locks and scratch files stay behind, but a nested result's list of files goes with it."""
    is_hidden = any(part.startswith(".") for part in name.split("/"))
    return not is_hidden or name.endswith(f"/{MANIFEST}")
