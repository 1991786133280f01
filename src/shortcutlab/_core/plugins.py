"""Find a user's own code by ``module:name``, as its files are now."""

import importlib
import importlib.util
import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from shortcutlab._core.errors import InputError, suggest
from shortcutlab._core.hashing import digest_of, stamp_of
from shortcutlab._core.loaded import has_outdated_cache, module_files, shows_edit
from shortcutlab._core.sources import Sources, is_installed, sources_of

USERS_PREFIX = "_shortcutlab_user_"  # Starts the name of a module that was given as a file.
_REFERENCE = re.compile(r"(.+\.py|[\w.]+)(:[A-Za-z_][\w.]*(?::\d+)?)")

log = logging.getLogger(__name__)
_LOCK = threading.RLock()
_FROZEN = ContextVar("frozen", default=False)
_Stamps = dict[Path, tuple[int, int]]
_imported_at: _Stamps = {}  # Each file as it was when we had it imported.
_loaded: dict[str, tuple[_Stamps, ModuleType]] = {}


def split(text: str) -> tuple[str, str] | None:
    """Split a text of the form ``module:name`` at the end of the module."""
    match = _REFERENCE.fullmatch(text)
    return (match[1], match[2]) if match else None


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
    found: Any = load(module_name)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise InputError(f"{module_name} has no {name!r}. {suggest(part, public)}")
        found = getattr(found, part)
    return found


def load(name: str) -> ModuleType:
    """Import a module or a file. If any of its code was edited since, import all of it again."""
    if name.endswith(".py") and not Path(name).is_file():
        raise InputError(f"There is no file {name}.")
    try:
        if name.partition(".")[0] in ("shortcutlab", "__main__"):
            return importlib.import_module(name)
        with _LOCK:
            return _loaded[name][1] if _FROZEN.get() and name in _loaded else _load_current(name)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error


@contextmanager
def frozen() -> Iterator[None]:
    """Keep to the code that is loaded, so that an edit cannot change a run halfway."""
    token = _FROZEN.set(True)
    try:
        yield
    finally:
        _FROZEN.reset(token)


def forget(folder: Path) -> None:
    """Drop the modules of a folder that is about to be deleted."""
    with _LOCK:
        inside = {
            name: file for name, file in module_files().items() if file.is_relative_to(folder)
        }
        _drop_packages(inside)
        for file in inside.values():
            _loaded.pop(str(file), None)
            _imported_at.pop(file, None)


def _load_current(name: str) -> ModuleType:
    sources = sources_of(name)
    stamps = {file: stamp_of(file) for file in sources.files}
    known, module = _loaded.get(name, ({}, None))
    if module is None or known != stamps or sys.modules.get(module.__name__) is not module:
        _drop_outdated(name, sources, stamps)
        importlib.invalidate_caches()
        module = _run_file(Path(name)) if name.endswith(".py") else importlib.import_module(name)
        # The import may have extended the search path, and so brought more files to light.
        stamps = {file: stamp_of(file) for file in sources_of(name).files} | stamps
        _imported_at.update(stamps)
        _loaded[name] = stamps, module
    return module


def _drop_outdated(name: str, sources: Sources, stamps: _Stamps) -> None:
    """Make Python forget the code that it holds in place of these files."""
    modules = module_files()
    loaded = {module: file for module, file in modules.items() if file in stamps}
    edited = [file for module, file in loaded.items() if _is_edited(module, file, stamps[file])]
    if fixed := [file for file in edited if is_installed(file) or file.suffix != ".py"]:
        raise InputError(f"{fixed[0]} changed after it was imported. Restart Python.")
    # Another experiment's folder may have had modules of the same names.
    near = {file.relative_to(Path(name).parent).parts[0] for file in sources.neighbours[1:]}
    near = {part.removesuffix(".py") for part in near}
    namesakes = [
        module
        for module, file in modules.items()
        if module.partition(".")[0] in near and file not in stamps and not is_installed(file)
    ]
    if edited:
        log.warning("%s was edited, so the code that uses it is imported again.", edited[0])
    if edited or namesakes:
        _drop_packages([*loaded, *namesakes])  # All, since each may hold parts of another.
    for file in (file for file in stamps if not is_installed(file)):
        # Python takes its compiled copy for current if an edit keeps the size and the second.
        with suppress(OSError):
            if has_outdated_cache(file):
                Path(importlib.util.cache_from_source(str(file))).unlink()


def _drop_packages(modules: Iterable[str]) -> None:
    packages = {module.partition(".")[0] for module in modules} - {"__main__"}
    for module in [each for each in sys.modules if each.partition(".")[0] in packages]:
        del sys.modules[module]


def _is_edited(module: str, file: Path, stamp: tuple[int, int]) -> bool:
    if file in _imported_at:
        return _imported_at[file] != stamp
    return shows_edit(sys.modules[module], file)


def _run_file(path: Path) -> ModuleType:
    name = f"{USERS_PREFIX}{path.stem}_{digest_of(str(path))[:12]}"  # Two nets.py must not clash.
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # The file may import its neighbours.
    try:
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        sys.path.remove(str(path.parent))
    return module
