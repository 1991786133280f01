"""The named groups of an audit or a repair, with their accuracies and intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.auditing.inputs import Attribute, EncodedRows, cross, named_columns
from shortcutlab.auditing.outputs import plain
from shortcutlab.readers.containers import encode, match_levels
from shortcutlab.stats import intervals
from shortcutlab.stats.groups import group_numbers
from shortcutlab.stats.intervals import Array, Interval
from shortcutlab.stats.metrics import Codes
from shortcutlab.stats.subjects import effective_rows, widening

SMALL = 10  # A group with fewer rows is flagged, and supports no verdict of its own.

Group = dict[str, Any]


@dataclass(frozen=True)
class Partition:
    """The groups that one attribute makes with the labels, or the classes if there is none.

    ``wanted`` marks the groups to report, and ``cells`` gives each row's group. A row on which the
    attribute is not labelled is in a cell past the last, which nothing counts.
    """

    classes: NDArray[Any]
    attribute: Attribute | None
    cells: Codes
    wanted: NDArray[np.bool_]
    subjects: Codes | None = None

    @classmethod
    def of(
        cls, rows: EncodedRows, attribute: Attribute | None, *, present: bool = False
    ) -> "Partition":
        wanted = np.ones(1 if attribute is None else len(attribute.levels), bool)
        if present and attribute is not None:
            wanted = _true_values(attribute)
        wanted, cells = np.tile(wanted, len(rows.classes)), rows.cells(attribute)
        if attribute is not None:
            cells[attribute.codes < 0] = len(wanted)
        return cls(rows.classes, attribute, cells, wanted, rows.subjects)

    def total(self, values: Array | None = None) -> Array:
        """Return the number of rows, or of true ``values``, in every group, wanted or not."""
        return np.bincount(self.cells, values, len(self.wanted) + 1)[:-1].astype(np.int64)

    def effective_counts(self, values: Array) -> tuple[Array, Array]:
        """Return every group's true ``values`` and rows, scaled to its effective sample size."""
        effective = effective_rows(values, self.cells, len(self.wanted) + 1, self.subjects)[:-1]
        return self.total(values) * (effective / self.total().clip(1)), effective

    def mean(self, values: Array, weights: Array | None = None) -> Interval:
        """Return the mean share of true ``values`` over the filled groups, by their ``weights``."""
        filled, everywhere = self.filled(), np.zeros(len(self.wanted) + 1)
        everywhere[filled] = 1 if weights is None else weights
        mean = intervals.mean(
            intervals.proportion(*self.effective_counts(values)).at(filled), weights
        )
        return mean.widened(widening(values, self.cells, everywhere, self.subjects))

    def filled(self) -> Codes:
        """Return the wanted groups that have rows."""
        return np.flatnonzero(self.wanted & (self.total() > 0))

    def name(self, cell: int | np.integer[Any]) -> Group:
        label, value = divmod(int(cell), len(self.wanted) // len(self.classes))
        return {
            "label": plain(self.classes[label]),
            "attribute": None if self.attribute is None else plain(self.attribute.levels[value]),
            "attribute_name": None if self.attribute is None else self.attribute.name,
        }


def partitions_of(rows: EncodedRows, grouping: str) -> list[Partition]:
    """Return a partition for each attribute or, if there is none, the classes."""
    present = grouping == "present"
    by_attribute = [Partition.of(rows, each, present=present) for each in rows.attributes]
    return by_attribute or [Partition.of(rows, None)]


def list_groups(partitions: list[Partition], correct: Array | None) -> list[Group]:
    """Return every group that has rows, with its count and, given predictions, its accuracy."""
    groups = []
    for partition in partitions:
        counts = partition.total()
        tally = (counts, counts) if correct is None else partition.effective_counts(correct)
        each = intervals.proportion(*tally)
        for cell in partition.filled():
            found = each.at(cell).to_dict()
            groups.append(
                partition.name(cell)
                | {"count": int(counts[cell]), "small": bool(counts[cell] < SMALL)}
                | {"accuracy": None if correct is None else found["value"]}
                | {"interval": None if correct is None else found["interval"]}
            )
    return groups


def empty_groups(partitions: list[Partition]) -> list[Group]:
    return [
        partition.name(cell)
        for partition in partitions
        for cell in np.flatnonzero(partition.wanted & (partition.total() == 0))
    ]


def accuracies(
    partitions: list[Partition], correct: Array, shares: list[Array] | None = None
) -> dict[str, Interval]:
    """Return plain, mean-group and worst-group accuracy, and training-weighted given ``shares``."""
    tallies = [np.array(each.effective_counts(correct))[:, each.filled()] for each in partitions]

    def mixed(weights: list[Array]) -> Interval:
        means = [each.mean(correct, part) for each, part in zip(partitions, weights, strict=True)]
        return intervals.average(means, [part.sum() for part in weights])

    effective = effective_rows(correct, np.zeros(len(correct), np.intp), 1, partitions[0].subjects)[
        0
    ]
    found = {
        "accuracy": intervals.proportion(correct.sum() * (effective / len(correct)), effective),
        "mean_group_accuracy": mixed([np.ones(len(each.filled())) for each in partitions]),
        "worst_group_accuracy": intervals.worst(*np.hstack(tallies)),
    }
    if shares is not None:
        weights = [share[each.filled()] for share, each in zip(shares, partitions, strict=True)]
        if not all(each.any() for each in weights):
            raise InputError("None of the audited groups occurs in training_groups.")
        found["training_weighted_accuracy"] = mixed(weights)
    return found


def changes(
    before: Array, after: Array, cells: Codes, subjects: Codes | None = None
) -> dict[str, Interval]:
    """Return paired changes in accuracy, from which rows were right before and which after."""
    _, cells, counts = np.unique(cells, return_inverse=True, return_counts=True)
    change = after.astype(float) - before

    def tally(cells: Codes, *measured: Array) -> list[Array]:
        """Count the hits, gains, losses and rows, at the smallest effective sample size."""
        rows = np.bincount(cells)
        effective = np.min(
            [effective_rows(x, cells, len(rows), subjects) for x in measured], axis=0
        )
        marks = before, after & ~before, before & ~after
        return [*(np.bincount(cells, mark) * (effective / rows) for mark in marks), effective]

    def paired(cells: Codes) -> Interval:
        _, gained, lost, rows = tally(cells, change)
        return intervals.mean(intervals.paired(gained, lost, rows))

    factor = widening(change, cells, np.ones(len(counts)), subjects)
    return {
        "accuracy": paired(np.zeros_like(cells)),
        "mean_group_accuracy": paired(cells).widened(factor, least=-1),
        "worst_group_accuracy": intervals.worst_change(*tally(cells, change, before, after)),
    }


def flatten(estimates: Mapping[str, Interval | None]) -> dict[str, Any]:
    """Return estimates as stored: each value under its name, and all limits under "intervals"."""
    found = {name: each.to_dict() for name, each in estimates.items() if each is not None}
    values = {name: found[name]["value"] if name in found else None for name in estimates}
    return values | {"intervals": {name: each["interval"] for name, each in found.items()}}


def worst_group(groups: list[Group]) -> Group | None:
    scored = [group for group in groups if group["accuracy"] is not None]
    return min(scored, key=lambda group: group["accuracy"], default=None)


def training_counts(training: Any, partitions: list[Partition]) -> list[Array]:
    """Count every group's training rows, and in a last entry those of groups unknown here."""
    y, attribute, sizes = _unpack_training(training, several=len(partitions) > 1)
    labels = encode(y, name="The training label")
    columns = [
        Attribute(name, *encode(column, name=f"The training {name}"))
        for name, column in named_columns(attribute).items()
    ]
    if not columns or any(len(column.codes) != len(labels.codes) for column in columns):
        raise InputError("In training_groups, y and the attribute differ in length.")
    if len(partitions) == 1:
        columns = [cross(columns, labels.levels)]
    by_name = {column.name: column for column in columns}
    tables = []
    for partition in partitions:
        assert partition.attribute is not None
        name, levels = partition.attribute.name, partition.attribute.levels
        column = columns[0] if len(partitions) == 1 else by_name.get(name)
        if column is None:
            raise InputError(f"training_groups lacks the attribute {name!r}.")
        label = match_levels(labels.levels, partition.classes)[labels.codes]
        value = match_levels(column.levels, levels)[column.codes]
        unknown = len(partition.wanted)
        is_known = (label >= 0) & (value >= 0)
        cells = np.where(is_known, group_numbers(label, value, len(levels)), unknown)
        tables.append(np.bincount(cells, sizes, unknown + 1))
    return tables


def _unpack_training(training: Any, *, several: bool) -> tuple[Any, Any, list[float] | None]:
    if isinstance(training, tuple | list) and len(training) == 2:
        return training[0], training[1], None
    pairs = isinstance(training, Mapping) and {np.shape(key) for key in training} == {(2,)}
    if several or not pairs:
        raise InputError(
            "training_groups must be the training set's (y, attribute), or for one attribute a "
            "mapping such as {(label, value): count}."
        )
    sizes = list(training.values())
    if not all(isinstance(n, int | float | np.number) and 0 <= n < np.inf for n in sizes):
        raise InputError("The counts in training_groups must be numbers from 0 up.")
    y, attribute = zip(*training, strict=True)
    return y, attribute, sizes


def _true_values(attribute: Attribute) -> NDArray[np.bool_]:
    meanings = match_levels(attribute.levels, np.array([0, 1, "no", "yes"], dtype=object))
    if (meanings < 0).any():
        raise InputError(
            f'The grouping "present" needs attributes that are true or false, but {attribute.name} '
            f"has the value {plain(attribute.levels[meanings.argmin()])!r}."
        )
    return np.asarray(meanings % 2 == 1)
