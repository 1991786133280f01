"""Which files make up a user's code, found from its imports without running it."""

import ast
import importlib.machinery
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from shortcutlab._core.hashing import digest_of, file_digest, stamp_of

PACKAGE = Path(__file__).parents[1]
# Too large to read for each run. A result records the versions of those that decide its numbers.
_KNOWN = {"shortcutlab", "numpy", "scipy", "sklearn", "pandas", "numba", "torch", "transformers"}
_KNOWN |= {"matplotlib", "pydantic", "pyarrow", "PIL", *sys.stdlib_module_names}
_SUFFIXES = ".py", *importlib.machinery.EXTENSION_SUFFIXES


@dataclass
class Sources:
    """The code behind a module.

    Attributes:
        files: The module, and all of the user's code that it imports.
        neighbours: Those of them that a file imports from its own folder, with that file.
        libraries: The names of the other installed packages that they import.
        missing: The imported names that were not found.
    """

    files: list[Path] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)

    def digest(self) -> str:
        return digest_of_files(self.files)


def sources_of(module: str) -> Sources:
    """Follow the imports of a file, given by its path, or of an importable module's package."""
    found = Sources()
    if not module.endswith(".py"):
        name = module.partition(".")[0]
        found.files = [] if name in _KNOWN else package_files(name)
    else:
        found.neighbours = [Path(module)]
        for file in found.neighbours:
            for name in _imports(file, stamp_of(file)):
                near = _beside(Path(module).parent, name)
                found.neighbours += [each for each in near if each not in found.neighbours]
        found.files = list(found.neighbours)
    seen = set(_KNOWN)
    for file in (file for file in found.files if not is_installed(file)):
        for name in (name for name in _imports(file, stamp_of(file)) if name not in seen):
            seen.add(name)
            if found.neighbours and _beside(Path(module).parent, name):
                continue
            if not (places := _places(name)):
                found.missing.add(name)
            elif is_installed(places[0]):
                found.libraries.add(name)
            else:
                found.files += [each for each in package_files(name) if each not in found.files]
    return found


def package_files(name: str) -> list[Path]:
    """Return the file of a top-level module, or every code file of a package."""
    files = (sorted(place.rglob("*")) if place.is_dir() else [place] for place in _places(name))
    return [file for some in files for file in some if file.name.endswith(_SUFFIXES)]


def is_users_package(name: str) -> bool:
    return any(not is_installed(place) for place in _places(name))


def digest_of_files(files: Iterable[Path]) -> str:
    return digest_of(*(("", _digest(file, stamp_of(file))) for file in files))


def library_digests(names: Iterable[str]) -> dict[str, str]:
    """Return a short digest of each installed package, as an entry of a result's versions."""
    others = sorted(set(names) - _KNOWN)
    return {f"{name} source": digest_of_files(package_files(name))[:12] for name in others}


@cache
def own_digest() -> str:
    """Return a short digest of shortcutlab's code, which changes more often than its version."""
    files = sorted(PACKAGE.rglob("*.py"))
    return digest_of(*(file.read_text(encoding="utf-8") for file in files))[:12]


def is_installed(path: Path) -> bool:
    """Tell a file of Python, of shortcutlab or of an installed library from one of the user's."""
    return any(map(path.is_relative_to, _library_folders()))


def imported_names(tree: ast.AST) -> list[str]:
    """Return the modules that some code imports, also by a call with a literal name."""
    names: list[str] = []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom(module=str(name)):
                names.append(name)
            case ast.Call(args=[ast.Constant(value=str(name)), *_]) if ast.unparse(
                node.func
            ).endswith(("import_module", "__import__")):
                names.append(name)
    return names


@lru_cache(maxsize=10_000)
def _imports(path: Path, stamp: object) -> list[str]:
    try:
        names = imported_names(ast.parse(path.read_bytes())) if path.suffix == ".py" else []
    except (SyntaxError, ValueError):  # Importing the file will say what is wrong.
        return []
    return sorted({name.partition(".")[0] for name in names} - {"shortcutlab", "__main__", ""})


@lru_cache(maxsize=100_000)
def _digest(path: Path, stamp: object) -> str:
    return file_digest(path)


def _beside(folder: Path, name: str) -> list[Path]:
    files = [folder / f"{name}.py", *sorted((folder / name).glob("**/*.py"))]
    return [file for file in files if file.is_file()]


def _places(name: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    return [Path(place).absolute() for place in places or [] if place and Path(place).exists()]


@cache
def _library_folders() -> list[Path]:
    folders = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return [PACKAGE, *map(Path, folders)]
