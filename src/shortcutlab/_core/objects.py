"""A digest of Python objects that is the same in every process: of their state and their code."""

import ast
import dataclasses
import hashlib
import importlib
import inspect
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
from pydantic import BaseModel

from shortcutlab._core import loaded, sources
from shortcutlab._core.hashing import digest_of

_PLAIN = NoneType, bool, int, float, complex, str, range, slice, type(...)
_COLLECTING = list, set, dict, int, Counter, defaultdict, deque


class ObjectDigest:
    """Digests objects by the state that pickling would keep, and the user's code by its source.

    A function stands for its source, defaults and closure and the globals that it names, each of
    them digested in turn. A library's function or class stands for its name. Each variable,
    attribute and named entry is a *part*, with a path and a digest of its own.

    Attributes:
        unknown: What could not be looked into, and so may change without changing the digest.
        libraries: The installed packages whose code was met.
    """

    def __init__(self, *values: object) -> None:
        self.unknown: list[str] = []
        self.libraries: set[str] = set()
        self._digests: dict[str, str] = {}
        self._kinds: dict[str, type] = {}
        self._seen: dict[int, tuple[str, object]] = {}  # Holding an object keeps its id its own.
        self._path, self._hash, self._in_library = "", hashlib.sha256(), False
        self._add_part("", values)

    def hexdigest(self, *, without: Iterable[str] = ()) -> str:
        """Return the digest, perhaps ``without`` some parts and all that they hold."""
        left_out = tuple(without)
        return digest_of(
            *(each for each in self._digests.items() if not each[0].startswith(left_out))
        )

    def collected(self, later: "ObjectDigest") -> list[str]:
        """Return the containers and counters that have changed by ``later``."""
        return [
            path
            for path, digest in self._digests.items()
            if self._kinds[path] in _COLLECTING and later._digests.get(path, digest) != digest
        ]

    def _add_part(self, name: str, value: object) -> None:
        self._write(name)
        outer, path = (self._path, self._hash), f"{self._path}{name}/"
        while path in self._kinds:
            path = f"{path[:-1]}+/"
        self._path, self._hash, self._kinds[path] = path, hashlib.sha256(), type(value)
        try:
            self._add(value)
            self._digests[path] = self._hash.hexdigest()
        finally:
            self._path, self._hash = outer

    def _write(self, *values: object) -> None:
        self._hash.update(digest_of(*values).encode())

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN or isinstance(value, PurePath | np.generic | np.dtype):
            self._write(value)
        elif kind in (bytes, bytearray):
            self._write(np.frombuffer(value, np.uint8))
        elif kind is tuple:  # Whether equal tuples are one object is up to the interpreter.
            self._write("tuple", len(value))
            for item in value:
                self._add(item)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = f"{self._path}{self._hash.hexdigest()}", value
            self._add_object(value)

    def _add_object(self, value: Any) -> None:
        kind, in_library = type(value), self._in_library
        try:
            if kind is dict and not in_library and all(type(key) is str for key in value):
                for name, entry in value.items():
                    self._add_part(name, entry)
                return
            # A library's counters, such as a random generator's, are state and not a collection.
            if kind.__module__ != "builtins" and not isinstance(value, partial):
                self._in_library = sources.is_installed(_file_of(kind.__module__))
            self._add(self._state_of(value))
        except Exception:  # Pickling runs the object's own code, which may raise anything.
            self._give_up(f"a {kind.__name__} object")
        finally:
            self._in_library = in_library

    def _give_up(self, what: str) -> str:
        self.unknown.append(what)
        self._write("unknown", what)
        return what

    def _state_of(self, value: Any) -> tuple[object, ...]:
        """Return the values whose digest stands for an object."""
        torch = sys.modules.get("torch")
        if type(value) is list:
            return "list", *value
        if type(value) is dict:
            return "dict", *value.items()
        if type(value) in (set, frozenset):  # Their order differs between processes.
            members = [ObjectDigest(item) for item in value]
            self.unknown += [what for member in members for what in member.unknown]
            return "set", *sorted(member.hexdigest() for member in members)
        if type(value) in (np.ndarray, np.memmap):
            return (value.tolist(),) if value.dtype.hasobject else (digest_of(value),)
        if torch and isinstance(value, torch.Tensor):
            if torch.nn.parameter.is_lazy(value):
                return ("lazy",)
            flat = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), value.requires_grad, flat.numpy()
        if torch and isinstance(value, torch.nn.Module):
            return type(value), {k: v for k, v in vars(value).items() if k != "training"}
        if isinstance(value, ModuleType):
            is_users = self._is_users(value.__name__)
            return value.__name__, is_users and self._files_digest(value)
        if isinstance(value, type):
            return self._of_class(value)
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return (value.func,)
        if isinstance(value, BaseModel):  # Defaults are left out, since a release may add some.
            return type(value), value.model_dump(exclude_defaults=True), value.__pydantic_private__
        if "__wrapped__" in dir(value) and sources.is_installed(_file_of(type(value).__module__)):
            return type(value), value.__wrapped__  # A cache, a compiler or a static method.
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return (reduced,)
        return tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)

    def _of_class(self, cls: type) -> tuple[object, ...]:
        if not self._is_users(cls.__module__):
            return cls.__module__.partition(".")[0], cls.__qualname__
        members = {name: each for name, each in vars(cls).items() if _is_written(cls, name, each)}
        if issubclass(cls, BaseModel):
            own = inspect.get_annotations(cls).keys() & cls.model_fields.keys()
            members |= {name: cls.model_fields[name].default for name in sorted(own)}
        return cls.__qualname__, cls.__bases__, members

    def _of_function(self, function: FunctionType) -> tuple[object, ...]:
        code, captured = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # A variable that has no value yet.
                captured[name] = cell.cell_contents
        if not self._is_users(str(function.__globals__.get("__name__"))):
            return code.co_qualname, captured
        defaults = function.__defaults__, function.__kwdefaults__, vars(function)
        names = sorted({name for each in loaded.nested_code(code) for name in each.co_names})
        if (syntax := loaded.definition_of(code)) is None:
            source = self._give_up(f"the code of {function.__qualname__}")
            used = _named(names, function.__globals__)
        else:
            source = ast.unparse(syntax)
            variables = {node.id for node in ast.walk(syntax) if isinstance(node, ast.Name)}
            used = _named([name for name in names if name in variables], function.__globals__)
            used |= _imported_within(syntax)
        return source, defaults, captured, used, self._attributes(used, names, set())

    def _attributes(self, used: dict[str, Any], names: list[str], seen: set[str]) -> list[object]:
        """Return what a function may read from the user's modules, as they are in memory."""
        found: list[object] = []
        for module in (each for each in used.values() if isinstance(each, ModuleType)):
            if module.__name__ not in seen and self._is_users(module.__name__):
                seen.add(module.__name__)
                inner = _named(names, vars(module))
                found += [inner, *self._attributes(inner, names, seen)]
        return found

    def _is_users(self, module: str) -> bool:
        if module == "__main__":
            return True
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names or sources.is_installed(_file_of(module)):
            self.libraries.add(package)
            return False
        return True

    def _files_digest(self, module: ModuleType) -> str:
        file = _file_of(module.__name__)
        is_script = module.__name__ == "__main__" or not file.is_file()
        return "" if is_script else sources.digest_of_files([file])


def _file_of(module: str) -> Path:
    """Return a module's file, or its package's. That of a built-in module is Python's folder."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        return Path(inspect.__file__)
    for name in (module, module.partition(".")[0]):
        if file := getattr(sys.modules.get(name), "__dict__", {}).get("__file__"):
            return Path(file)
    return Path()


def _is_written(cls: type, name: str, member: object) -> bool:
    """Tell what a class's author wrote from what Python or a library added."""
    if name.startswith("__"):
        is_generated = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
        function = inspect.unwrap(member) if callable(member) else None
        if not isinstance(function, FunctionType):
            return False
        file = function.__code__.co_filename
        return not is_generated or not (file == "<string>" or sources.is_installed(Path(file)))
    is_slot = inspect.ismemberdescriptor(member) or name in getattr(cls, "_fields", ())
    return not is_slot and name not in ("_abc_impl", "model_config", "model_post_init")


def _named(names: list[str], scope: dict[str, Any]) -> dict[str, Any]:
    return {name: scope[name] for name in names if name in scope and not name.startswith("__")}


def _imported_within(syntax: ast.AST) -> dict[str, ModuleType]:
    """Import the user's modules that a function imports when it is called."""
    names = sources.imported_names(syntax)
    own = (name for name in names if sources.is_users_package(name.partition(".")[0]))
    return {f"import {name}": importlib.import_module(name) for name in own}
