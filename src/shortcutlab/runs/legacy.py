"""The fingerprint under which the first release stored a run, so that its folders still serve.

It leaves out what the user's code imports and holds, so no new result is stored under it.
"""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, NoneType
from typing import Any

import numpy as np

from shortcutlab._core import plugins
from shortcutlab._core.hashing import digest_of, file_digest
from shortcutlab.learners.settings import OBJECT
from shortcutlab.probes.statistics import SampleProbe
from shortcutlab.runs.key import counted_settings
from shortcutlab.runs.runner import Runner

_PLAIN = int, float, str, bytes, range, PurePath, NoneType, np.generic, np.ndarray


def fingerprint(runner: Runner, stored: Mapping[str, Any] | None = None) -> str:
    """Return a run's first fingerprint. Its code may have moved from where ``stored`` has it."""
    experiment, module = runner.experiment, runner.module
    table, code = counted_settings(experiment), []
    table.pop("name", None)
    del table["task"]
    for section, key in (("model", "kind"), ("method", "name")):
        if ":" in (name := table[section][key]):
            code.append(_file_digest(plugins.resolve(name)))
            earlier = str((stored or {}).get(section, {}).get(key))
            table[section][key] = earlier if Path(earlier).name == Path(name).name else name
    if stored and table["method"]["name"] == "group-free":  # Then another name for this one.
        table["method"]["name"] = "sufficient-inputs"
    parts: list[object] = [json.dumps(table, sort_keys=True), runner.task.digest(), *code]
    if module is not None or experiment.model.kind == "pretrained":
        parts += [repr(module), *runner.initial_weights().values()]
    if module is not None:
        parts.append(_file_digest(module))
    if experiment.method.name == OBJECT:
        parts += [type(experiment.method), _file_digest(experiment.method)]
    for probe in runner.extra_probes:
        label = getattr(probe, "__qualname__", type(probe))
        if isinstance(probe, SampleProbe):
            label = f"{probe.name} {digest_of(probe.x, probe.y)}"
        parts += [label, _file_digest(probe), *_bound_values(probe, set())]
    return digest_of(*parts)


def _file_digest(thing: Any) -> str:
    if str(getattr(thing, "__module__", "")).startswith("shortcutlab."):
        return ""
    defined = thing if inspect.isroutine(thing) or isinstance(thing, type) else type(thing)
    try:
        return file_digest(Path(inspect.getsourcefile(defined) or ""))
    except (TypeError, OSError):
        return ""


def _bound_values(thing: object, seen: set[int]) -> Iterator[object]:
    if isinstance(thing, partial):
        yield from _fixed((thing.func, thing.args, *sorted(thing.keywords.items())), seen)
    elif inspect.isfunction(thing) and id(thing) not in seen:
        seen.add(id(thing))
        yield from _fixed(tuple(_captured(thing)), seen)


def _fixed(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, tuple):
        for item in value:
            yield from _fixed(item, seen)
    elif isinstance(value, partial) or inspect.isfunction(value):
        yield from (getattr(value, "__qualname__", ""), _file_digest(value))
        yield from _bound_values(value, seen)
    elif isinstance(value, _PLAIN) and str(getattr(value, "dtype", "")) != "object":
        yield value


def _captured(function: FunctionType) -> Iterator[object]:
    if "<" in function.__qualname__:
        yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    assigned = ""
    with suppress(OSError):
        assigned = " ".join(re.findall(r"nonlocal (.*)", inspect.getsource(function.__code__)))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in re.findall(r"\w+", assigned):
            with suppress(ValueError):
                yield cell.cell_contents
