"""Compare the user's code as Python holds it with its files as they are now."""

import ast
import importlib.util
import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import psutil

from shortcutlab._core.hashing import stamp_of
from shortcutlab._core.sources import is_installed

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def module_files() -> dict[str, Path]:
    """Return the file of each imported module, without loading those that are lazy."""
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in [*sys.modules.items()]}
    return {name: Path(file) for name, file in files.items() if isinstance(file, str)}


def shows_edit(module: ModuleType, file: Path) -> bool:
    """Tell whether there is a sign that a file was edited after the user imported it."""
    if is_installed(file) or file.suffix != ".py" or not _is_newer_than_process(file):
        return False
    if has_outdated_cache(file):
        return True
    scopes = [vars(module), *(vars(v) for v in vars(module).values() if isinstance(v, type))]
    functions = (v for scope in scopes for v in scope.values() if isinstance(v, FunctionType))
    return any(f.__code__.co_filename == str(file) and _is_outdated(f.__code__) for f in functions)


def has_outdated_cache(file: Path) -> bool:
    """Tell whether Python's compiled copy of a file is older than the file."""
    compiled = Path(importlib.util.cache_from_source(str(file)))
    return compiled.is_file() and compiled.stat().st_mtime_ns < file.stat().st_mtime_ns


def changed_constants(files: Sequence[Path]) -> dict[str, object]:
    """Return the constants of imported modules that have another value than their file gives."""
    own = [file for file in files if file.suffix == ".py" and not is_installed(file)]
    trees = {file: _parsed(file.read_bytes()) for file in own}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    # What the code itself assigns again, such as a counter, is no constant.
    assigned = {
        n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
    }
    changed = {}
    for name, file in module_files().items():
        for constant, written in _constants(trees[file]).items() if file in trees else ():
            value = vars(sys.modules[name]).get(constant, written)
            if constant not in assigned and (type(value) is not type(written) or value != written):
                changed[f"{file.stem}.{constant}"] = value
    return changed


def definition_of(code: CodeType) -> Definition | None:
    """Return a function's syntax, unless it has no source or its file has been edited since."""
    try:
        lines = inspect.findsource(code)[0]
    except (OSError, IndexError):
        return None
    found = [
        node
        for node in ast.walk(_parsed("".join(lines)))
        if isinstance(node, Definition)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    if len(found) > 1:  # Lambdas on one line. The last that spans all the code is the innermost.
        places = [(row, start) for row, _, start, end in code.co_positions() if end]
        found = [node for node in found if isinstance(node, ast.Lambda) and _spans(node, places)]
    return found[-1] if found and not _is_outdated(code) else None


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _spans(node: ast.Lambda, places: Sequence[tuple[int | None, int | None]]) -> bool:
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return bool(places) and all(start <= (row or 0, column or 0) < end for row, column in places)


def _constants(tree: ast.Module) -> dict[str, object]:
    """Return the names that a module assigns just once, to a literal that cannot change."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    stores = Counter(node.id for node in names if isinstance(node.ctx, ast.Store))
    constants: dict[str, object] = {}
    for statement in tree.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ) if stores[name] == 1:
                with suppress(ValueError, TypeError):
                    literal = ast.literal_eval(value)
                    hash(literal)
                    constants[name] = literal
    return constants


def _is_outdated(code: CodeType) -> bool:
    file = Path(code.co_filename)
    if not (file.is_file() and _is_newer_than_process(file)):
        return False
    return code not in _compiled(file, stamp_of(file))


@lru_cache(maxsize=100)
def _compiled(file: Path, stamp: object) -> list[CodeType]:
    try:
        return list(nested_code(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return []


@lru_cache(maxsize=1000)
def _parsed(source: str | bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _is_newer_than_process(file: Path) -> bool:
    return file.stat().st_mtime >= _process_start()


@cache
def _process_start() -> float:
    return float(psutil.Process().create_time()) - 2  # Some file systems round times down.
