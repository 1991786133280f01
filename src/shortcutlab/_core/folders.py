"""The folder that holds a result, of any format.

It has one writer at a time, changes whole or not at all, and lists the files that shortcutlab
wrote, so that no other file is ever replaced, moved or deleted.
"""

import base64
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from shortcutlab._core import storage, swaps
from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import file_digest, stamp_of
from shortcutlab._core.swaps import HIDDEN

REPORT, FIGURES = "report.html", "figures"
_MANIFEST, _STAGE, _NEXT = f"{HIDDEN}/files.json", f"{HIDDEN}/new", f"{HIDDEN}/next"
_EDITABLE = (".csv", ".md", ".tex", ".html", ".png", ".pdf")
_DOUBT = "unknown"  # As a digest: the file is never deleted, and is kept aside if it is replaced.
_SECONDS_TO_WRITE = 600
_READS = 20
_OVERWRITE = "--overwrite (overwrite=True in Python)"

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_Manifest = dict[str, dict[str, Any]]  # For each file: its result's kind, a stamp, maybe a digest.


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


def kinds_in(directory: Path) -> list[str]:
    """Return the kinds of result that a folder holds, going by how its documents begin."""
    swaps.recover(directory)
    return [path.stem for path in sorted(directory.glob("*.json")) if _is_document(path)]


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
        inputs: Iterable[Path] = (),
        wait: bool = False,
        dedicated: bool = False,
    ) -> None:
        self.path, self.format = Path(path).expanduser(), format
        self._overwrite, self._inputs, self._wait = overwrite, set(inputs), wait
        self._dedicated = dedicated
        self.home = self.path  # The folder as the user knows it.

    def exists(self) -> bool:
        """Tell whether the folder holds a result of this format, perhaps a damaged one."""
        swaps.recover(self.path)
        document = self.path / self.format.document
        return document.is_file() and (_is_document(document) or document.name in self._listed())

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
        if self.exists() and not (resume or self._overwrite):
            raise self.taken(self.format.document, is_ours=True)
        # Which figures an existing result will have is known only once they are drawn.
        skipped = (f"{FIGURES}/",) if self.exists() else ()
        self._check_free([n for n in self._matching() if not n.startswith(skipped)], self._ours())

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
        return self.path / REPORT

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
                for name, entry in (folder._ours() | {_MANIFEST: {"kind": ""}}).items()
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

    def _commit(self, source: Path, remove: Iterable[str], inner: _Manifest) -> None:
        ours, document = self._ours(), self.format.document
        replaceable = ours | {name: inner[name] | {"kind": self.format.kind} for name in inner}
        made = [name for name in swaps.files_in(source) if _is_result_file(name)]
        doubtful = {name for name, entry in replaceable.items() if entry.get("digest") == _DOUBT}
        gone = [name for name in remove if name in replaceable and name not in {*made, *doubtful}]
        self._check_free([*made, *gone], replaceable)
        outgoing = [name for name in (*made, *gone) if name in replaceable]
        # Another result that has no list stays unlisted, as only its own format knows its files.
        kinds = {self.format.kind, *(entry["kind"] for entry in self._listed().values())}
        kept = ours.keys() - set(outgoing)
        manifest = {name: ours[name] for name in sorted(kept) if ours[name]["kind"] in kinds}
        deeper = tuple(name.removesuffix(_MANIFEST) for name in made if name.endswith(_MANIFEST))
        for name in (name for name in made if not name.startswith(deeper)):
            digest = {"digest": file_digest(source / name)} if name.endswith(_EDITABLE) else {}
            manifest[name] = {"kind": self.format.kind, "stamp": stamp_of(source / name), **digest}
        storage.write_document(source / _MANIFEST, {"files": manifest}, kind="files", version=1)
        for name in outgoing:
            self._keep_if_edited(name, replaceable[name], manifest.get(name, {}))
        # The document leaves first and comes last, so even other programs never see a mixture.
        made.sort(key=lambda name: name == document)
        outgoing.sort(key=lambda name: name != document)
        listed = [_MANIFEST] if (self.path / _MANIFEST).exists() else []
        swaps.swap(self.path, source, [_MANIFEST, *made], [*outgoing, *listed])

    def _check_free(self, names: Iterable[str], ours: _Manifest) -> None:
        inputs = {path.resolve() for path in self._inputs}
        for name in names:
            path = self.path / name
            if inputs and path.resolve() in inputs:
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

    def _ours(self) -> _Manifest:
        """Return the files that shortcutlab wrote, for the results that are still here."""
        listed, kinds = self._listed(), kinds_in(self.path)
        known = {name: each for name, each in listed.items() if (self.path / name).is_file()}
        ours = {
            name: each
            for name, each in known.items()
            if f"{each['kind']}.json" in known or each.get("stamp") == [*stamp_of(self.path / name)]
        }
        # Version 1 of each format had no list, and a copy may have lost it.
        for kind in (kind for kind in kinds if f"{kind}.json" not in listed):
            names = self._matching() if kind == self.format.kind else [f"{kind}.json"]
            if kind != self.format.kind and _is_page(self.path / REPORT):
                names.append(REPORT)
            ours = {name: self._unlisted(name, kind) for name in names} | ours
        if self._dedicated and self.format.document not in known:
            ours = {name: {"kind": self.format.kind} for name in self._matching()} | ours
        return ours

    def _unlisted(self, name: str, kind: str) -> dict[str, str]:
        """Return the entry of a file that has one of our names, but that the user may have made."""
        path, page = self.path / name, self.path / REPORT
        if name.startswith(f"{FIGURES}/"):  # Our pages embed their figures.
            png = path.with_suffix(".png")
            is_sure = page.is_file() and png.is_file()
            is_sure = is_sure and base64.b64encode(png.read_bytes()) in page.read_bytes()
        else:
            age = path.stat().st_mtime - (self.path / f"{kind}.json").stat().st_mtime
            is_sure = path.suffix != ".csv" or age < _SECONDS_TO_WRITE
        return {"kind": kind} if is_sure else {"kind": kind, "digest": _DOUBT}

    def _listed(self) -> _Manifest:
        path = self.path / _MANIFEST
        if not path.is_file():
            return {}
        try:
            files = storage.read_document(path, kind="files", version=1, fields=["files"])["files"]
        except InputError:
            return {}  # The folder is then treated as one that never had a list.
        swaps.check_inside(list(files), path)
        return dict(files)

    def _matching(self) -> list[str]:
        patterns = self.format.document, *self.format.files
        found = (path for pattern in patterns for path in sorted(self.path.glob(pattern)))
        return [path.relative_to(self.path).as_posix() for path in found]

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = (self.path / self.format.document).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _is_result_file(name: str) -> bool:
    """Locks and scratch files stay behind, but a nested result's list of files goes with it."""
    is_hidden = any(part.startswith(".") for part in name.split("/"))
    return not is_hidden or name.endswith(f"/{_MANIFEST}")


def _is_document(path: Path) -> bool:
    return _begins_with(path, f'"shortcutlab.{path.stem}"')


def _is_page(path: Path) -> bool:
    return _begins_with(path, " · shortcutlab</title>", within=2000)


def _begins_with(path: Path, text: str, *, within: int = 200) -> bool:
    try:
        with path.open("rb") as file:
            return text.encode() in file.read(within)
    except OSError:
        return False
