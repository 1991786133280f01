"""What the rest of the library may ask of a task."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from shortcutlab._core.randomness import stream
from shortcutlab.stats.groups import balanced_rows, group_counts, group_numbers
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import Examples

CORE, SPURIOUS, NOISE = 0, 1, 2
DECODER_ROWS = 2000


class Task(ABC):
    """A source of training, validation and evaluation examples, which share no rows.

    Attributes:
        description: One line for people.
        class_names: The name of each label.
        attribute_names: The name of each attribute value. Plain labelled data has just one.
        input_shape: The shape of one input.
        aligned: Whether attribute value k goes with class k, so that a prediction can be compared
            with the attribute.
        input_blocks: For each number of a flattened input, 0 if it is core, 1 if spurious and 2 if
            noise; or None where the features do not lie in separate inputs.
    """

    description: str
    class_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    input_shape: tuple[int, ...]
    aligned: bool = True
    input_blocks: Codes | None = None
    seed: int = 0

    @property
    @abstractmethod
    def train(self) -> Examples | None:
        """The training set, or None if every step draws fresh examples."""

    @property
    @abstractmethod
    def evaluation(self) -> Examples:
        """Held-out examples for the probes. No method sees them."""

    @abstractmethod
    def validation(self, *, balanced: bool = False) -> Examples:
        """Return held-out examples for methods: as in training, or with equal groups."""

    @abstractmethod
    def digest(self) -> str:
        """Return a digest of everything that decides the examples."""

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        """Return fresh training examples. A task with no training set provides this."""
        raise NotImplementedError(f"{type(self).__name__} has neither `train` nor `draw`.")

    @property
    def group_shape(self) -> tuple[int, int]:
        return len(self.class_names), len(self.attribute_names)

    @cached_property
    def group_masses(self) -> Floats:
        """Each group's share of training, indexed by [label, attribute]."""
        assert self.train is not None
        return group_counts(self.train.y, self.train.attribute, self.group_shape) / len(self.train)

    @property
    def reference_masses(self) -> Floats:
        """Each group's share of the distribution under which correlations are measured."""
        return np.full(self.group_shape, 1 / np.prod(self.group_shape))

    def decoder_rows(self) -> tuple[Codes, Codes]:
        """Return two group-balanced sets of evaluation rows: to fit a decoder, and to score it."""
        return split_for_decoder(self.evaluation, stream(self.seed, "decoder"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.description}>"


def split_for_decoder(examples: Examples, rng: np.random.Generator) -> tuple[Codes, Codes]:
    """Return min(2000, n/2) of the n group-balanced rows, and as many others."""
    groups = group_numbers(examples.y, examples.attribute)
    rows = balanced_rows(groups, rng)
    each = min(max(DECODER_ROWS // rows.shape[1], 1), len(rows) // 2)
    return rows[:each].ravel(), rows[each : 2 * each].ravel()
