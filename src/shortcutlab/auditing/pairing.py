"""Pair an attribute's values off with the classes, for the spurious correlation."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtrc

from shortcutlab.auditing.inputs import Attribute, EncodedRows
from shortcutlab.auditing.partitions import Partition
from shortcutlab.readers.containers import match_levels
from shortcutlab.stats.groups import group_counts
from shortcutlab.stats.intervals import Array, Interval
from shortcutlab.stats.metrics import Codes


def pair_values(rows: EncodedRows, attribute: Attribute, training: Array | None) -> Codes | None:
    """Return the class that each value suggests, or None unless they pair off one to one.

    The evidence is, in order: which class each value goes with in training, and in these rows; the
    names of the values; and which class each is predicted as. Failing all, two values pair off in
    sorted order.
    """
    shape = len(rows.classes), len(attribute.levels)
    if shape[0] != shape[1]:
        return None
    counts = Partition.of(rows, attribute).total().reshape(shape)
    for table in [counts] if training is None else [training[:-1].reshape(shape), counts]:
        if _associated(table):
            return _pairing(table)
    by_name = match_levels(attribute.levels, rows.classes)
    if len(set(by_name.tolist()) - {-1}) == shape[0]:
        return by_name
    if rows.predictions is None:
        return np.arange(2) if shape[0] == 2 else None
    known = (rows.predictions >= 0) & (attribute.codes >= 0)
    predicted = group_counts(rows.predictions[known], attribute.codes[known], shape)
    if shape[0] == 2:  # Either pairing is one to one; they differ only in sign.
        return np.asarray(linear_sum_assignment(_excess(predicted).T, maximize=True)[1])
    return _pairing(predicted) if _associated(predicted) else None


def spurious_correlation(rows: EncodedRows, attribute: Attribute, pairing: Codes) -> Interval:
    """Return 2 P(the prediction is the class that the attribute suggests) − 1, groups balanced."""
    agreeing = np.asarray(rows.predictions == pairing[attribute.codes])
    return Partition.of(rows, attribute).mean(agreeing).as_correlation()


def _excess(table: Array) -> Array:
    """Return Pearson's residuals: how far each count is above what independence gives."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1e-12)
    return np.asarray((table - expected) / np.sqrt(expected.clip(1e-12)))


def _associated(table: Array) -> bool:
    return bool(chdtrc((len(table) - 1) ** 2, np.square(_excess(table)).sum()) < 1e-3)


def _pairing(table: Array) -> Codes | None:
    favourites = _excess(table).argmax(axis=0)
    return favourites if len(set(favourites.tolist())) == len(table) else None
