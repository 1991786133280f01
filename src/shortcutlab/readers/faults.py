"""Find and open files, and turn the many ways in which one can fail into a message naming it."""

import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shortcutlab._core.errors import InputError, suggest

_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".json", ".jsonl", ".xlsx"}


@contextmanager
def reading(path: Path | str, *also: type[Exception]) -> Iterator[None]:
    """Name ``path`` in every fault inside; ``also`` lists a parser's own signs of damage."""
    faults: tuple[type[Exception], ...] = (*_DAMAGE, OSError, *also)
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(
            f"{path} needs more memory than there is. Use a part of it, or allow more memory."
        ) from None
    except faults as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{path} is truncated or damaged: {cause}.") from error


def existing(source: str | Path) -> Path:
    """Return ``source`` as a path that exists, or offer its closest neighbour."""
    path = Path(source).expanduser()
    if path.exists():
        return path
    neighbours = [entry.name for entry in visible(path.parent)] if path.parent.is_dir() else []
    hint = suggest(path.name, neighbours)
    raise InputError(f"There is no {path}. {hint if hint.startswith('Did') else ''}".strip())


def visible(folder: Path) -> list[Path]:
    """Return a folder's entries in order, without those that systems and editors leave."""
    with reading(folder):
        return sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__")))


def names_a_table(path: Path) -> bool:
    """Tell a table, compressed or not, from an image set by its name."""
    return not _TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes[-2:]))


def split_key(source: str | Path) -> tuple[Path, str | None]:
    """Split ``file:key``, which chooses one array or sheet of a file."""
    text = str(source)
    if not Path(text).expanduser().exists():
        for colon in re.finditer(":", text):
            if (path := Path(text[: colon.start()]).expanduser()).is_file():
                return path, text[colon.end() :]
    return existing(text), None


def files_named(*sources: str | Path | None) -> list[Path]:
    """Return the files that arguments such as ``rows.xlsx:sheet`` name. Some name no file."""
    files = []
    for source in filter(None, sources):
        with suppress(InputError):
            files.append(split_key(source)[0])
    return files


@contextmanager
def refusing_pickles(advice: str) -> Iterator[None]:
    """Explain NumPy's refusal to read an array of Python objects."""
    try:
        yield
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise InputError(f"It holds Python objects, which are never unpickled. {advice}") from None
