"""Read a labelled image set by name or path, in whichever layout it has."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from shortcutlab._core.errors import InputError, check_choice, check_count, suggest
from shortcutlab._core.sizes import npz_shapes
from shortcutlab.readers import cifar, idx, pictures
from shortcutlab.readers.downloads import DOWNLOADS, fetch
from shortcutlab.readers.faults import existing, reading, refusing_pickles, visible
from shortcutlab.readers.imageset import ImageSet

__all__ = ["NAMED_SETS", "ImageSet", "has_test_split", "read_images"]

NAMED_SETS = (*DOWNLOADS, "digits")
LARGEST_SIZE = 4096

_Splits = Mapping[str, Callable[[], ImageSet]]
_LAYOUTS = "IDX files, CIFAR batches, an NPZ file, or a folder of images for each class"
_IMAGE_KEYS = ("x", "images", "image", "imgs", "data", "inputs", "arr0")
_LABEL_KEYS = ("y", "labels", "label", "targets", "target", "arr1")
_NAME_KEYS = ("classnames", "classes", "labelnames", "targetnames", "names")
_SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}


def read_images(
    source: str | Path, *, split: Literal["train", "test"] = "train", size: int | None = None
) -> ImageSet:
    """Read one split of a labelled image set, stretched to ``size`` × ``size`` if that is given.

    ``source`` is one of `NAMED_SETS`, or the path of IDX files, CIFAR batches or their archive,
    a torchvision download folder, an NPZ file, or a folder with a subfolder for each class.
    A source with a single part has that part as its ``"train"`` split, whatever it is called.

    >>> read_images("digits", size=16).x.shape
    (1797, 16, 16, 1)
    """
    check_choice("split", split, _SPLIT_WORDS)
    if size is not None:
        size = check_count("size", size, least=1, most=LARGEST_SIZE)
    splits = _splits(source, size)
    if split not in splits:
        raise InputError(f"{source} has no test split. Hold out some of its images instead.")
    images = splits[split]()
    return images if size is None else images.resized(size)


def has_test_split(source: str | Path) -> bool:
    """Tell whether ``source`` keeps test images apart. Nothing is downloaded to find out."""
    return source in DOWNLOADS or "test" in _splits(source, None)


def _splits(source: str | Path, size: int | None) -> _Splits:
    if source == "digits":
        return {"train": _digits}
    if source in DOWNLOADS:
        source = fetch(str(source))
    elif re.fullmatch(r"[\w-]+", str(source)) and not Path(source).exists():
        raise InputError(
            f"{source} is neither a path nor a named set. {suggest(source, NAMED_SETS)}"
        )
    path = existing(source)
    splits = _in_folder(path, size) if path.is_dir() else _in_file(path)
    return splits if "train" in splits else {"train": splits["test"]}


def _digits() -> ImageSet:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return ImageSet.from_arrays(digits.images / 16, digits.target)


def _in_file(path: Path) -> _Splits:
    if path.suffix.lower() == ".npz":
        return _in_npz(path)
    if idx.is_idx(path):
        return {"train": partial(idx.read_idx_images, path)}
    if cifar.is_archive(path):
        return {split: partial(cifar.read_archive, path, split) for split in _SPLIT_WORDS}
    if cifar.is_batch(path):
        return {"train": partial(cifar.read_batches, [path], whole=False)}
    raise InputError(f"{path} is not a labelled image set. Give {_LAYOUTS}.")


def _in_folder(folder: Path, size: int | None) -> _Splits:
    if splits := _packed(folder):
        return splits
    subfolders = [path for path in visible(folder) if path.is_dir()]
    # torchvision writes ROOT/MNIST/raw and ROOT/cifar-10-batches-py.
    inner = [path / "raw" if (path / "raw").is_dir() else path for path in subfolders]
    if found := [path for path in inner if _packed(path)]:
        if len(found) > 1:
            raise InputError(
                f"{folder} holds several image sets. Choose one: {', '.join(map(str, found))}."
            )
        return _packed(found[0])
    parts = {path.name.lower(): path for path in subfolders}
    if splits := {
        split: partial(pictures.read_class_folders, parts[word], size=size)
        for split, words in _SPLIT_WORDS.items()
        for word in reversed(words)  # The last one stays, so test/ wins over val/.
        if word in parts and pictures.class_folders(parts[word])
    }:
        return splits
    classes = pictures.class_folders(folder)
    names = {path.name.lower() for path in classes}  # "train" is a class if "car" is another.
    if len(classes) > 1 and names.difference(*_SPLIT_WORDS.values()):
        return {"train": partial(pictures.read_class_folders, folder, size=size)}
    if len(classes) == 1:  # Unpacking an archive often adds a level.
        return _in_folder(classes[0], size)
    whole = [p for p in visible(folder) if cifar.is_archive(p) or p.suffix.lower() == ".npz"]
    if len(whole) == 1:
        return _in_file(whole[0])
    raise InputError(f"Found no single labelled image set in {folder}. Give {_LAYOUTS}.")


def _packed(folder: Path) -> _Splits:
    if files := idx.find_splits(folder):
        return {split: partial(idx.read_idx_images, path) for split, path in files.items()}
    batches = cifar.find_splits(folder)
    return {split: partial(cifar.read_batches, paths) for split, paths in batches.items()}


def _in_npz(path: Path) -> _Splits:
    with reading(path, ValueError, RuntimeError):
        stored = list(npz_shapes(path))
    keys = {re.sub(r"[\W_]", "", key.lower()): key for key in stored}

    def find(words: tuple[str, ...], parts: tuple[str, ...] = ("",)) -> str | None:
        spellings = (name for p in parts for word in words for name in (word + p, p + word))
        return next((keys[name] for name in spellings if name in keys), None)

    splits = {}
    for split, words in _SPLIT_WORDS.items():
        for word in (*words, "") if split == "train" else words:
            x, y = find(_IMAGE_KEYS, (word,)), find(_LABEL_KEYS, (word,))
            if x and y and split not in splits:
                splits[split] = partial(_read_npz, path, x, y, find(_NAME_KEYS))
    if not splits:
        raise InputError(
            f"{path} should hold images as 'x' and labels as 'y' (or 'x_train' and 'y_train'), "
            f"but holds: {', '.join(stored) or 'nothing'}."
        )
    return splits


def _read_npz(path: Path, x: str, y: str, names: str | None) -> ImageSet:
    with reading(path, ValueError), np.load(path, allow_pickle=False) as archive:
        with refusing_pickles("Save plain arrays, with text as array.astype(str)."):
            arrays = [archive[key] for key in (x, y, names) if key]
        return ImageSet.from_arrays(*arrays)
