"""Labelled images in one form, whatever form they were stored in."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, suggest
from shortcutlab._core.sizes import total_memory


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images and their classes.

    ``x`` is uint8 of shape (rows, height, width, channels), with 1 or 3 channels. ``y`` holds
    each row's position in ``class_names``. ``stored_labels`` holds the integer under which the
    source stored each class, where that is not its position.

    >>> images = ImageSet.from_arrays(np.zeros((3, 8, 8)), [9, 1, 9])
    >>> images.x.shape, images.y.tolist(), images.class_names, images.code_of(9)
    ((3, 8, 8, 1), [1, 0, 1], ('1', '9'), 1)
    """

    x: NDArray[np.uint8] = field(repr=False)
    y: NDArray[np.int64] = field(repr=False)
    class_names: tuple[str, ...]
    stored_labels: tuple[int, ...] | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        x, y, names = self.x, self.y, self.class_names
        if x.dtype != np.uint8 or x.ndim != 4 or x.shape[3] not in (1, 3) or not x.size:
            raise InputError(
                "Images must be uint8 of shape (rows, height, width, 1 or 3), "
                f"not {x.dtype} of shape {x.shape}. ImageSet.from_arrays converts other forms."
            )
        if y.shape != (len(x),):
            raise InputError(f"There are {len(x):,} images but labels of shape {y.shape}.")
        if y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= len(names):
            raise InputError(f"With {len(names)} class names, y must hold 0 to {len(names) - 1}.")
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"Two classes are both named {twice!r}.")

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def from_arrays(
        cls, x: ArrayLike, y: ArrayLike, class_names: Sequence[Any] | NDArray[Any] | None = None
    ) -> Self:
        """Convert images and labels as libraries keep them.

        ``x`` may lack the channel axis, have it first, or hold floats in [0, 1] or 0 to 255.
        ``y`` may hold any integers or strings, or be one-hot. ``class_names`` names either every
        label from 0 up, or just the labels present, in sorted order.
        """
        pixels, labels = as_pixels(x), _as_labels(y)
        if len(labels) != len(pixels):
            raise InputError(f"There are {len(pixels):,} images but {len(labels):,} labels.")
        levels, codes = np.unique(labels, return_inverse=True)
        names = tuple(map(str, levels.tolist()))
        given = None if class_names is None else tuple(np.asarray(class_names).astype(str).tolist())
        if labels.dtype.kind == "U":
            if given is None:
                return cls(pixels, codes, names, stored_labels=_integers(names))
            if unknown := sorted(set(names) - set(given)):
                raise InputError(f"The label {unknown[0]!r} is not among the class names.")
            return cls(pixels, np.array([given.index(name) for name in names])[codes], given)
        if given is not None and levels[0] >= 0 and levels[-1] < len(given):
            return cls(pixels, labels, given)
        if given is not None and len(given) != len(levels):
            raise InputError(
                f"The labels run from {levels[0]} to {levels[-1]}, "
                f"which does not fit {len(given)} class names."
            )
        return cls(pixels, codes, given or names, stored_labels=tuple(levels.tolist()))

    def code_of(self, wanted: int | str) -> int:
        """Return the code in ``y`` of a class, given its name or the integer it was stored as."""
        stored = [str(label) for label in self.stored_labels or range(len(self.class_names))]
        text = str(wanted).strip()
        if isinstance(wanted, str):
            if wanted in self.class_names:
                return self.class_names.index(wanted)
            folded = [name.strip().casefold() for name in self.class_names]
            if folded.count(text.casefold()) == 1:
                return folded.index(text.casefold())
        if text in stored:
            return stored.index(text)
        if isinstance(wanted, str):
            raise InputError(f"There is no class {wanted!r}. {suggest(wanted, self.class_names)}")
        listed = [
            label if label == name else f"{label} ({name})"
            for label, name in zip(stored, self.class_names, strict=True)
        ]
        raise InputError(f"There is no class {wanted!r}. {suggest('', listed)}")

    def resized(self, size: int) -> Self:
        """Return the set with every image stretched to ``size`` × ``size``."""
        return replace(self, x=resize(self.x, size))


def resize(x: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    """Stretch images of shape (rows, height, width, channels) to ``size`` × ``size``."""
    if x.shape[1:3] == (size, size):
        return x
    from PIL import Image

    resized = allocate((len(x), size, size, x.shape[3]))
    for source, target in zip(x, resized, strict=True):
        image = Image.fromarray(source if x.shape[3] == 3 else source[..., 0])
        target[:] = np.atleast_3d(np.asarray(image.resize((size, size), Image.Resampling.BILINEAR)))
    return resized


def allocate(shape: tuple[int, int, int, int]) -> NDArray[np.uint8]:
    """Return room for images, or say how to need less."""
    size = math.prod(shape)
    if size <= total_memory():  # The system may promise more than it has.
        with suppress(MemoryError):
            return np.empty(shape, np.uint8)
    raise InputError(
        f"{shape[0]:,} images of {shape[2]} × {shape[1]} need {size / 1e9:,.1f} GB of memory. "
        "Choose a smaller size."
    )


def as_pixels(x: ArrayLike) -> NDArray[np.uint8]:
    """Return images as uint8 of shape (rows, height, width, 1 or 3)."""
    try:
        images = np.asarray(x)
    except ValueError:
        raise InputError("The images differ in size. Resize them to one size first.") from None
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3) or not images.size:
        raise InputError(
            "Images should have the shape (rows, height, width), perhaps with 1 or 3 channels "
            f"second or last, not {np.shape(x)}."
        )
    if images.dtype.kind not in "biuf":
        raise InputError(f"Pixels should be numbers, not {images.dtype}.")
    if images.dtype != np.uint8:
        low, high = float(images.min()), float(images.max())
        if not 0 <= low <= high <= 255:
            raise InputError(
                f"Pixels should lie in [0, 1] or 0 to 255, but run from {low:g} to {high:g}. "
                "Give the images as they were before normalisation."
            )
        # Resampling in floats can overshoot 1 by a rounding error.
        images = np.rint(images * np.float32(255 if high < 1.001 else 1))
    return np.ascontiguousarray(images, dtype=np.uint8)


def _as_labels(y: ArrayLike) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(f"There should be one label an image, not labels of shape {labels.shape}.")
    if labels.dtype == object:
        if any(label is None or label != label for label in labels):
            raise InputError("Some labels are missing. Give every image a label.")
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuf":
        is_bytes = labels.dtype.kind == "S"
        return np.char.decode(labels, errors="replace") if is_bytes else labels.astype(str)
    whole = (np.abs(labels) < 2.0**63) & (labels == np.floor(labels))
    if not whole.all():
        raise InputError(f"Labels should be whole numbers or text, not {labels[~whole][0]}.")
    return labels.astype(np.int64)


def _integers(names: Sequence[str]) -> tuple[int, ...] | None:
    """Folders called 0, 1, 10 are asked for by those numbers, not by their sorted position."""
    return tuple(map(int, names)) if all(name.isdecimal() for name in names) else None
