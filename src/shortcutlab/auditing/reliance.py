"""Does the attribute move the predictions, among rows of the same label?

The *pull* of attribute value v towards class k is how much more often k is predicted for rows with
v than for other rows of the same label, averaged over labels. It is 0 for a model that ignores the
attribute, however strongly attribute and label are correlated, and it needs no pairing of values
with classes. For two classes and two values it is the paper's spurious correlation.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtrc

from shortcutlab.auditing.inputs import Attribute, EncodedRows, plain
from shortcutlab.readers.containers import match_levels
from shortcutlab.stats import intervals
from shortcutlab.stats.groups import group_counts
from shortcutlab.stats.intervals import ALPHA, Array, Interval
from shortcutlab.stats.metrics import Codes

# A label with fewer rows than this on one side of a comparison counts for less, so that one tiny
# group cannot hide what the other labels show.
_FULL_WEIGHT = 30
# An audit can raise two alarms, a pull and a gap in accuracy. They share the 5% chance of error.
_FAMILY_ALPHA = ALPHA / 2


class Pull(NamedTuple):
    """The best-established pull, and the ``bound`` on the size of every pull."""

    estimate: Interval
    towards: int
    value: int
    bound: float

    def to_dict(self, rows: EncodedRows, attribute: Attribute) -> dict[str, Any]:
        return self.estimate.to_dict() | {
            "attribute": plain(attribute.levels[self.value]),
            "towards": plain(rows.classes[self.towards]),
            "bound": self.bound,
        }


def shared_alpha(rows: EncodedRows) -> float:
    """Share the chance of a false claim among all attributes, values and classes (Bonferroni)."""
    values = sum(_distinct(len(attribute.levels)) for attribute in rows.attributes)
    mirrored = (
        len(rows.classes) == 2 and rows.predictions is not None and rows.predictions.min() >= 0
    )
    return _FAMILY_ALPHA / (values * (1 if mirrored else len(rows.classes)))


def strongest_pull(rows: EncodedRows, attribute: Attribute, alpha: float) -> Pull | None:
    """Return the pull whose interval is furthest from 0, or None if no label has two values."""
    assert rows.predictions is not None
    classes, values = len(rows.classes), len(attribute.levels)
    predicted = rows.predictions % (classes + 1)  # A last column for classes that no row has.
    everyone = group_counts(rows.y, predicted, (classes, classes + 1))
    found = np.full((3, values, classes), np.nan)
    for value in range(values):
        chosen = np.flatnonzero(attribute.codes == value)
        inside = group_counts(rows.y[chosen], predicted[chosen], (classes, classes + 1))
        sides = inside, everyone - inside
        weights = np.minimum(*(side.sum(axis=1) for side in sides)).clip(max=_FULL_WEIGHT)
        if (used := weights > 0).any():
            rates = [
                intervals.proportion(side[used, :-1], side[used].sum(axis=1, keepdims=True), alpha)
                for side in sides
            ]
            found[:, value] = intervals.mean(intervals.difference(*rates), weights[used])
    if np.isnan(found).all():
        return None
    pulls = Interval(*found)
    # A push away from one class is a pull towards others; name a pull unless a push is clearer.
    clearance = np.maximum(pulls.low + 1e-9, -pulls.high)
    value, towards = divmod(int(np.nanargmax(clearance.round(10))), classes)
    return Pull(pulls.at((value, towards)), towards, value, float(np.nanmax(abs(found))))


def has_accuracy_gap(rows: EncodedRows, attribute: Attribute) -> bool:
    """Say whether, within some label, rows of one value are clearly less accurate than the rest."""
    shape = len(rows.classes), len(attribute.levels)
    right = rows.predictions == rows.y
    counts = group_counts(rows.y, attribute.codes, shape)
    hits = group_counts(rows.y[right], attribute.codes[right], shape)
    alpha = _FAMILY_ALPHA / (shape[0] * _distinct(shape[1]) * len(rows.attributes))
    other_hits, others = (table.sum(axis=1, keepdims=True) - table for table in (hits, counts))
    rest = intervals.proportion(other_hits, others, alpha)
    gaps = intervals.difference(intervals.proportion(hits, counts, alpha), rest)
    return bool((gaps.high < 0).any())


def pair_values(rows: EncodedRows, attribute: Attribute, training: Array | None) -> Codes | None:
    """Return the class that each value suggests, or None unless they pair off one to one.

    The evidence is, in order: which class each value goes with in training, and in these rows; the
    names of the values; and which class each is predicted as. Failing all, two values pair off in
    sorted order.
    """
    shape = len(rows.classes), len(attribute.levels)
    if shape[0] != shape[1]:
        return None
    counts = group_counts(rows.y, attribute.codes, shape)
    for table in [counts] if training is None else [training[:-1].reshape(shape), counts]:
        if _associated(table):
            return _pairing(table)
    by_name = match_levels(attribute.levels, rows.classes)
    if len(set(by_name.tolist()) - {-1}) == shape[0]:
        return by_name
    if rows.predictions is None:
        return np.arange(2) if shape[0] == 2 else None
    known = rows.predictions >= 0
    predicted = group_counts(rows.predictions[known], attribute.codes[known], shape)
    if shape[0] == 2:  # Either pairing is one to one; they differ only in sign.
        return np.asarray(linear_sum_assignment(_excess(predicted).T, maximize=True)[1])
    return _pairing(predicted) if _associated(predicted) else None


def spurious_correlation(rows: EncodedRows, attribute: Attribute, pairing: Codes) -> Interval:
    """Return 2 P(the prediction is the class that the attribute suggests) − 1, groups balanced."""
    cells = rows.cells(attribute)
    counts = np.bincount(cells)
    agreeing = np.bincount(cells, rows.predictions == pairing[attribute.codes])
    return intervals.mean(
        intervals.proportion(agreeing[counts > 0], counts[counts > 0])
    ).as_correlation()


def _distinct(values: int) -> int:
    return 1 if values == 2 else values  # Of two, each comparison mirrors the other.


def _excess(table: Array) -> Array:
    """Return Pearson's residuals: how far each count is above what independence gives."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1e-12)
    return np.asarray((table - expected) / np.sqrt(expected.clip(1e-12)))


def _associated(table: Array) -> bool:
    return bool(chdtrc((len(table) - 1) ** 2, np.square(_excess(table)).sum()) < 1e-3)


def _pairing(table: Array) -> Codes | None:
    favourites = _excess(table).argmax(axis=0)
    return favourites if len(set(favourites.tolist())) == len(table) else None
