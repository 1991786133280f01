"""IDX files, the format of MNIST and its relatives."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.readers.compressed import read_unpacked
from shortcutlab.readers.faults import reading, visible
from shortcutlab.readers.imageset import ImageSet

FASHION_NAMES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_NAME = re.compile(r"(.*?)[-_.]?(images|labels)[-_.](?:idx\d|ubyte).*", re.IGNORECASE)


def is_idx(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name)) and path.is_file()


def find_splits(folder: Path) -> dict[str, Path]:
    """Return the image file of each split in ``folder``."""
    splits: dict[str, Path] = {}
    for prefix, path in _files(folder, "images").items():
        split = "test" if re.search("t10k|test", prefix) else "train"
        if split in splits:
            raise InputError(
                f"{folder} holds both {splits[split].name} and {path.name}. Name the file to read."
            )
        splits[split] = path
    return splits


def read_idx_images(path: Path) -> ImageSet:
    """Read an image file and the labels file beside it. ``path`` may be either of the two."""
    name = _NAME.fullmatch(path.name)
    assert name is not None
    files = {role: _files(path.parent, role).get(name[1].lower()) for role in ("images", "labels")}
    files[name[2].lower()] = path
    images, labels = files["images"], files["labels"]
    if images is None or labels is None:
        absent = "labels-idx1" if labels is None else "images-idx3"
        raise InputError(f"{path} needs {name[1]}-{absent}-ubyte beside it, gzipped or not.")
    x, y = _read_array(images), _read_array(labels)
    if y.ndim == 2:  # QMNIST keeps the class in the first of eight columns.
        y = y[:, 0]
    if path.name.lower().startswith("emnist") and x.ndim == 3:  # It is published transposed.
        x = x.transpose(0, 2, 1)
    # The format has no place for names, and only the folder tells Fashion-MNIST from MNIST.
    fashion = re.search("fashion.?mnist", "/".join(path.absolute().parts[-3:]), re.IGNORECASE)
    with reading(f"{images} with {labels.name}"):
        return ImageSet.from_arrays(x, y, FASHION_NAMES if fashion else None)


def _files(folder: Path, role: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in visible(folder):  # Sorted, so an unpacked file comes before its .gz.
        name = _NAME.fullmatch(path.name)
        if name and name[2].lower() == role and path.is_file():
            found.setdefault(name[1].lower(), path)
    return found


def _read_array(path: Path) -> NDArray[Any]:
    with reading(path, ValueError, RuntimeError):
        data = read_unpacked(path)
    if len(data) < 4 or data[:2] != b"\0\0" or data[2] not in _TYPES or not 1 <= data[3] <= 4:
        raise InputError(f"{path} is not an IDX file: it does not begin as one.")
    dtype, start = np.dtype(_TYPES[data[2]]), 4 + 4 * data[3]
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    expected = start + math.prod(shape) * dtype.itemsize
    if len(data) != expected:
        raise InputError(
            f"{path} is truncated or damaged: its header calls for {expected:,} bytes, "
            f"and it has {len(data):,}. Copy it again."
        )
    if 0 in shape:
        raise InputError(f"{path} is empty: its shape is {tuple(shape)}.")
    with reading(path):
        return np.frombuffer(data, dtype, offset=start).reshape(shape).copy()
