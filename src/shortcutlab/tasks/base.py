"""The base class of every task."""

from abc import ABC
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from shortcutlab._core.errors import InputError
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab.stats.groups import balanced_rows, group_counts, group_numbers
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import Examples

SHARED, CORE, SPURIOUS, NOISE = -1, 0, 1, 2
DECODER_ROWS = 2000
_DRAWN_ROWS = 20_000
_MAX_DRAWN_ENTRIES = 2**25


class Task(ABC):
    """A source of training, validation and evaluation examples, which share no rows.

    A subclass names its classes and attribute values. It then either sets `train` and `evaluation`,
    or implements `draw`, from which every set is made.

    Attributes:
        description: One line for people.
        class_names: The name of each label.
        attribute_names: The name of each attribute value. Plain labelled data has just one.
        input_shape: The shape of one input.
        aligned: Whether attribute value k goes with class k, so that a prediction can be compared
            with the attribute.
        input_blocks: For each number of a flattened input, 0 if it is core, 1 if spurious and 2 if
            noise; −1 if two features share it, and 3, 4, … for further shortcuts. It is None where
            the features do not lie in inputs of their own.
        shortcut_names: With several shortcuts, what each is. An attribute is then a combination
            of their values, which `shortcut_values` takes apart.
        known_shortcuts: If methods are told of only some of those, their numbers, from 1.
        sign_inputs: Whether every input is a row of ±1. With two classes, the task then gets the
            compiled learner, and with two attribute values the margin probe.
        fourier_terms: With sign inputs, the sets of inputs whose Fourier coefficients are probed.
        defaults: What the experiment's other tables default to, such as ``training.steps``.
    """

    description: str
    class_names: tuple[str, ...]
    attribute_names: tuple[str, ...]
    input_shape: tuple[int, ...]
    aligned: bool = True
    input_blocks: Codes | None = None
    shortcut_names: tuple[str, ...] = ()
    known_shortcuts: tuple[int, ...] = ()
    seed: int = 0
    sign_inputs: bool = False
    fourier_terms: Sequence[Sequence[int]] = ()
    _input_names: Sequence[str] = ()  # If the inputs are columns of a table.
    defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "model": {"kind": "mlp"},
        "training": {"steps": 2000, "optimizer": "adam"},
        "probes": {"count": 25},
    }
    _makes_balanced_rows = False  # Balanced validation rows are made anew, not picked from others.
    _deals_evaluation_rows = False  # The seed decides which of the data's rows are for evaluation.

    @cached_property
    def train(self) -> Examples | None:
        """The training set, or None if every step draws fresh examples."""
        return None

    @cached_property
    def evaluation(self) -> Examples:
        """Held-out examples for the probes. No method sees them."""
        return self._drawn("evaluation")

    def validation(self, *, balanced: bool = False) -> Examples:
        """Return held-out examples for methods: as in training, or with equal groups."""
        held = self._drawn("validation")
        if not balanced:
            return held
        groups = group_numbers(held.y, held.attribute)
        return held.take(balanced_rows(groups, stream(self.seed, "balanced")).ravel())

    def digest(self) -> str:
        """Return a digest of everything that decides the examples: by default, of their content."""
        sets = [self._drawn("digest") if self.train is None else self.train, self.evaluation]
        with suppress(InputError, NotImplementedError):  # A task need have no validation rows.
            sets += [self.validation(), self.validation(balanced=True)]
        arrays = [part for each in sets for part in (each.inputs(), each.y, each.attribute)]
        names = self.class_names, self.attribute_names, self.aligned, self.seed
        declared = self.input_blocks, self.sign_inputs, self.fourier_terms
        return digest_of(*names, *declared, self.group_masses, self.reference_masses, *arrays)

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        """Return fresh training examples, using no other randomness than ``rng``."""
        raise NotImplementedError(f"{type(self).__name__} has neither `train` nor `draw`.")

    def _drawn(self, name: str) -> Examples:
        if type(self).draw is Task.draw:
            raise InputError(
                f"{type(self).__name__} has no {name} rows. Give it `{name}`, or a `draw`."
            )
        first = self.draw(1, stream(self.seed, name))
        if not isinstance(first, Examples):
            raise InputError(f"`draw` must return Examples, not {type(first).__name__}.")
        return self.draw(rows_to_draw(first.x.shape[1:]), stream(self.seed, name))

    @property
    def group_shape(self) -> tuple[int, int]:
        """The numbers of classes and of attribute values."""
        return len(self.class_names), len(self.attribute_names)

    def shortcut_values(self, attribute: Codes) -> tuple[Codes, ...]:
        """Return each shortcut's value in every row. With one shortcut, that is the attribute."""
        if not self.shortcut_names:
            return (attribute,)
        return np.unravel_index(attribute, [len(self.class_names)] * len(self.shortcut_names))

    @cached_property
    def group_masses(self) -> Floats:
        """Each group's share of training, indexed by [label, attribute].

        Without a training set, the default is an estimate from drawn rows.
        """
        rows = self._drawn("train") if self.train is None else self.train
        return group_counts(rows.y, rows.attribute, self.group_shape) / len(rows)

    @property
    def reference_masses(self) -> Floats:
        """Each group's share of the distribution under which correlations are measured."""
        return np.full(self.group_shape, 1 / np.prod(self.group_shape))

    def decoder_rows(self) -> tuple[Codes, Codes]:
        """Return two group-balanced sets of evaluation rows: to fit a decoder, and to score it."""
        return split_for_decoder(self.evaluation, stream(self.seed, "decoder"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.description}>"


def rows_to_draw(input_shape: tuple[int, ...]) -> int:
    """Return the size of a held-out set that is drawn: smaller for large inputs."""
    return min(_DRAWN_ROWS, max(_MAX_DRAWN_ENTRIES // max(int(np.prod(input_shape)), 1), 100))


def split_for_decoder(examples: Examples, rng: np.random.Generator) -> tuple[Codes, Codes]:
    """Return min(2000, n/2) of the n group-balanced rows, and as many others."""
    groups = group_numbers(examples.y, examples.attribute)
    rows = balanced_rows(groups, rng)
    each = min(max(DECODER_ROWS // rows.shape[1], 1), len(rows) // 2)
    return rows[:each].ravel(), rows[each : 2 * each].ravel()
