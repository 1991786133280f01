"""Tell what a user's rows are: texts, images, or what a tokenizer or processor made of them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image

from shortcutlab._core.errors import InputError
from shortcutlab.learners.adapters import LABEL_KEYS
from shortcutlab.learners.pytorch.loaders import MappingRows, unpack
from shortcutlab.readers.imageset import as_pixels

_ENCODED = {"input_ids", "pixel_values"}
_TEXT_COLUMNS = (
    ("text", "text_pair"),
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question", "sentence"),
    ("question1", "question2"),
    ("text",),
    ("sentence",),
)
_IMAGE_COLUMNS = ("image",), ("img",)


class Rows(Sequence[Any]):
    """Each row's text, pair of texts, image or image path, or else its tensors by name.

    A row is read only when it is asked for, so a dataset's images are never all in memory.
    """

    def __init__(self, items: Any, *, images: bool, has_labels: bool) -> None:
        self._items, self._images = items, images
        first = items[0]
        self._is_pair = not images and has_labels and _is_pair(first)
        self._columns: tuple[str, ...] = ()
        if isinstance(first, Mapping) and not _ENCODED & first.keys():
            self._columns = _input_columns(first, images=images)
        self.is_encoded = isinstance(self.item(0)[0], Mapping)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        return self.item(range(len(self))[row])[0]

    def item(self, row: int) -> tuple[Any, Any, Any]:
        """Return a row's input, label and attribute, with None for a part that it lacks."""
        item = self._items[row]
        x, y, attribute = (item, None, None) if self._is_pair else unpack(item)
        if self._columns:
            x = tuple(item[name] for name in self._columns)
            x = x if len(x) == 2 else x[0]
        if isinstance(x, Mapping):
            return x, y, attribute
        return (_image if self._images else _text)(x, row), y, attribute


def as_rows(data: Any, *, images: bool, has_labels: bool) -> Rows | None:
    """Return the rows of ``data``, or None if it is a loader, batches or a tensor of inputs."""
    if isinstance(data, pd.DataFrame):
        data = MappingRows({str(name): column for name, column in data.items()})
    elif isinstance(data, Mapping):
        data = MappingRows(data)
    elif isinstance(data, pd.Series) or (isinstance(data, np.ndarray) and data.dtype.kind in "OUT"):
        data = data.tolist()
    elif images and isinstance(data, np.ndarray) and data.dtype == np.uint8:
        data = as_pixels(data)
    is_stream = isinstance(data, torch.utils.data.IterableDataset | torch.Tensor | str)
    if is_stream or not (hasattr(data, "__getitem__") and hasattr(data, "__len__") and len(data)):
        return None
    first = data[0]
    x, y, _ = (first, None, None) if _is_pair(first) else unpack(first)
    if y is not None and np.ndim(y) > 0:
        return None
    if isinstance(x, Mapping):
        is_batch = np.ndim(x.get("input_ids", 0)) > 1 or np.ndim(x.get("pixel_values", 0)) > 3
        if is_batch:
            return None
    elif isinstance(x, torch.Tensor | np.ndarray) and not (images and x.dtype == np.uint8):
        return None
    return Rows(data, images=images, has_labels=has_labels)


def _is_pair(x: Any) -> bool:
    return isinstance(x, list | tuple) and len(x) == 2 and all(isinstance(part, str) for part in x)


def _text(x: Any, row: int) -> str | tuple[str, ...]:
    if isinstance(x, str):
        return x
    if _is_pair(x):
        return tuple(x)
    raise InputError(
        f"The model reads texts, but row {row:,} (counting from 0) is {x!r:.40}. Give a text or "
        "a pair of texts in every row."
    )


def _image(x: Any, row: int) -> Image.Image | Path:
    if isinstance(x, str | os.PathLike):
        if not os.path.isfile(path := Path(x).expanduser()):  # noqa: PTH113  It may be too long.
            raise InputError(f"The model reads images, but there is no file {str(x)[:200]!r}.")
        return path
    if isinstance(x, np.ndarray) and x.dtype == np.uint8:
        return Image.fromarray(x[..., 0] if x.shape[2:] == (1,) else x)
    if isinstance(x, Image.Image):
        return x
    raise InputError(
        f"The model reads images, but row {row:,} (counting from 0) is a {type(x).__name__}. "
        "Give paths, Pillow images or arrays of bytes."
    )


def _input_columns(item: Mapping[str, Any], *, images: bool) -> tuple[str, ...]:
    names = [name for name in item if name not in (*LABEL_KEYS, "attribute")]
    for usual in _IMAGE_COLUMNS if images else _TEXT_COLUMNS:
        if set(usual) <= set(names):
            return usual
    kinds = (Image.Image, np.ndarray, str, os.PathLike) if images else str
    fitting = [name for name in names if isinstance(item[name], kinds)]
    if len(fitting) == 1:
        return (fitting[0],)
    remedy = "call it 'image'" if images else "call it 'text', and a second text 'text_pair'"
    raise InputError(
        f"Cannot tell which of the columns {', '.join(map(repr, names))} the model reads. "
        f"Give that column alone, or {remedy}."
    )
