"""AUC and error rates, over all rows and for each value of each attribute."""

from typing import Any

import numpy as np

from shortcutlab.auditing.inputs import Attribute, EncodedRows
from shortcutlab.auditing.outputs import plain
from shortcutlab.stats.auc import auc_by_cell
from shortcutlab.stats.intervals import Array, Interval, proportion
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.stats.subjects import effective_rows

MAX_RATED_CLASSES = 10


def list_rates(rows: EncodedRows) -> list[dict[str, Any]]:
    """Return the rates of the positive class or, among more than two, of each against the rest."""
    if rows.predictions is None or len(rows.classes) > MAX_RATED_CLASSES:
        return []
    labels = range(len(rows.classes)) if rows.positive is None else [rows.positive]
    return [
        record
        for label in labels
        for attribute in (None, *rows.attributes)
        for record in _rates(rows, label, attribute)
    ]


def score_of(rows: EncodedRows, label: int) -> Floats:
    """Return what ranks the rows for a class. Of two, the log-odds, which do not round to a tie."""
    assert rows.scores is not None
    if len(rows.classes) == 2:
        return rows.scores[:, label] - rows.scores[:, 1 - label]
    return rows.scores[:, label]


def _rates(rows: EncodedRows, label: int, attribute: Attribute | None) -> list[dict[str, Any]]:
    levels = [None] if attribute is None else [plain(level) for level in attribute.levels]
    size = len(levels) + 1  # The last cell takes the rows on which the attribute is not labelled.
    cells = np.zeros_like(rows.y) if attribute is None else attribute.codes % size
    positive, flagged = rows.y == label, np.asarray(rows.predictions == label)
    found = {
        "auc": None
        if rows.scores is None
        else auc_by_cell(score_of(rows, label), positive, cells, size, rows.subjects),
        "false_positive_rate": _rate(flagged, ~positive, cells, size, rows.subjects),
        "false_negative_rate": _rate(~flagged, positive, cells, size, rows.subjects),
    }
    counts, positives = (np.bincount(each, minlength=size) for each in (cells, cells[positive]))
    records = []
    for cell in np.flatnonzero(counts[:-1]):
        known = {
            name: each.at(cell).to_dict()
            for name, each in found.items()
            if each is not None and not np.isnan(each.value[cell])
        }
        records.append(
            {
                "label": plain(rows.classes[label]),
                "attribute": levels[cell],
                "attribute_name": None if attribute is None else attribute.name,
                "count": int(counts[cell]),
                "positives": int(positives[cell]),
                **{name: known[name]["value"] if name in known else None for name in found},
                "intervals": {name: each["interval"] for name, each in known.items()},
            }
        )
    return records


def _rate(errors: Array, among: Array, cells: Codes, size: int, subjects: Codes | None) -> Interval:
    errors, cells = errors[among], cells[among]
    counts = np.bincount(cells, minlength=size)
    rate = np.bincount(cells, errors, size) / counts.clip(1)
    effective = effective_rows(errors, cells, size, None if subjects is None else subjects[among])
    return proportion(rate * effective, effective)._replace(
        value=np.where(counts > 0, rate, np.nan)
    )
