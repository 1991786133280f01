"""The validation rows that a method is handed, with an account of their group labels."""

from functools import cached_property

import numpy as np

from shortcutlab._core.errors import InputError
from shortcutlab.methods.data import Data
from shortcutlab.stats.groups import group_counts, occurring_groups, stratified_folds
from shortcutlab.stats.metrics import Codes
from shortcutlab.tasks import Examples, Task
from shortcutlab.tasks.shortcuts import known_attribute
from shortcutlab.tasks.variants.limited import group_label_limit


class ValidationRows:
    """Hands out a task's validation rows. Only those that it counts have their attributes.

    Attributes:
        labelled_sets: Each set that was handed out with group labels.
    """

    def __init__(self, task: Task) -> None:
        self._task, self._limit = task, group_label_limit(task)
        self._selecting: Codes | None = None
        self._selection: dict[str, tuple[Data, Codes]] = {}
        self.labelled_sets: dict[str, Examples] = {}

    @property
    def has_pool(self) -> bool:
        """Whether half of the rows were given up for fitting."""
        return self._selecting is not None

    @property
    def has_selected(self) -> bool:
        """Whether any rule has been asked for its rows."""
        return bool(self._selection)

    @cached_property
    def _rows(self) -> Examples:
        return self._task.validation()

    def as_in_training(self, *, labelled: bool) -> Data:
        """Return every row, or every row that has a group label."""
        if not labelled:
            return Data.of(self._rows, labelled=False)
        return self._counted("as in training", self._rows.take(slice(self._limit)))

    def balanced(self) -> Data:
        rows = self._task.validation(balanced=True)
        if self._limit is None:
            return self._counted("balanced", rows)
        self.as_in_training(labelled=True)  # They were picked from these.
        return Data.of(rows, labelled=True)

    def by_group(self) -> Data:
        """Return the labelled rows that tell the most about the rarest group."""
        return self.balanced() if self._limit is None else self.as_in_training(labelled=True)

    def take_pool(self, rng: np.random.Generator, *, labelled: bool) -> Data:
        """Return half of the rows to fit on, and keep the other half for selection."""
        pool = stratified_folds(self._rows.y, 2, rng) == 0
        self._selecting, self._selection = np.flatnonzero(~pool), {}
        data = self.as_in_training(labelled=labelled)
        return data.take(np.flatnonzero(pool[: len(data)]))

    def for_selection(self, rule: str) -> tuple[Data, Codes]:
        """Return the rows that a rule scores, and the cells whose lowest accuracy is the score."""
        if rule not in self._selection:
            if rule == "worst-group":
                data = self.by_group() if self._selecting is None else self._labelled_half()
                cells = data.groups
            else:
                data = self.as_in_training(labelled=False)
                data = data if self._selecting is None else data.take(self._selecting)
                cells = occurring_groups(data.y * (rule == "worst-class"), np.zeros_like(data.y))
            self._selection[rule] = data, cells
        return self._selection[rule]

    def counts(self) -> dict[str, int]:
        """Return the rows, the group labels, and the size of the smallest labelled group."""
        sets = list(self.labelled_sets.values())
        if len(sets) > 1 and self._selecting is not None:  # The half lies within the whole.
            sets = [rows for name, rows in self.labelled_sets.items() if name != "half"]
        labels = sum(map(len, sets))
        counts = {"rows": max(len(self._rows), labels), "group_labels": labels}
        if sets:
            counts["smallest_group"] = int(
                np.sum([group_sizes(self._task, s) for s in sets], axis=0).min()
            )
        return counts

    def _labelled_half(self) -> Data:
        assert self._selecting is not None
        known = self._selecting[self._selecting < (self._limit or len(self._rows))]
        if not len(known):
            raise InputError(
                "No row that is left for selection has a group label. "
                "Raise task.validation_group_labels."
            )
        return self._counted("half", self._rows.take(known))

    def _counted(self, name: str, rows: Examples) -> Data:
        self.labelled_sets[name] = rows
        return Data.of(rows, labelled=True)


def group_sizes(task: Task, rows: Examples) -> Codes:
    """Return the rows in each group that a method can be told of, empty groups included."""
    values = int(known_attribute(task, np.arange(len(task.attribute_names))).max()) + 1
    return np.asarray(group_counts(rows.y, rows.attribute, (len(task.class_names), values)).ravel())
