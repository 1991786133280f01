"""Find a user's own code by ``module:name``."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from shortcutlab.errors import InputError, suggest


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
    """Return a digest of the file that defines ``thing``, so that an edit makes a new run."""
    try:
        path = inspect.getsourcefile(thing if inspect.isroutine(thing) else _class_of(thing))
        return hashlib.sha256(Path(path or "").read_bytes()).hexdigest()
    except (TypeError, OSError):
        return ""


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
