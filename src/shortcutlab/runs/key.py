"""The key by which a run is recognised: its settings, its files, the user's code and objects.

Names and places do not count, but content does. A setting that was added after the first release
counts only where it differs from its default, so adding one leaves every stored key as it is.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shortcutlab._core import plugins
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.objects import ObjectDigest
from shortcutlab._core.settings import PathText
from shortcutlab.readers.faults import existing, split_key
from shortcutlab.runs.inputs import FileHashes, FileSet, full_path
from shortcutlab.runs.specification import Experiment

Table = dict[str, Any]

# The settings that count even at their defaults. Nothing is ever added here.
_ALWAYS_COUNTED = {
    "": "seed",
    "task": "attribute core evaluation_rows held_out kind label law noise spurious strength "
    "validation",
    "model": "kind",
    "training": "backend batch_size device learning_rate momentum optimizer weight_decay",
    "probes": "threshold",
    "method": "adjustment by early first_stage label_noise most_clusters name pool q rates "
    "selection step_size temperature",
    "orders": "clip profile rows test_on",
}


@dataclass(eq=False)
class RunKey:
    """A run's key, and what went into it.

    Attributes:
        digest: The key itself.
        data: The files that settings name as data or weights.
        guessed: The files that settings of the user's own code happen to name.
        code: The user's code. ``sent_code`` is the part that goes to a cluster's workers.
        modules: The digest of the code behind each module that a setting names.
        paths: For each text of the settings that starts with a path: the path, and the rest.
        libraries: Other installed packages that the user's code uses.
        unknown: What could not be looked into, so that equal keys do not prove equal runs.
        settings_digest: The key without the Python objects.
        objects: The digest of the Python objects, if there are any.
    """

    digest: str = ""
    data: list[FileSet] = field(default_factory=list)
    guessed: list[FileSet] = field(default_factory=list)
    code: list[FileSet] = field(default_factory=list)
    sent_code: list[FileSet] = field(default_factory=list)
    modules: dict[str, str] = field(default_factory=dict)
    paths: dict[str, tuple[Path, str]] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    unknown: list[str] = field(default_factory=list)
    objects: ObjectDigest | None = None
    settings_digest: str = ""

    @property
    def name(self) -> str:
        """The short form, which names a folder."""
        return self.digest[:16]

    @property
    def has_users_code(self) -> bool:
        return bool(self.objects or self.modules)

    @property
    def file_sets(self) -> list[FileSet]:
        return [*self.data, *self.guessed, *self.code]

    @property
    def files(self) -> list[Path]:
        return [path for each in self.file_sets for path in each.stamps]

    def without(self, parts: Iterable[str], objects: ObjectDigest | None = None) -> str:
        """Return the key without some parts of its objects, or of ``objects`` in their place."""
        objects = objects or self.objects
        if objects is None:
            return self.settings_digest
        return digest_of(self.settings_digest, objects.hexdigest(without=parts))


def run_key(
    experiment: Experiment, objects: Sequence[object] = (), hashes: FileHashes | None = None
) -> RunKey:
    """Return the key of an experiment, and of the Python ``objects`` that take part in it."""
    key, hashes = RunKey(), hashes or FileHashes()
    table = counted_settings(experiment)
    table.pop("name", None)
    task = experiment.task
    listed = hashes.listed_by(task)
    for name in listed:
        if isinstance(text := getattr(task, name, None), PathText):
            key.paths[text] = Path(text), ""
        table["task"].pop(name, None)
    table = _Scan(key, hashes).contents(table, experiment, is_ours=True)
    table["task"] |= {name: files.digest for name, files in listed.items()}
    key.data += listed.values()
    key.digest = key.settings_digest = digest_of(json.dumps(table, sort_keys=True))
    if objects:
        key.objects = found = ObjectDigest(*objects)
        key.digest = key.without(())
        key.unknown += found.unknown
        key.libraries |= found.libraries
    return key


def counted_settings(settings: BaseModel, within: str = "") -> Table:
    """Return the settings as plain values, but for our later ones that are at their defaults."""
    table: Table = settings.model_dump(mode="json", exclude_none=True)
    always = _ALWAYS_COUNTED.get(within, "").split()
    for name, declared in type(settings).model_fields.items():
        value = getattr(settings, name)
        is_later = name not in always and name in _our_fields(type(settings))
        if is_later and value == declared.get_default(call_default_factory=True):
            table.pop(name, None)
        elif isinstance(value, BaseModel) and name in table:
            table[name] = counted_settings(value, f"{within}.{name}".lstrip("."))
    return table


class _Scan:
    """Replaces each text that names code or files by their digest, and notes them in a key."""

    def __init__(self, key: RunKey, hashes: FileHashes) -> None:
        self._key, self._hashes = key, hashes

    def contents(self, plain: Any, checked: Any, *, is_ours: bool) -> Any:
        """Go through settings as ``plain`` values, beside the ``checked`` ones that they are of."""
        if isinstance(plain, dict) and isinstance(checked, BaseModel):
            ours = _our_fields(type(checked))
            return {
                name: self.contents(value, getattr(checked, name, None), is_ours=name in ours)
                for name, value in plain.items()
            }
        if isinstance(plain, dict):  # A free table, such as options for the user's code.
            inner = checked if isinstance(checked, Mapping) else {}
            return {k: self.contents(v, inner.get(k), is_ours=False) for k, v in plain.items()}
        if isinstance(plain, list):
            items = checked if isinstance(checked, list | tuple) else [None] * len(plain)
            pairs = zip(plain, items, strict=True)
            return [self.contents(value, item, is_ours=is_ours) for value, item in pairs]
        if not isinstance(plain, str):
            return plain
        if isinstance(checked, PathText):
            return self._data(plain)
        reference = plugins.split(plain if is_ours else _anchored(plain))
        if reference and (digest := self._code(plain, *reference)):
            return digest
        return plain if is_ours else self._guess(plain)

    def _data(self, text: str) -> str:
        files, (path, part) = self._hashes.of_path(text), split_key(text)
        self._key.data.append(files)
        self._key.paths[text] = path, "" if part is None else f":{part}"
        return files.digest + (part or "")

    def _guess(self, text: str) -> str:
        """The user's code may open any text that is the name of a file or a folder."""
        start, colon, part = text.rpartition(":")
        name, rest = (start, colon + part) if _is_file(start) else (text, "")
        path = Path(os.path.expanduser(name))  # noqa: PTH111  Path.expanduser raises for "~x".
        full = full_path(path)
        if _is_file(str(full)):
            files = self._hashes.of_path(str(full))
        elif (folder := self._hashes.of_folder(full)) is not None:
            files = folder
        else:
            return text
        self._key.guessed.append(files)
        if path.suffix or len(path.parts) > 1:  # A bare word, such as "relu", may be just a word.
            self._key.paths[text] = full, rest
        is_placeless = path.is_absolute() and full.is_file()
        return files.digest + rest if is_placeless else text + files.digest

    def _code(self, text: str, module: str, rest: str) -> str | None:
        is_file = module.endswith(".py")
        name = str(existing(module)) if is_file else module
        found = self._hashes.sources(name)
        if not found.files:
            return text + self._in_memory(text) if module == "__main__" else None
        files = self._hashes.of_files(f"code {name}", lambda: found.files)
        self._key.code.append(files)
        self._key.libraries |= found.libraries
        self._key.modules[name] = files.digest
        digest = files.digest + self._hashes.constants(name)
        if not is_file:
            return text + digest
        self._key.sent_code.append(self._hashes.of_files(f"near {name}", lambda: found.neighbours))
        self._key.paths[text] = Path(name), rest
        return digest + rest

    def _in_memory(self, reference: str) -> str:
        found = ObjectDigest(plugins.resolve(":".join(reference.split(":")[:2])))
        self._key.unknown += found.unknown
        self._key.libraries |= found.libraries
        self._key.modules["__main__"] = ""
        return found.hexdigest()


def _anchored(text: str) -> str:
    """Return a text that may name code with its file's full path, or nothing if there is none."""
    module, rest = plugins.split(text) or ("", "")
    file = Path(module if module.endswith(".py") else f"{module}.py")
    if _is_file(str(file)):
        return f"{file.resolve()}{rest}"
    return "" if module.endswith(".py") else text


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113  Path.is_file raises for a very long text.


@cache
def _our_fields(cls: type[BaseModel]) -> set[str]:
    """Return the settings that shortcutlab declares, as against those of a user's subclass."""
    ours = (base for base in cls.__mro__ if base.__module__.startswith("shortcutlab."))
    return {name for base in ours for name in getattr(base, "model_fields", ())}
