"""An image of any kind as floats from black (0) to white (1), and back into its own kind."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shortcutlab._core.errors import InputError
from shortcutlab.learners.adapters import is_instance
from shortcutlab.readers.containers import to_array
from shortcutlab.readers.pictures import open_picture
from shortcutlab.stats.metrics import Floats

ValueRange: TypeAlias = tuple[float | Sequence[float], float | Sequence[float]]
"""The values of black and of white in an image: one each, or one for each channel."""

_ARRAY_MODES = ("L", "LA", "RGB", "RGBA", "I", "I;16", "F")
_MAX_STANDARDISED = 16  # No normalisation takes a pixel further, so such values are out of 255.


class Pixels:
    """One image. ``values`` has shape (height, width, channels), in the image's own units."""

    def __init__(self, image: Any, value_range: ValueRange | None = None) -> None:
        if isinstance(image, str | os.PathLike):
            if not os.path.isfile(os.path.expanduser(image)):  # noqa: PTH111, PTH113  It may be a text.
                raise InputError(f"This edit is for images, but there is no file {image!r:.200}.")
            image = open_picture(Path(image).expanduser())
        if isinstance(image, Image.Image) and image.mode not in _ARRAY_MODES:
            colour = "RGBA" if image.has_transparency_data else "RGB"
            image = image.convert("L" if image.mode == "1" else colour)
        if not is_image(image):
            shape = f" of shape {tuple(image.shape)}" if hasattr(image, "shape") else ""
            raise InputError(
                "An image is a path, a Pillow image, or an array or tensor with a height, a width "
                f"and perhaps channels, but this is a {type(image).__name__}{shape}."
            )
        self._image, array = image, to_array(image, name="The image")
        self._is_flat = array.ndim == 2
        self._is_first = not isinstance(image, Image.Image) and _has_channels_first(image)
        self.values = np.moveaxis(array, 0, 2) if self._is_first else np.atleast_3d(array)
        channels = self.values.shape[2]
        is_clear = channels == 4 or getattr(image, "mode", None) == "LA"
        self.colours = channels - is_clear  # How many channels are not opacity.
        black, white = value_range or guess_range([self.values])
        if not {np.size(black), np.size(white)} <= {1, channels}:
            raise InputError(f"value_range does not fit an image of {channels} channels.")
        self._black, self._span = np.asarray(black), np.subtract(white, black)

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f"

    def scaled(self, values: NDArray[Any] | None = None) -> Floats:
        """Return the image, or other ``values`` in its units, with black at 0 and white at 1."""
        values = self.values if values is None else values
        return np.asarray((values.astype(np.float32) - self._black) / self._span, np.float32)

    def as_bytes(self) -> NDArray[np.uint8]:
        """Return the image from 0 to 255, with three channels or one, and no opacity."""
        scaled = self.scaled()[..., : self.colours]
        scaled = scaled if self.colours == 3 else scaled.mean(axis=2, keepdims=True)
        return np.asarray((255 * scaled.clip(0, 1)).round(), np.uint8)

    def with_scaled(self, scaled: Floats, mask: NDArray[np.bool_]) -> Any:
        """Return an image of the same kind that has ``scaled`` under ``mask``."""
        is_new = mask[..., None] & (abs(scaled - self.scaled()) > 1e-6)  # Rounding is no edit.
        values = scaled * self._span + self._black
        if self.values.dtype.kind in "iu":
            limits = np.iinfo(self.values.dtype)
            values = values.clip(limits.min, limits.max)
        values = values if self.is_float else np.rint(values)
        array = np.where(is_new, values.astype(self.values.dtype), self.values)
        if self._is_flat or self._is_first:
            array = array[..., 0] if self._is_flat else np.moveaxis(array, 2, 0)
        array = np.ascontiguousarray(array)
        if isinstance(self._image, Image.Image):
            edited = Image.fromarray(array)
            edited.info = dict(self._image.info)  # Its orientation, for whoever applies that.
            return edited
        return array if isinstance(self._image, np.ndarray) else self._image.new_tensor(array)


def is_image(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return x.ndim in (2, 3) and x.size > 0 and x.dtype.kind in "biuf"
    if is_instance(x, "torch", "Tensor"):
        return x.ndim in (2, 3) and x.numel() > 0
    return isinstance(x, Image.Image)


def guess_range(images: Sequence[NDArray[Any]]) -> ValueRange:
    """Return black and white for images that have their channels last.

    They are 0 and 1, or 0 and 255, where the values fit that. Otherwise, as for normalised
    tensors, they are the lowest and highest value of each channel.
    """
    if images[0].dtype == np.uint8:
        return 0, 255
    lows = np.min([np.nanmin(each, axis=(0, 1)) for each in images], axis=0).astype(float)
    highs = np.max([np.nanmax(each, axis=(0, 1)) for each in images], axis=0).astype(float)
    low, high = lows.min(), highs.max()
    if low >= -1e-3 and high <= 1 + 1e-3:
        return 0, 1
    if low >= 0 and _MAX_STANDARDISED < high <= 255:
        return 0, 255
    return tuple(lows.tolist()), tuple(np.where(highs > lows, highs, lows + 1).tolist())


def _has_channels_first(image: Any) -> bool:
    if image.ndim == 2:
        return False
    first, _, last = image.shape
    if (first in (1, 3, 4)) != (last in (1, 3, 4)):
        return first in (1, 3, 4)
    is_usual = first in (1, 3, 4) or first == last
    return not isinstance(image, np.ndarray) if is_usual else bool(first < last)
