"""Dominoes and coloured images: real images with a spurious feature planted at a set strength."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shortcutlab._core.errors import InputError, check_count, check_fraction
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab.stats.metrics import Codes
from shortcutlab.tasks.base import CORE, DECODER_ROWS, SPURIOUS, Task
from shortcutlab.tasks.examples import Examples
from shortcutlab.tasks.images.sources import (
    FIT,
    SCORE,
    TRAIN,
    VALIDATION,
    ImageSource,
    Pixels,
    deal,
)

HELD_OUT_SHARE, VALIDATION_SHARE = 0.2, 0.1
_MAX_BYTES = 16 * 10**9

COLOURS = {
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 64, 255),
    "yellow": (255, 255, 0),
    "magenta": (255, 0, 255),
    "cyan": (0, 255, 255),
    "orange": (255, 128, 0),
    "violet": (128, 0, 255),
    "pink": (255, 160, 192),
    "white": (255, 255, 255),
}


class _PlantedTask(Task):
    """The label comes from the first source's images; a subclass plants the attribute in them."""

    defaults = {  # noqa: RUF012
        "model": {"kind": "cnn"},
        "training": {"steps": 1500, "optimizer": "adam"},
        "probes": {"count": 25},
    }

    def __init__(
        self,
        sources: Sequence[ImageSource],
        strength: float,
        samples: int | None,
        held_out: float,
        validation: float,
        seed: int,
    ) -> None:
        self.strength, self.seed = check_fraction("strength", strength), check_count("seed", seed)
        self.class_names = sources[0].class_names
        if held_out != HELD_OUT_SHARE and all(source.test_images for source in sources):
            raise InputError("held_out has no effect when every source has test images. Remove it.")
        self._parts = deal(sources, held_out=held_out, validation=validation, seed=seed)
        self._counts = self._class_sizes(TRAIN)
        most = _MAX_BYTES // int(np.prod(self.input_shape))
        total = int(self._counts.sum()) if samples is None else samples
        self.samples = check_count("samples", total, least=len(self.class_names), most=most)

    @abstractmethod
    def _plant(
        self, images: Pixels, attribute: Codes, part: str, rng: np.random.Generator
    ) -> Pixels:
        """Return the images with each row's attribute in them, using only images of ``part``."""

    @cached_property
    def train(self) -> Examples:
        counts = _apportion(self.samples, self._counts / self._counts.sum())
        return self._make(TRAIN, self._at_strength(counts))

    @cached_property
    def evaluation(self) -> Examples:
        fit, score = (self._make(part, self._equal_groups(part)) for part in (FIT, SCORE))
        return Examples(
            np.concatenate([fit.x, score.x]),
            np.concatenate([fit.y, score.y]),
            np.concatenate([fit.attribute, score.attribute]),
        )

    def decoder_rows(self) -> tuple[Codes, Codes]:
        rows, cut = np.arange(len(self.evaluation)), int(self._equal_groups(FIT).sum())
        return rows[:cut], rows[cut:]

    def validation(self, *, balanced: bool = False) -> Examples:
        if not all(len(images) for parts in self._parts for images in parts[VALIDATION]):
            raise InputError("This task holds out no validation images. Raise task.validation.")
        if balanced:
            return self._make(VALIDATION, self._equal_groups(VALIDATION, repeats=False))
        return self._make(VALIDATION, self._at_strength(self._class_sizes(VALIDATION)))

    def digest(self) -> str:
        pixels = [images for parts in self._parts for part in parts.values() for images in part]
        names = type(self).__name__, self.class_names, self.attribute_names
        return digest_of(*names, self.strength, self.samples, self.seed, *pixels)

    def _class_sizes(self, part: str) -> Codes:
        return np.array([len(images) for images in self._parts[0][part]])

    def _at_strength(self, class_counts: Codes) -> Codes:
        """Return group sizes in which a share ``strength`` of each class agrees."""
        classes = len(class_counts)
        counts = np.zeros((classes, classes), np.int64)
        for label, count in enumerate(class_counts):
            counts[label, label] = round(self.strength * count)
            others = (label + np.arange(1, classes)) % classes
            evenly = np.full(classes - 1, 1 / (classes - 1))
            counts[label, others] = _apportion(count - counts[label, label], evenly)
        return counts

    def _equal_groups(self, part: str, *, repeats: bool = True) -> Codes:
        """Return equal group sizes. With ``repeats``, an image may show once with each attribute.

        That doubles the rows, but only suits a set that nobody will split into fitting and scoring.
        """
        classes = len(self.class_names)
        images = self._class_sizes(part).min() // (1 if repeats else classes)
        return np.full((classes, classes), max(min(images, DECODER_ROWS // classes**2), 1))

    def _make(self, part: str, counts: Codes) -> Examples:
        rng = stream(self.seed, part)
        groups = np.repeat(np.arange(counts.size), counts.ravel())
        y, attribute = np.divmod(groups, len(counts))
        x = self._plant(_pick(self._parts[0][part], y, rng), attribute, part, rng)
        return Examples(x, y, attribute).take(rng.permutation(len(y)))


class DominoTask(_PlantedTask):
    """A core image above a spurious one. The label is the class of the core image.

    Args:
        core: The images that decide the label.
        spurious: As many classes of other images. Class k goes with core class k.
        strength: The share of each class whose spurious image agrees with the label.
        samples: The size of the training set. The default uses each core image once.
        held_out: The share kept for evaluation, of a source that has no test images.
        validation: The share of the remaining images that is kept for methods.
        seed: Decides the split and the pairing.

    >>> task = DominoTask(ImageSource("digits", [3, 8]), ImageSource("digits", [0, 1]))
    >>> task.input_shape, task.class_names
    ((1, 16, 8), ('3', '8'))
    """

    def __init__(
        self,
        core: ImageSource,
        spurious: ImageSource,
        *,
        strength: float = 0.95,
        samples: int | None = None,
        held_out: float = HELD_OUT_SHARE,
        validation: float = VALIDATION_SHARE,
        seed: int = 0,
    ) -> None:
        if len(core.class_names) != len(spurious.class_names):
            raise InputError(
                f"A domino needs as many spurious classes as core ones, not "
                f"{len(spurious.class_names)} and {len(core.class_names)}. Choose with `classes`."
            )
        halves = core.images[0][:1], spurious.images[0][:1]
        self._channels = max(half.shape[1] for half in halves)
        self._width = max(half.shape[3] for half in halves)
        top, bottom = (self._widen(half)[0] for half in halves)
        blocks = np.hstack([np.full(top.shape, CORE), np.full(bottom.shape, SPURIOUS)])
        self.input_shape, self.input_blocks = blocks.shape, blocks.ravel()
        self.attribute_names = spurious.class_names
        super().__init__([core, spurious], strength, samples, held_out, validation, seed)
        self.description = (
            f"dominoes of {core} above {spurious}, strength {strength:g}, {self.samples:,} samples"
        )

    def _plant(
        self, images: Pixels, attribute: Codes, part: str, rng: np.random.Generator
    ) -> Pixels:
        below = _pick(self._parts[1][part], attribute, rng)
        return np.concatenate([self._widen(images), self._widen(below)], axis=2)

    def _widen(self, images: Pixels) -> Pixels:
        """Enlarge by a whole factor and then pad with black, so that no pixel is blurred."""
        factor = self._width // images.shape[3]
        images = images.repeat(factor, axis=2).repeat(factor, axis=3) if factor > 1 else images
        missing = self._width - images.shape[3]
        margin = missing // 2, missing - missing // 2
        images = np.pad(images, [(0, 0), (0, 0), margin, margin])
        return np.broadcast_to(images, (len(images), self._channels, *images.shape[2:]))


class ColouredTask(_PlantedTask):
    """Grey images tinted in a colour that goes with the class, as in coloured MNIST.

    Takes 2 to 10 classes. A row that disagrees gets one of the other classes' colours, evenly. The
    other arguments are those of `DominoTask`.

    >>> ColouredTask(ImageSource("digits", [0, 1, 2])).attribute_names
    ('red', 'green', 'blue')
    """

    def __init__(
        self,
        core: ImageSource,
        *,
        strength: float = 0.95,
        samples: int | None = None,
        held_out: float = HELD_OUT_SHARE,
        validation: float = VALIDATION_SHARE,
        seed: int = 0,
    ) -> None:
        classes = check_count("The number of classes", len(core.class_names), most=len(COLOURS))
        self.attribute_names = tuple(COLOURS)[:classes]
        self.input_shape = (3, *core.images[0].shape[2:])
        super().__init__([core], strength, samples, held_out, validation, seed)
        self.description = f"coloured {core}, strength {strength:g}, {self.samples:,} samples"

    def _plant(
        self, images: Pixels, attribute: Codes, part: str, rng: np.random.Generator
    ) -> Pixels:
        grey = images.sum(axis=1, keepdims=True, dtype=np.uint16) // images.shape[1]
        tints = np.array(list(COLOURS.values()), np.uint16)[attribute]
        return np.asarray(grey * tints[:, :, None, None] // 255, np.uint8)


def _pick(classes: list[Pixels], codes: Codes, rng: np.random.Generator) -> Pixels:
    """Return an image of each row's class, repeating none until its class is used up."""
    picked = np.empty((len(codes), *classes[0].shape[1:]), np.uint8)
    for code, images in enumerate(classes):
        rows = np.flatnonzero(codes == code)
        picked[rows] = images[np.resize(rng.permutation(len(images)), len(rows))]
    return picked


def _apportion(total: int, shares: np.ndarray) -> Codes:
    """Split ``total`` into whole numbers, each within one of its share."""
    return np.asarray(np.diff(np.round(np.cumsum(shares) * total), prepend=0), np.int64)
