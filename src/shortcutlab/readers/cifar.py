"""CIFAR-10 and CIFAR-100, as binary or Python batches, loose or in their archive."""

import codecs
import io
import pickle
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.readers.faults import reading, visible
from shortcutlab.readers.imageset import ImageSet

CIFAR10_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
_PIXELS = 3 * 32 * 32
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


def read_batches(paths: list[Path]) -> ImageSet:
    """Read batch files, with the class names that lie beside them."""
    folder = paths[0].parent
    if len(paths) > 1:
        _check_no_gap(folder, [path.name for path in paths])
    beside = [folder / name for name in _NAME_FILES if (folder / name).is_file()]
    files = {}
    for path in paths + beside:
        with reading(path):
            files[path.name] = path.read_bytes()
    return _assemble(folder, files)


def read_archive(path: Path, split: str) -> ImageSet:
    """Read one split straight from the published archive, unpacking nothing to disk."""
    files = {}
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            wanted = name in _NAME_FILES or _BATCHES[split].fullmatch(name)
            if wanted and member.isfile() and (file := archive.extractfile(member)):
                files[name] = file.read()
    if not files.keys() - set(_NAME_FILES):
        raise InputError(
            f"{path} holds no CIFAR {split} batches. If it holds other images, unpack it first."
        )
    return _assemble(path, files)


def _check_no_gap(folder: Path, names: Iterable[str]) -> None:
    numbers = {int(found[0]) for name in names if (found := re.search(r"\d+", name))}
    if absent := set(range(1, max(numbers, default=0))) - numbers:
        raise InputError(f"{folder} lacks data_batch_{min(absent)}. Copy it again.")


def _assemble(place: Path, files: Mapping[str, bytes]) -> ImageSet:
    batches, names = [], None
    for name, data in sorted(files.items()):
        with reading(place / name):
            if name in _NAME_FILES:
                names = _class_names(name, data)
            else:
                batches.append(_binary(name, data) if name.endswith(".bin") else _pickled(data))
    x, y = (np.concatenate(part) for part in zip(*batches, strict=True))
    if names is None and any("_batch" in name for name in files) and y.max(initial=0) < 10:
        names = list(CIFAR10_NAMES)
    with reading(place):
        return ImageSet.from_arrays(x.reshape(-1, 3, 32, 32), y, names)


def _binary(name: str, data: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    # A CIFAR-100 record has a coarse label before the fine one.
    for labels in (1,) if "_batch" in name else (2, 1):
        if data and len(data) % (labels + _PIXELS) == 0:
            records = np.frombuffer(data, np.uint8).reshape(-1, labels + _PIXELS)
            return records[:, labels:], records[:, labels - 1]
    raise EOFError(f"{len(data):,} bytes are not a whole number of CIFAR records")


def _pickled(data: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    batch = _unpickle(data)
    x, y = np.asarray(batch.get("data")), batch.get("labels", batch.get("fine_labels"))
    if y is None or x.shape[1:] != (_PIXELS,):
        raise InputError(f"A CIFAR batch has 'labels', and 'data' with {_PIXELS} values a row.")
    if np.shape(y) != (len(x),):
        raise InputError(f"There are {len(x):,} images but {np.size(y):,} labels.")
    return x, np.asarray(y)


def _class_names(name: str, data: bytes) -> list[str] | None:
    if name.endswith(".txt"):
        return data.decode("utf-8-sig", errors="replace").split()
    meta = _unpickle(data)
    names = meta.get("label_names", meta.get("fine_label_names"))
    return None if names is None else [_text(name) for name in names]


def _text(word: object) -> str:
    return word.decode("latin-1") if isinstance(word, bytes) else str(word)


def _unpickle(data: bytes) -> dict[str, Any]:
    try:
        content = _ArraysOnly(io.BytesIO(data), encoding="latin-1").load()
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise EOFError(error) from error
    if not isinstance(content, dict):
        raise InputError(f"A CIFAR batch is a dictionary, not a {type(content).__name__}.")
    return {_text(key): value for key, value in content.items()}


class _ArraysOnly(pickle.Unpickler):
    """Unpickles plain containers and NumPy arrays, and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return codecs.encode
        if (module, name) in (("numpy", "ndarray"), ("numpy", "dtype")):
            return getattr(np, name)
        inner = re.fullmatch(r"numpy\._?core\.(multiarray|numeric)", module)
        if inner and name in ("_reconstruct", "scalar", "_frombuffer"):
            return super().find_class(f"numpy._core.{inner[1]}", name)
        raise InputError(
            f"It asks to run {module}.{name}. Only NumPy arrays are admitted from a pickle; "
            "save the images as NPZ instead."
        )
