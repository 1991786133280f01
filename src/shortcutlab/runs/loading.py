"""Read an experiment from a preset, a TOML file or a dict, and apply overrides."""

import codecs
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shortcutlab._core.errors import InputError, suggest
from shortcutlab._core.settings import Override
from shortcutlab.runs.presets import preset_names, preset_text
from shortcutlab.runs.specification import Experiment

Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class RawConfig:
    """An experiment as written, not yet checked. Its paths are relative to ``folder``."""

    table: Mapping[str, Any]
    folder: Path

    def changed(self, settings: Mapping[str, Any], *, from_outside: bool = True) -> "RawConfig":
        """Return a draft with dotted keys set. None removes a key, so its default applies."""
        table = _copied(self.table)
        for key, value in settings.items():
            *parents, last = key.split(".")
            inner = table
            for depth, parent in enumerate(parents, start=1):
                inner = inner.setdefault(parent, {})
                if not isinstance(inner, dict):
                    holder = ".".join(parents[:depth])
                    raise InputError(f"Cannot set {key}: {holder} is {inner!r}, not a table.")
            inner[last] = _copied(value, Override if from_outside else None)
        return RawConfig(table, self.folder)

    def check(self) -> Experiment:
        """Return the experiment, which leaves out the ``[sweep]`` and ``[orders]`` tables."""
        table = {key: value for key, value in self.table.items() if key not in ("sweep", "orders")}
        return Experiment.parse(table, context=self.folder)


def read_config(source: Source) -> RawConfig:
    if isinstance(source, Mapping):
        return RawConfig(_copied(source), Path())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"An experiment is a preset's name, a file or a dict, not {source!r}.")
    path = Path(source).expanduser()
    if source in preset_names() and not path.is_file():
        return RawConfig({"name": source, **tomllib.loads(preset_text(str(source)))}, Path())
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give an experiment's TOML file or a preset's name.")
    if not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"There is no file {path}.")
        advice = suggest(source, preset_names(), most=30)
        raise InputError(f"There is no preset or file called {str(source)!r}. {advice}")
    try:
        return RawConfig({"name": path.stem, **tomllib.loads(_text(path))}, path.parent)
    except tomllib.TOMLDecodeError as error:
        hint = " Write a Windows path with / or in 'single quotes'." if "\\" in _text(path) else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read ``KEY=VALUE`` texts. A value is TOML if it can be, None for ``none``, or else text.

    >>> parse_overrides(["seed=3", "task.core=parity:8", "task.samples=none"])
    {'seed': 3, 'task.core': 'parity:8', 'task.samples': None}
    """
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text):
            raise InputError(
                f"--set takes KEY=VALUE, as in task.strength=0.95, not {assignment!r}."
            )
        settings[key] = text.strip("\"'") if key == "name" else _value(text)
    return settings


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if words := re.fullmatch(r"\[([^][{}\"']+)\]", text):  # A shell took the list's quotes.
            return [_value(word.strip()) for word in words[1].split(",")]
        return None if text.lower() == "none" else text


def _text(path: Path) -> str:
    """Decode a file as editors save it."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _copied(value: Any, text_type: type[str] | None = None) -> Any:
    if isinstance(value, Mapping):
        return {key: _copied(item, text_type) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copied(item, text_type) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _copied(value.tolist(), text_type)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    return text_type(value) if text_type and isinstance(value, str) else value
