"""Atomic writes and versioned JSON: what every stored format is made from."""

import json
import math
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, WriteError
from shortcutlab._core.sizes import npz_shapes

if TYPE_CHECKING:
    import pandas as pd

MAX_DEPTH = 100  # Of lists and tables within each other. Ours reach about ten.
_PARTIAL_SUFFIX = ".partial"


@contextmanager
def writing(path: Path, *, staged_in: Path | None = None) -> Iterator[None]:
    """Name the file in an error of the system: ``path``, or the file within it that failed."""
    try:
        yield
    except OSError as error:
        failed = Path(error.filename) if isinstance(error, WriteError) else path
        if staged_in is not None and failed.is_relative_to(staged_in):
            failed = path / failed.relative_to(staged_in)
        reason = os.strerror(error.errno) if error.errno else error.strerror or str(error)
        raise WriteError(error.errno, reason, str(failed)) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only once it is completely written."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_PARTIAL_SUFFIX}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def check_overwrite(out: object, overwrite: bool) -> None:
    """Refuse ``overwrite`` where there is no folder to write to."""
    if overwrite and out is None:
        raise InputError("overwrite has no effect without out.")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def to_json(value: Any) -> str:
    """Return strict JSON: NumPy values become plain ones, and NaN and infinities ``null``."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_document(path: Path, body: Mapping[str, Any], *, kind: str, version: int) -> None:
    """Write ``body`` as JSON, headed by the name and version of its format."""
    head = {"format": f"shortcutlab.{kind}", "format_version": version}
    write_text(path, to_json({**head, **body}) + "\n")


def read_document(
    path: Path, *, kind: str, version: int, fields: Iterable[str] = ()
) -> dict[str, Any]:
    """Read what `write_document` wrote, with all its ``fields``, in a format up to ``version``."""
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from error
    except RecursionError:
        too_deep = True
    else:
        too_deep = depth_of(document) > MAX_DEPTH
    if too_deep:
        raise InputError(f"{path} is damaged: it is nested more than {MAX_DEPTH} levels deep.")
    if not isinstance(document, dict) or document.pop("format", None) != f"shortcutlab.{kind}":
        raise InputError(f"{path} is not a shortcutlab {kind} file.")
    found = document.get("format_version")
    if not isinstance(found, int) or found > version:
        raise InputError(
            f"{path} has format version {found}, and this shortcutlab reads up to {version}. "
            "Upgrade shortcutlab."
        )
    check_fields(path, document, fields)
    return document


def depth_of(value: object) -> int:
    """Return how many lists and dicts lie within each other, counting to just past `MAX_DEPTH`."""
    depth, level = 0, [value]
    while depth <= MAX_DEPTH:
        holders = {id(each): each for each in level if isinstance(each, Mapping | list | tuple)}
        if not holders:
            break
        depth += 1
        level = [x for h in holders.values() for x in (h.values() if isinstance(h, Mapping) else h)]
    return depth


def check_fields(path: Path, record: object, fields: Iterable[str]) -> None:
    """Refuse a document, or a record within it, that lacks one of ``fields``."""
    for field in fields:
        if not isinstance(record, dict) or field not in record:
            raise InputError(f"{path} is damaged: it has no {field!r}.")


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write an NPZ file that opens without pickle."""
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Read every array of an NPZ file, never unpickling."""
    try:
        names = npz_shapes(path)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: archive[name] for name in names}
    except MemoryError:
        raise InputError(f"{path} needs more memory than there is.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is truncated, or is not an NPZ file: {error}.") from error
    except (ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def nest(**sections: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Join sets of named arrays into one, under names of the form ``section/name``."""
    return {f"{name}/{key}": part[key] for name, part in sections.items() for key in part}


def section(arrays: Mapping[str, NDArray[Any]], name: str) -> dict[str, NDArray[Any]]:
    """Return one of the sets that `nest` joined."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def write_parquet(path: Path, table: "pd.DataFrame") -> None:
    with atomic(path) as scratch:
        table.to_parquet(scratch, index=False)


def read_parquet(path: Path) -> "pd.DataFrame":
    """Read a table that `write_parquet` stored."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            return file.read(use_threads=False).to_pandas(use_threads=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged.") from error


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table for spreadsheets, in which no text can be taken for a formula."""
    inert = table.rename(columns=_inert)
    for position, dtype in enumerate(inert.dtypes):
        if dtype.kind not in "biufcmM":
            inert.isetitem(position, inert.iloc[:, position].astype(object).map(_inert))
    with atomic(path) as scratch:
        inert.to_csv(scratch, index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        try:
            float(cell)
        except ValueError:
            return "'" + cell
    return cell
