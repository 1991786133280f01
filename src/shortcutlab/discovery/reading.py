"""Tell what a user's inputs are: texts, pairs of texts, images, a table, or a mixture."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

from shortcutlab._core.errors import InputError
from shortcutlab._core.text import encodable
from shortcutlab.discovery.corpus import split
from shortcutlab.discovery.inputs import Inputs
from shortcutlab.discovery.screen import MIN_SIDE_ROWS
from shortcutlab.discovery.splits import FEW_VALUES
from shortcutlab.readers.containers import is_missing, to_array
from shortcutlab.readers.pictures import SUFFIXES, pictures_under

TEXT, IMAGE, COLUMN, UNREAD = "text", "image", "column", "unread"
KINDS = "shortcutlab.kinds"  # In the `attrs` of a DataFrame: columns whose kind is known.
PAIR = "first text", "second text"
MAX_COLUMNS = 10_000
_SAMPLED = 200  # Values from which a column's kind is told.
_CATEGORIES = 0.05  # With fewer different values a row than this, phrases are categories.
_LONGEST_CATEGORY = 40  # Characters.
_MOSTLY = 0.8
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def list_folder(folder: str | os.PathLike[str], y: Any) -> pd.Series | list[Path]:
    """Return a folder's images: by name if the index of ``y`` names them, and otherwise sorted."""
    root = Path(folder).expanduser()
    paths = list(pictures_under(root)) if root.is_dir() else []
    if not paths:
        raise InputError(
            f"inputs is one text, and no folder of images: {str(folder)[:200]!r}. Give a folder, "
            "a DataFrame, or a text or an image for each row."
        )
    if isinstance(y, pd.Series) and pd.api.types.is_string_dtype(y.index):
        named = [root / name for name in y.index]
        for path in (path for path in named if not path.is_file()):
            raise InputError(f"The index of y names the file {path}, which does not exist.")
        return pd.Series(named, index=y.index)

    def numbered(path: Path) -> list[Any]:
        parts = re.split(r"(\d+)", path.name)
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    # A folder for each class has the order of torchvision's ImageFolder. A flat one has none.
    if {path.parent for path in paths} == {root} and sorted(paths, key=numbered) != paths:
        raise InputError(
            f"The images in {root} sort one way as text and another by their numbers, so the "
            "order of the rows is unclear. Give a list of their paths, or index y by file name."
        )
    return paths


def read_inputs(
    given: Any, *, kinds: Mapping[str, str] | None = None, without: Sequence[pd.Series] = ()
) -> Inputs:
    """Sort inputs by kind, or as ``kinds`` says. Columns that are in ``without`` are left out."""
    columns, has_names = _columns(given), isinstance(given, pd.DataFrame | Mapping)
    if kinds and not has_names:
        alike = [name for name, kind in kinds.items() if kind == _kind_of_all(columns)]
        if len(alike) == len(columns):
            columns = dict(zip(alike, columns.values(), strict=True))
    known = kinds or getattr(given, "attrs", {}).get(KINDS, {})
    found, table = Inputs(len(next(iter(columns.values()))), given=given), {}
    for name, values in columns.items():
        is_taken = any(str(each.name) == name and _is_same(each, values) for each in without)
        if is_taken or (kinds and has_names and name not in kinds):
            continue
        found.kinds[name] = kind = known.get(name) or kind_of(values, is_alone=not has_names)
        if kind == TEXT:
            found.texts[name] = list(map(_as_text, values.tolist()))
        elif kind == IMAGE:
            found.images[name] = values.tolist() if isinstance(values, pd.Series) else values
        elif kind == COLUMN:
            table[name], found.cells[name] = plain_column(values), values
            lost = values[table[name].isna().to_numpy()]
            if len(stray := lost[~is_missing(lost.to_numpy(object))]):
                found.notes.append(
                    f"{name} was read as numbers, and what is none, such as "
                    f"{str(stray.iloc[0])[:40]!r}, as a gap."
                )
    found.table = pd.DataFrame(table)
    return found


def _is_same(first: pd.Series, second: Any) -> bool:
    """Say whether two columns hold the same values, in whatever order of rows."""
    return isinstance(second, pd.Series) and Counter(map(str, first)) == Counter(map(str, second))


def kind_of(values: Any, *, is_alone: bool = False) -> str:
    """Tell a column's kind. Strings are texts if they are ``is_alone``, or phrases that vary."""
    if not isinstance(values, pd.Series):
        return IMAGE
    if values.dtype.kind in "biufMm" or _are_numbers(values.dropna()):
        return COLUMN
    present = values.dropna()
    sample = present.iloc[:: max(len(present) // _SAMPLED, 1)].tolist()
    if not sample or all(map(_is_image, sample)):
        is_named = bool(sample) and all(isinstance(each, str) for each in sample)
        is_lost = is_named and not is_alone and not any(map(os.path.isfile, sample))
        return IMAGE if sample and not is_lost else UNREAD
    if any(isinstance(each, list | tuple | dict | set | np.ndarray) for each in sample):
        return UNREAD
    texts = [_as_text(each) for each in sample if isinstance(each, str | bytes)]
    if len(texts) <= len(sample) / 2:
        return COLUMN
    if is_alone:
        return TEXT
    distinct = present.nunique()
    is_long = np.median(list(map(len, texts))) > _LONGEST_CATEGORY
    if all(map(_DATE.match, texts)) or (
        distinct <= max(_CATEGORIES * len(present), 20) and not is_long
    ):
        return COLUMN
    # A path or an id has many tokens too, but neither spaces nor a script that does without them.
    phrases = [each for each in texts if " " in each.strip() or not each.isascii()]
    if sum(len(split(each[:200])) >= 2 for each in phrases) >= len(texts) / 2:
        return TEXT
    return UNREAD if present.value_counts().max() < 2 * MIN_SIDE_ROWS else COLUMN


def plain_column(values: pd.Series) -> pd.Series:
    """Return a column as truth values, numbers, moments or categories, with gaps as gaps."""
    column = values.reset_index(drop=True).infer_objects()
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    column = column.mask(is_missing(column.to_numpy(object)))
    present = column.dropna()
    inferred = pd.api.types.infer_dtype(present)
    if inferred in ("integer", "floating", "mixed-integer-float", "decimal"):
        return column.astype(str).where(column.notna()).astype(float)  # By text, nothing overflows.
    if _are_numbers(present):
        return pd.to_numeric(column, errors="coerce").astype(float)
    is_dated = inferred == "string" and all(map(_DATE.match, present.iloc[:_SAMPLED]))
    if len(present) and (is_dated or inferred in ("date", "datetime")):
        moments = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
        return moments if moments.count() == len(present) else column
    return column


def _are_numbers(present: pd.Series) -> bool:
    """Say whether strings are many different numbers, but for a few such as "?". Codes are not."""
    sample = present.iloc[:: max(len(present) // _SAMPLED, 1)].astype(str)
    numbers = pd.to_numeric(sample, errors="coerce")
    is_mostly = numbers.count() >= _MOSTLY * len(sample) and not sample.str.match(r"0\d").any()
    return bool(is_mostly and present.dtype != "category" and present.nunique() > FEW_VALUES)


def _columns(given: Any) -> dict[str, Any]:
    """Return each column as a Series or, of images that are arrays, as it is."""
    if isinstance(given, pd.DataFrame | Mapping):
        if len({str(name) for name in given}) < len(given.keys()) or not len(given.keys()):
            raise InputError("inputs must have one or more columns, each with its own name.")
        _check_width(len(given.keys()))
        columns: dict[str, Any] = {}
        for name, values in given.items():
            parts = {"": values} if isinstance(values, pd.Series) else _columns(values)
            columns |= {f"{name} {k}" if len(parts) > 1 else str(name): v for k, v in parts.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise InputError("The columns of inputs must all have the same number of rows.")
        return columns
    if sparse.issparse(given):
        _check_width(given.shape[1])
        given = given.toarray()
    if not (hasattr(given, "__len__") and hasattr(given, "__getitem__") and len(given)):
        is_empty = isinstance(given, Sized) and not len(given)
        raise InputError(
            "inputs must be texts, pairs of texts, images, a folder of images or a DataFrame, "
            f"not {'an empty ' if is_empty else ''}{type(given).__name__}. "
            "Of a loader, give its dataset."
        )
    items = given.to_numpy(object) if isinstance(given, pd.Series) else given
    first = next((items[row] for row in range(len(items)) if not _is_gap(items[row])), "")
    if _is_image(first):
        return {IMAGE: items}
    if isinstance(first, Mapping):
        return _columns(pd.DataFrame([items[row] for row in range(len(items))]))
    if not isinstance(first, list | tuple) and not np.ndim(first):
        name = TEXT if isinstance(first, str | bytes) else "input"
        return {name: pd.Series([items[row] for row in range(len(items))])}
    _check_width(len(first))
    is_array = hasattr(given, "ndim") and given.ndim == 2
    rows = given if is_array else [items[row] for row in range(len(items))]
    array = to_array(rows, name="inputs")
    if array.ndim != 2:
        raise InputError(
            f"Each row of inputs has shape {array.shape[1:]}, which is no image's or table's."
        )
    names: Sequence[str] = [f"column {at}" for at in range(array.shape[1])]
    if len(names) <= 2 and all(isinstance(part, str) for part in first):
        names = PAIR if len(names) == 2 else [TEXT]
    return {
        name: pd.Series(part).infer_objects() for name, part in zip(names, array.T, strict=True)
    }


def _kind_of_all(columns: Mapping[str, Any]) -> str:
    return kind_of(next(iter(columns.values())), is_alone=True)


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"inputs has {columns:,} columns, past the limit of {MAX_COLUMNS:,}. If its rows are "
            "images, give them their shape; if they are features, give them as embeddings."
        )


def _is_gap(value: Any) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def _is_image(value: Any) -> bool:
    if isinstance(value, str):  # A missing file is still an image, so that its fault is named.
        is_named = Path(value).suffix.lower() in SUFFIXES and "://" not in value
        return is_named and (" " not in value or os.path.isfile(value))  # noqa: PTH113
    return isinstance(value, os.PathLike | Image.Image) or getattr(value, "ndim", 0) in (2, 3)


def _as_text(value: Any) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return "" if _is_gap(value) else encodable(text)
