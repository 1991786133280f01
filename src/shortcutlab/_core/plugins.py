"""Find a user's own code by ``module:name``."""

import dis
import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, ModuleType, NoneType
from typing import Any

import numpy as np

from shortcutlab._core.errors import InputError, suggest

_PLAIN = int, float, str, bytes, range, PurePath, NoneType, np.generic, np.ndarray


def anchor(reference: str, folder: Path) -> str:
    """Return ``module:name`` with the module as a full path, if it is a file in ``folder``."""
    module, _, name = reference.rpartition(":")
    path = folder / (module if module.endswith(".py") else f"{module}.py")
    if module.endswith(".py") or path.is_file():
        return f"{path.expanduser().resolve()}:{name}"
    return reference


def resolve(reference: str) -> Any:
    """Return the object that ``module:name`` or ``path/to/file.py:name`` stands for."""
    module_name, _, name = anchor(reference, Path()).rpartition(":")
    if not module_name or not name:
        raise InputError(f"{reference!r} should have the form module:name, as in nets:make_model.")
    try:
        found: Any = _import(module_name)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import {module_name}: {type(error).__name__}: {error}") from error
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise InputError(f"{module_name} has no {name!r}. {suggest(part, public)}")
        found = getattr(found, part)
    return found


def source_digest(thing: object) -> str:
    """Return a digest of the file that defines ``thing``, so that an edit makes a new run.

    Our own files do not count, or a stopped run could not resume after an upgrade.
    """
    if str(getattr(thing, "__module__", "")).startswith("shortcutlab."):
        return ""
    try:
        path = inspect.getsourcefile(thing if inspect.isroutine(thing) else _class_of(thing))
        return hashlib.sha256(Path(path or "").read_bytes()).hexdigest()
    except (TypeError, OSError):
        return ""


def bound_values(function: object) -> list[object]:
    """Return the fixed values in a closure or a partial, which its source file does not tell.

    Lists, dicts and other objects are left out: a probe may collect in them as it runs, and the
    same call would then no longer recognise its own run.
    """
    seen: set[int] = set()

    def within(thing: object) -> Iterator[object]:
        if isinstance(thing, partial):
            yield from fixed((thing.func, thing.args, *sorted(thing.keywords.items())))
        elif inspect.isfunction(thing) and id(thing) not in seen:
            seen.add(id(thing))
            for value in _captured(thing):
                yield from fixed(value)

    def fixed(value: object) -> Iterator[object]:
        if isinstance(value, tuple):
            for item in value:
                yield from fixed(item)
        elif isinstance(value, partial) or inspect.isfunction(value):
            yield from (getattr(value, "__qualname__", ""), source_digest(value), *within(value))
        elif isinstance(value, _PLAIN) and str(getattr(value, "dtype", "")) != "object":
            yield value

    return list(within(function))


def _captured(function: FunctionType) -> Iterator[object]:
    """Yield what a function keeps of the call that made it, but for variables that it assigns."""
    if "<" in function.__qualname__:  # A lambda or an inner function, made anew by each call.
        yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    assigned = {op.argval for op in dis.get_instructions(function) if op.opname == "STORE_DEREF"}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned:
            with suppress(ValueError):  # A variable that has no value yet.
                yield cell.cell_contents


def _class_of(thing: object) -> type:
    return thing if isinstance(thing, type) else type(thing)


def _import(name: str) -> ModuleType:
    if not name.endswith(".py"):
        return importlib.import_module(name)
    path = Path(name)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    # The name holds the content, so two files called nets.py, or an edited one, never clash.
    digest = hashlib.sha256(name.encode() + path.read_bytes()).hexdigest()[:12]
    unique = f"_shortcutlab_user_{path.stem}_{digest}"
    if unique not in sys.modules:
        spec = importlib.util.spec_from_file_location(unique, path)
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        sys.modules[unique] = module
        sys.path.insert(0, str(path.parent))  # The file may import its neighbours.
        try:
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[unique]
            raise
        finally:
            sys.path.remove(str(path.parent))
    return sys.modules[unique]
