"""A user's images as a clone, such as samples from a diffusion model."""

from collections.abc import Sequence

import numpy as np

from shortcutlab._core.errors import InputError
from shortcutlab.readers.images import ImageSet, read_images
from shortcutlab.tasks import Examples, Task


def read_clone(
    name: str, parts: Sequence[str], task: Task, *, labels: Sequence[int | str] | None, enough: int
) -> Examples:
    """Return the images of the task's classes, reading no more parts than give ``enough`` rows.

    ``labels`` are the classes as the task's own settings chose them, if they did.
    """
    if len(task.input_shape) != 3:
        raise InputError(
            f"orders.images.{name} holds images, but the task's inputs are not images."
        )
    channels, height, width = task.input_shape
    xs, ys = [], []
    for part in parts:
        images = read_images(part, size=height if height == width else None)
        if images.x.shape[1:] != (height, width, channels):
            raise InputError(
                f"The images in {part} have shape {images.x.shape[1:]}, and the task's "
                f"{(height, width, channels)}: height, width and channels."
            )
        classes = np.full(len(images.class_names), -1)
        classes[_codes(images, task.class_names, labels, part)] = range(len(task.class_names))
        y = classes[images.y]
        xs.append(images.x[y >= 0].transpose(0, 3, 1, 2))
        ys.append(y[y >= 0])
        if sum(map(len, ys)) >= enough:
            break
    y = np.concatenate(ys)
    counts = np.bincount(y, minlength=len(task.class_names))
    if counts.min() < 2:
        scarce = task.class_names[counts.argmin()]
        raise InputError(f"orders.images.{name} has fewer than two images of class {scarce!r}.")
    return Examples(np.concatenate(xs), y, np.zeros_like(y))


def _codes(
    images: ImageSet, names: Sequence[str], labels: Sequence[int | str] | None, part: str
) -> list[int]:
    """Match classes by name. Images with only numbers for labels go by the task's numbers."""
    attempts: list[Sequence[int | str]] = [names]
    if all(name.isdecimal() for name in images.class_names):
        if labels is not None:
            attempts.append(labels)
        elif len(images.class_names) == len(names):
            attempts.append(sorted(images.class_names, key=int))
    for wanted in attempts:
        try:
            return [images.code_of(label) for label in wanted]
        except InputError as error:
            fault = error
    raise InputError(
        f"In {part}: {fault} Name its classes as the task does, or give task.classes as numbers."
    )
