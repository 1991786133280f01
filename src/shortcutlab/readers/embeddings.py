"""Read embeddings from an array file, a numeric table, or columns of a table."""

import fnmatch
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shortcutlab._core.errors import InputError, require, suggest
from shortcutlab._core.sizes import check_unpacked, check_zip, npy_shape, npz_shapes
from shortcutlab.readers.cells import refuse_thousands_points
from shortcutlab.readers.containers import as_matrix
from shortcutlab.readers.faults import reading, refusing_pickles, split_key
from shortcutlab.readers.headers import fold
from shortcutlab.readers.tables import read_table
from shortcutlab.stats.metrics import Floats

__all__ = ["read_embeddings"]

_USUAL_KEYS = ("embeddings", "embedding", "features")
_NOT_FEATURES = ("id", "index", "label", "labels", "target", "y", "attribute", "group", "split")
_SAVED_INDEX = fold("Unnamed: 0")
_IDS = ("id", "index", _SAVED_INDEX)
_NUMPY_CALL = re.compile(r"\b(?:np|numpy)\.(?:float|int|uint)\d+\(([^()]*)\)")
_FILE_NAME = re.compile(
    r"\.(np[yz]|safetensors|pth?|[ct]sv|txt|gz|zip|bz2|xz|parquet|jsonl?|xlsx)(:|$)", re.I
)


def read_embeddings(source: str | Path, *, table: pd.DataFrame | None = None) -> Floats:
    """Return finite float32 embeddings of shape (rows, units).

    ``source`` is an NPY, NPZ, safetensors or ``.pt`` file, or a table of numbers; ``file:key``
    chooses an array, or columns. Given a ``table``, the rows must be as many as it has, and
    ``source`` may instead name its columns: a pattern such as ``emb_*``, several names with
    commas between, or one column of lists.

    >>> table = pd.DataFrame({"label": [0, 1], "emb_0": [0.5, 1.5], "emb_1": [2, 3]})
    >>> read_embeddings("emb_*", table=table).tolist()
    [[0.5, 2.0], [1.5, 3.0]]
    """
    if table is not None and (names := embedding_columns(str(source), table)):
        return matrix_of_columns(table, names)
    path, key = split_key(source)
    with reading(path):
        reader = _READERS.get(path.suffix.lower())
        found = _from_table(path, key, table) if reader is None else reader(path, key)
        matrix = as_matrix(found, name="embeddings")
    if table is not None and len(matrix) != len(table):
        turned = " It may be transposed." if matrix.shape[1] == len(table) else ""
        raise InputError(
            f"{path} has {len(matrix):,} rows, and the table has {len(table):,}. "
            f"Give one embedding for each row, in the same order.{turned}"
        )
    return matrix


def embedding_columns(source: str, table: pd.DataFrame) -> list[str]:
    """Return the columns that ``source`` names, or none if it is a file."""
    is_file = _FILE_NAME.search(source) or Path(source).is_file()
    return [] if is_file else select_columns(table, source.split(","))


def select_columns(table: pd.DataFrame, patterns: Iterable[str]) -> list[str]:
    """Return the columns that match names or patterns such as ``emb_*``, in any letter case.

    A pattern's matches are sorted, emb_2 before emb_10, so that a head fitted on one file suits
    another whose columns stand in another order.
    """
    chosen: dict[str, None] = {}
    for pattern in map(str.strip, patterns):
        matches = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
        found = [pattern] if pattern in table else [name for name in table if matches(str(name))]
        if not found:
            raise InputError(f"No column matches {pattern!r}. {suggest(pattern, table.columns)}")
        chosen.update(dict.fromkeys(sorted(found, key=_natural)))
    return list(chosen)


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name).lower())


def matrix_of_columns(table: pd.DataFrame, names: list[str]) -> Floats:
    """Return columns of numbers, or one column of lists, as a matrix."""
    if len(names) == 1 and _holds_lists(table[names[0]]):
        name = f"Column {names[0]!r}"
        return as_matrix(
            [_vector(cell, row, name) for row, cell in enumerate(table[names[0]])], name=name
        )
    matrix = np.empty((len(table), len(names)), np.float32)
    for at, name in enumerate(names):
        column = table[name]
        numbers = column if column.dtype.kind in "biuf" else _as_numbers(column, name)
        matrix[:, at] = numbers.to_numpy(np.float32, na_value=np.nan)
    return as_matrix(matrix, name="embeddings")


def _as_numbers(column: pd.Series, name: str) -> pd.Series:
    if pd.api.types.infer_dtype(column.astype(object), skipna=True) == "string":
        refuse_thousands_points(pa.chunked_array([column.dropna().tolist()], pa.string()), name)
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if len(odd := column[numbers.isna() & column.notna()]):
        raise InputError(
            f"Column {name!r} should hold numbers, but has {str(odd.iloc[0])[:40]!r}. "
            "Correct it, or choose the numeric columns by a pattern such as emb_*."
        )
    return numbers


def _holds_lists(column: pd.Series) -> bool:
    first: Any = next(iter(column.dropna()), None)
    return first.startswith("[") if isinstance(first, str) else np.ndim(first) > 0


def _vector(cell: Any, row: int, name: str) -> Any:
    if not isinstance(cell, str) and np.ndim(cell):
        return cell
    try:
        text = _NUMPY_CALL.sub(r"\1", cell)  # A list of NumPy's numbers prints as np.float32(1.5).
        return np.array(text.strip("[]").replace(",", " ").split(), dtype=np.float32)
    except (TypeError, ValueError):
        cut = " It was saved abbreviated; save the embeddings as NPY." if "..." in str(cell) else ""
        raise InputError(
            f"{name} has no list of numbers in row {row:,} (counting from 0).{cut}"
        ) from None


def _from_table(path: Path, key: str | None, beside: pd.DataFrame | None) -> Floats:
    table = read_table(path)
    if beside is not None and len(beside) == len(table):
        table = _in_order_of(beside, table)
    if key is not None and key != "*":
        return matrix_of_columns(table, select_columns(table, key.split(",")))
    lists = [name for name in table if _holds_lists(table[name])]
    if len(lists) == 1:
        return matrix_of_columns(table, lists)
    names = [name for name in table if name != "Unnamed: 0"]  # The row numbers that pandas saves.
    suspect = {*_NOT_FEATURES, *(fold(str(name)) for name in ([] if beside is None else beside))}
    for name in names:
        if fold(name) in suspect:  # A label among the embeddings would make any model look perfect.
            raise InputError(
                f"Column {name!r} may not be part of the embeddings. "
                f"Choose the columns by a pattern, as in {path}:emb_*"
            )
    return matrix_of_columns(table, sorted(names, key=_natural))


def _in_order_of(beside: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Order the rows of ``table`` as those ``beside`` it, by a column of ids that both have."""
    ours, theirs = ({fold(str(name)): each[name] for name in each} for each in (table, beside))
    for name in _IDS:
        if name not in ours or (name not in theirs and name != _SAVED_INDEX):
            continue
        numbered = pd.RangeIndex(len(table))
        own, wanted = pd.Index(ours[name]), pd.Index(theirs.get(name, numbered))
        if own.equals(wanted):
            if own.is_unique and not own.equals(numbered):
                return table
            continue
        rows = own.get_indexer(wanted) if own.is_unique and wanted.is_unique else np.array([-1])
        # pandas saves 0, 1, 2, … for an index that was reset, too.
        reset = name in ("index", _SAVED_INDEX) and (
            own.equals(numbered) or wanted.equals(numbered)
        )
        if (rows >= 0).all() and not reset:
            return table.iloc[rows]
        if (rows >= 0).all():
            warnings.warn(
                "The table and its embeddings were saved with their row numbers in different "
                "orders. They are paired as they stand. If that is wrong, give both an id column.",
                stacklevel=2,
            )
        elif not reset:
            raise InputError(
                f"Its column {ours[name].name!r} does not have the same ids as the table's, so "
                "their rows may not belong together. Save both from the same rows."
            )
    return table


def _choose(path: Path, key: str | None, shapes: Mapping[str, tuple[int, ...]]) -> str:
    if key is not None:
        if key not in shapes:
            raise InputError(f"There is no array {key!r}. {suggest(key, shapes)}")
        return key
    matrices = [name for name, shape in shapes.items() if len(shape) > 1] or list(shapes)
    found = [name for name in matrices if name.lower() in _USUAL_KEYS] or matrices
    if not found:
        raise InputError("It holds no arrays.")
    if len(found) > 1:
        raise InputError(
            f"{path} holds several arrays. Name one, as in {path}:{found[0]}. {suggest('', found)}"
        )
    return found[0]


def _from_npy(path: Path, key: str | None) -> Any:
    if key is not None:
        raise InputError(f"An NPY file holds one array, so {key!r} cannot be chosen.")
    with reading(path, ValueError), path.open("rb") as file:
        size = path.stat().st_size
        npy_shape(file, size)
        check_unpacked(size, size)
        file.seek(0)
        return _read_array(path, file)


def _from_npz(path: Path, key: str | None) -> Any:
    with reading(path, ValueError, RuntimeError), zipfile.ZipFile(path) as archive:
        member = archive.getinfo(f"{_choose(path, key, npz_shapes(path))}.npy")
        check_unpacked(member.file_size, path.stat().st_size)
        with archive.open(member) as file:
            return _read_array(path, file)


def _read_array(path: Path, file: Any) -> Any:
    with reading(path, ValueError), refusing_pickles("Save one numeric array."):
        return np.lib.format.read_array(file, allow_pickle=False)


def _from_safetensors(path: Path, key: str | None) -> Any:
    import safetensors

    with reading(path, safetensors.SafetensorError), safetensors.safe_open(path, "np") as file:
        parts = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
        name = _choose(path, key, {name: part.get_shape() for name, part in parts.items()})
        if parts[name].get_dtype().startswith("F8"):
            raise InputError("8-bit floats are not read. Save the embeddings as float16 or wider.")
        if parts[name].get_dtype() != "BF16":
            return file.get_tensor(name)
    # NumPy has no bfloat16, which is the upper half of a float32.
    raw = dict(safetensors.deserialize(path.read_bytes()))[name]
    bits = np.frombuffer(raw["data"], "<u2").astype(np.uint32) << 16
    return bits.view(np.float32).reshape(raw["shape"])


def _from_torch(path: Path, key: str | None) -> Any:
    require("torch", extra="torch", purpose=f"Reading {path.name}")
    import torch

    with reading(path, RuntimeError, IndexError, KeyError):
        if zipfile.is_zipfile(path):
            check_zip(path)
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError(
                "It is damaged, or holds more than tensors, which is never unpickled. "
                "Save a tensor, or a dictionary of tensors."
            ) from None

    def check(parts: Iterable[Any]) -> None:
        """A sparse or an expanded tensor is small until it is written out."""
        check_unpacked(4 * sum(p.numel() for p in parts if torch.is_tensor(p)), path.stat().st_size)

    if isinstance(content, list | tuple) and content and key is None:
        shapes = {tuple(getattr(part, "shape", ()))[1:] for part in content}
        if len(shapes) == 1:  # Rows, or batches as a loop collects them.
            check(content)
            return torch.cat(list(content)) if shapes.pop() else content
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping):
        content = {"embeddings": content}
    tensors = {str(name): part for name, part in content.items() if torch.is_tensor(part)}
    chosen = tensors[_choose(path, key, {name: part.shape for name, part in tensors.items()})]
    check([chosen])
    return chosen


_READERS = {
    ".npy": _from_npy,
    ".npz": _from_npz,
    ".safetensors": _from_safetensors,
    ".pt": _from_torch,
    ".pth": _from_torch,
}
