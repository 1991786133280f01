"""Inputs mixed by a rotation, so that no input belongs to one feature."""

from functools import cached_property

import numpy as np

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab._core.threads import one_blas_thread
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.examples import Examples
from shortcutlab.tasks.variants.base import Variant, layers

MAX_ROTATED_INPUTS = 4096
MAX_ROTATED_ENTRIES = 2**30
_ROWS_AT_ONCE = 2**14


class RotatedTask(Variant):
    """The original's rows, with each input ``x`` replaced by ``x @ rotation``."""

    def __init__(self, original: Task, seed: int) -> None:
        super().__init__(original)
        shape = tuple(original.input_shape)
        if len(shape) != 1 or original.evaluation.inputs(slice(1)).dtype != np.float32:
            raise InputError(
                "task.rotate mixes rows of numbers, and this task has images, texts or tokens. "
                "Remove it, or use their embeddings."
            )
        inputs = check_count("The number of inputs to rotate", shape[0], most=MAX_ROTATED_INPUTS)
        if inputs < 2:
            raise InputError("task.rotate has no effect on a single input. Remove it.")
        if original.train is not None and len(original.train) * inputs > MAX_ROTATED_ENTRIES:
            raise InputError(
                f"{len(original.train):,} rotated rows of {inputs:,} inputs are past the limit of "
                f"{MAX_ROTATED_ENTRIES:,} numbers. Train on fewer samples, or online."
            )
        self.rotation, self._seed = random_rotation(inputs, stream(seed, "rotation")), seed
        self.sign_inputs, self.input_blocks, self.fourier_terms = False, None, ()
        self._input_names = ()
        self.description += ", rotated"

    @cached_property
    def train(self) -> Examples | None:
        return None if self.original.train is None else self._rotated(self.original.train)

    @cached_property
    def evaluation(self) -> Examples:
        return self._rotated(self.original.evaluation)

    def validation(self, *, balanced: bool = False) -> Examples:
        return self._rotated(self.original.validation(balanced=balanced))

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        return self._rotated(self.original.draw(count, rng))

    def digest(self) -> str:
        return digest_of(self.original.digest(), "rotated", self._seed)

    def _rotated(self, rows: Examples) -> Examples:
        x = np.empty(rows.x.shape, np.float32)
        with one_blas_thread():
            for start in range(0, len(x), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                np.matmul(rows.inputs(part), self.rotation, out=x[part])
        return Examples(x, rows.y, rows.attribute)


def random_rotation(size: int, rng: np.random.Generator) -> Floats:
    """Return a matrix drawn uniformly from the rotations. SciPy's is slow to import."""
    with one_blas_thread():
        q, r = np.linalg.qr(rng.standard_normal((size, size)))
        q *= np.sign(np.diag(r))  # QR's own choice of signs is not uniform.
        q[:, 0] *= np.linalg.slogdet(q).sign
    return np.asarray(q, np.float32)


def unrotated(task: Task) -> tuple[Task, Floats | None]:
    """Return the task whose declarations hold before any rotation, and that rotation."""
    for layer in layers(task):
        if isinstance(layer, RotatedTask):
            return layer.original, layer.rotation
    return task, None
