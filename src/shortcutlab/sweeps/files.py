"""The files that an experiment reads: to recognise a run by their content, and to send them."""

import ast
import hashlib
import importlib.util
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import digest_of
from shortcutlab.readers import downloads, idx
from shortcutlab.readers.faults import existing, split_key, visible

Table = dict[str, Any]

_DATA_KEYS = ("data", "test_data", "embeddings", "pretrained", "name")
_CODE = re.compile(r"(.+\.py|[\w.]+)(:[A-Za-z_][\w.]*(?::\d+)?)")
_RESULT_MARKERS = {"run.json", "sweep.json", "orders.json", "findings.json"}


@dataclass(frozen=True)
class Files:
    """What one setting stands for. ``stamps`` has each file's size and time when it was read."""

    digest: str
    stamps: Mapping[Path, tuple[int, int]]

    def check_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if not path.is_file() or _stamp(path) != stamp:
                raise InputError(f"{path} changed during the sweep. Run the sweep again.")


class FileHashes:
    """Finds and digests the files of many experiments, reading each file once."""

    def __init__(self) -> None:
        self._known: dict[str, Files] = {}
        self._digests: dict[Path, str] = {}

    def identify(self, table: Table) -> tuple[str, list[Files]]:
        """Return a run's key, and its files. Names and places do not count, but content does."""
        used: list[Files] = []

        def content(key: str, text: str) -> str:
            module, rest = split_reference(key, text)
            if rest and not Path(module).is_absolute():  # Installed, so it does not travel.
                return text + self._files(module, lambda: _installed(module)).digest
            if rest:
                used.append(self._files(module, lambda: _with_neighbours(existing(module))))
            elif is_path(key, text):
                used.append(self._files(text, lambda: _data(text)))
                rest = split_key(text)[1] or ""
            else:
                return text
            return used[-1].digest + rest

        task = table["task"]
        portable = replaced({key: table[key] for key in table if key != "name"}, content)
        if task["kind"] == "benchmark" or "image" in task:
            listing = [task.get(key) for key in ("data", "root", "layout", "image")]
            used.append(self._files(repr(listing), lambda: _listed(*listing)))
            portable["task"]["root"] = used[-1].digest
        return key_of(portable), used

    def download(self, name: str) -> tuple[Path, Files]:
        """Fetch a named set here, for workers that may have no way to."""
        folder = downloads.fetch(name)
        return folder, self._files(str(folder), lambda: _data(str(folder)))

    def _files(self, name: str, find: Callable[[], Iterator[tuple[str, Path]]]) -> Files:
        if name not in self._known:
            found = list(find())
            stamps = {path: _stamp(path) for _, path in found}
            parts = [(label, self._digest(path)) for label, path in found]
            self._known[name] = Files(digest_of(*parts), stamps)
        return self._known[name]

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            with path.open("rb") as file:
                self._digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digests[path]


def key_of(value: object) -> str:
    return digest_of(json.dumps(value, sort_keys=True))[:16]


def replaced(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Return settings with each text passed, with its dotted key, through ``change``."""
    if isinstance(value, Mapping):
        return {k: replaced(v, change, f"{key}.{k}" if key else k) for k, v in value.items()}
    if isinstance(value, list):
        return [replaced(each, change, key) for each in value]
    return change(key, value) if isinstance(value, str) else value


def split_reference(key: str, text: str) -> tuple[str, str]:
    """Split ``module:name`` at the end of the module. Any other text has no second part."""
    takes_code = key in ("task.core", "task.spurious", "model.kind", "method.name")
    match = _CODE.fullmatch(text) if takes_code else None
    return (match[1], match[2]) if match else (text, "")


def is_path(key: str, text: str) -> bool:
    """Checked settings hold full paths. Options of a user's own code count if they are files."""
    if key == "name" or not Path(text).is_absolute():
        return False
    is_ours = key.rpartition(".")[2] in _DATA_KEYS and not key.startswith("model.options")
    return is_ours or Path(text).is_file()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _data(text: str) -> Iterator[tuple[str, Path]]:
    path = existing(split_key(text)[0])
    if not path.is_dir():
        yield "", path
        if idx.is_idx(path):  # Images and labels are two files, and either may be named.
            yield from ((each.name, each) for each in visible(path.parent) if idx.is_idx(each))
        return
    for folder, folders, names in os.walk(path, followlinks=True):
        if _RESULT_MARKERS & set(names) and Path(folder) != path:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for file in (Path(folder, name) for name in sorted(names)):
            if not file.name.startswith(".") and file.suffix != ".toml" and file.is_file():
                yield file.relative_to(path).as_posix(), file


def _listed(
    data: str, root: str | None, layout: str | None, image: str | None
) -> Iterator[tuple[str, Path]]:
    """Yield the images that a table lists, and the files that go with a benchmark's main one."""
    from shortcutlab.readers.benchmarks import celeba_folder, read_listing
    from shortcutlab.readers.listings import list_table

    listing = read_listing(layout, data) if layout else list_table(Path(data), image=image, text=())
    if listing.image is not None:
        yield from (("", Path(os.path.normpath(path))) for path in listing.paths(root))
    if layout == "celeba" and Path(data).is_file():
        yield from (("", path) for path in sorted(celeba_folder(Path(data)).glob("**/list_eval*")))


def _installed(module: str) -> Iterator[tuple[str, Path]]:
    try:
        found = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return  # The run says what is wrong.
    if found and found.origin and Path(found.origin).is_file():
        yield "", Path(found.origin)


def _with_neighbours(path: Path) -> Iterator[tuple[str, Path]]:
    """Yield a Python file, and the modules and packages beside it that it imports."""
    found = [path]
    for file in found:
        for name in sorted(_imports(file)):
            near = [path.parent / f"{name}.py", *sorted((path.parent / name).glob("**/*.py"))]
            found += [each for each in near if each.is_file() and each not in found]
    return (("", file) for file in found)


def _imports(path: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):
        return set()
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names} - {"shortcutlab"}
