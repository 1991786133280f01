"""CIFAR-10 and CIFAR-100, as binary or Python batches, loose or in their archive."""

import re
import tarfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.sizes import check_unpacked
from shortcutlab.readers.faults import reading, visible
from shortcutlab.readers.imageset import ImageSet
from shortcutlab.readers.pickles import read_pickled_arrays

CIFAR10_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
_PIXELS = 3 * 32 * 32
_TRAINING_BATCHES, _BATCH_ROWS = 5, 10_000  # Of CIFAR-10 as it is published.
_BATCHES = {
    "train": re.compile(r"(data_batch_\d+|train)(\.bin)?"),
    "test": re.compile(r"(test_batch|test)(\.bin)?"),
}
_NAME_FILES = ("batches.meta", "meta", "batches.meta.txt", "fine_label_names.txt")


def is_batch(path: Path) -> bool:
    known = any(pattern.fullmatch(path.name) for pattern in _BATCHES.values())
    return (known or path.suffix in (".bin", ".pkl", ".pickle")) and path.is_file()


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".tar.gz", ".tgz", ".tar")) and path.is_file()


def find_splits(folder: Path) -> dict[str, list[Path]]:
    """Return the batch files of each split in ``folder``."""
    entries = visible(folder)
    splits = {
        split: [path for path in entries if pattern.fullmatch(path.name) and path.is_file()]
        for split, pattern in _BATCHES.items()
    }
    return {split: paths for split, paths in splits.items() if paths}


def read_batches(paths: list[Path], *, whole: bool = True) -> ImageSet:
    """Read batch files and the class names beside them. A ``whole`` split may lack no batch."""
    folder = paths[0].parent
    beside = [folder / name for name in _NAME_FILES if (folder / name).is_file()]
    files = {}
    for path in paths + beside:
        with reading(path):
            files[path.name] = path.read_bytes()
    images = _assemble(folder, files)
    if whole:
        _check_whole(folder, files, len(images))
        if "data_batch_5" in {path.stem for path in paths} and "test" not in find_splits(folder):
            warnings.warn(f"{folder} lacks test_batch, so it has no test split.", stacklevel=2)
    return images


def read_archive(path: Path, split: str) -> ImageSet:
    """Read one split straight from the published archive, unpacking nothing to disk."""
    files, size = {}, 0
    with reading(path, ValueError), tarfile.open(path) as archive:
        for member in archive:
            size += tarfile.BLOCKSIZE + member.size
            check_unpacked(size, path.stat().st_size)
            name = PurePosixPath(member.name).name
            wanted = name in _NAME_FILES or _BATCHES[split].fullmatch(name)
            if wanted and member.isfile() and (file := archive.extractfile(member)):
                files[name] = file.read()
    if not files.keys() - set(_NAME_FILES):
        raise InputError(
            f"{path} holds no CIFAR {split} batches. If it holds other images, unpack it first."
        )
    images = _assemble(path, files)
    _check_whole(path, files, len(images))
    return images


def _check_whole(place: Path, names: Iterable[str], rows: int) -> None:
    numbers = {int(found[1]) for name in names if (found := re.match(r"data_batch_(\d+)", name))}
    absent = min(set(range(1, len(numbers) + 2)) - numbers)
    if not numbers or absent > max(*numbers, _TRAINING_BATCHES):
        return
    if absent < max(numbers) or rows == _BATCH_ROWS * len(numbers):
        raise InputError(
            f"{place} lacks data_batch_{absent}. Copy it again, or name one batch's file."
        )
    # Batches of another size are somebody's own, and there may be fewer of them on purpose.
    warnings.warn(f"{place} lacks data_batch_{absent}; CIFAR-10 has five.", stacklevel=2)


def _assemble(place: Path, files: Mapping[str, bytes]) -> ImageSet:
    batches, names = [], None
    for name, data in sorted(files.items()):
        with reading(place / name):
            if name in _NAME_FILES:
                names = _class_names(name, data)
            else:
                batches.append(_binary(name, data) if name.endswith(".bin") else _pickled(data))
    with reading(place):
        x, y = (np.concatenate(part) for part in zip(*batches, strict=True))
        is_cifar10 = any("_batch" in name for name in files) and y.dtype.kind in "iuf"
        if names is None and is_cifar10 and y.max(initial=0) < 10:
            names = list(CIFAR10_NAMES)
        return ImageSet.from_arrays(x.reshape(-1, 3, 32, 32), y, names)


def _binary(name: str, data: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    # A CIFAR-100 record has a coarse label before the fine one.
    for labels in (1,) if "_batch" in name else (2, 1):
        if data and len(data) % (labels + _PIXELS) == 0:
            records = np.frombuffer(data, np.uint8).reshape(-1, labels + _PIXELS)
            return records[:, labels:], records[:, labels - 1]
    raise EOFError(f"{len(data):,} bytes are not a whole number of CIFAR records")


def _pickled(data: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    batch = read_pickled_arrays(data, ("data", "labels", "fine_labels"))
    x, y = batch.get("data"), batch.get("labels", batch.get("fine_labels"))
    if x is None or y is None or x.shape[1:] != (_PIXELS,):
        raise InputError(f"A CIFAR batch has 'labels', and 'data' with {_PIXELS} values a row.")
    if np.shape(y) != (len(x),):
        raise InputError(f"There are {len(x):,} images but {np.size(y):,} labels.")
    return x, y


def _class_names(name: str, data: bytes) -> list[str] | None:
    if name.endswith(".txt"):
        return data.decode("utf-8-sig", errors="replace").split()
    meta = read_pickled_arrays(data, ("label_names", "fine_label_names"))
    names = meta.get("label_names", meta.get("fine_label_names"))
    if names is None:
        return None
    return [x.decode("latin-1") if isinstance(x, bytes) else str(x) for x in names.ravel().tolist()]
