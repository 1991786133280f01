"""A task that shows another task's rows in a changed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.examples import Examples, RowIndex

_DECLARED = (
    *("description", "class_names", "attribute_names", "input_shape", "aligned", "input_blocks"),
    *("seed", "sign_inputs", "fourier_terms", "defaults", "shortcut_names", "known_shortcuts"),
    "_input_names",
)


class Variant(Task):
    """Does all that ``original`` does, until a subclass says otherwise."""

    def __init__(self, original: Task) -> None:
        self.original = original
        vars(self).update({name: getattr(original, name) for name in _DECLARED})

    def __getattr__(self, name: str) -> Any:
        """Pass on what only the original has, for a user's probe of a user's task."""
        if name == "original" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.original, name)

    @cached_property
    def evaluation(self) -> Examples:
        return self.original.evaluation

    @cached_property
    def group_masses(self) -> Floats:
        return self.original.group_masses

    @property
    def reference_masses(self) -> Floats:
        return self.original.reference_masses

    def decoder_rows(self) -> tuple[Codes, Codes]:
        return self.original.decoder_rows()


def layers(task: Task) -> list[Task]:
    """Return a task, the one that it is a variant of, and so on."""
    return [task, *layers(task.original)] if isinstance(task, Variant) else [task]


@dataclass(frozen=True, eq=False)
class ShownExamples(Examples):
    """Rows as a method may see them, which remember their true labels and whole attributes."""

    true_y: Codes
    true_attribute: Codes

    def take(self, rows: RowIndex) -> Examples:
        parts = self.x, self.y, self.attribute, self.true_y, self.true_attribute
        return ShownExamples(*(part[rows] for part in parts))


def shown_with(rows: Examples, *, y: Codes, attribute: Codes) -> Examples:
    true = truth(rows)
    return ShownExamples(rows.x, np.asarray(y), attribute, true.y, true.attribute)


def truth(rows: Examples) -> Examples:
    """Return rows with their true labels and whole attributes."""
    if isinstance(rows, ShownExamples):
        return Examples(rows.x, rows.true_y, rows.true_attribute)
    return rows
