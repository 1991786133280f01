"""Find the columns of a table that restate the model's own outputs, or the labels."""

import re

import numpy as np
import pandas as pd

from shortcutlab.auditing.inputs import EncodedRows
from shortcutlab.discovery.splits import FEW_VALUES
from shortcutlab.stats.groups import group_counts
from shortcutlab.stats.metrics import Codes

# The values alone cannot tell: a shortcut that the model always follows predicts it just as well.
_NAME = re.compile(
    r"y_?hat|(model|y)?[\W_]*(pred(s|ict(ed|ions?))?|scores?|prob(s|a|abilit(y|ies))?|logits?"
    r"|conf(idence)?|outputs?)([\W_\d].*)?",
    re.IGNORECASE,
)
_ALIKE = 0.95
_ALIKE_TO_LABELS = 0.98  # A good feature may come close, and a looser one can still be tested.
_ENOUGH_ROWS, _MOST_ROWS = 30, 50_000
_ROWS_A_VALUE, _MOST_VALUES = 10, 1000  # With fewer rows, a value gives their class by chance.


def own_outputs(table: pd.DataFrame, rows: EncodedRows) -> list[str]:
    """Return the columns that are named like a model's outputs, and that follow this model's."""
    return [name for name in table if _NAME.fullmatch(name) and _follows(table[name], rows)]


def leaks(table: pd.DataFrame, rows: EncodedRows) -> list[str]:
    """Return the columns whose values or empty cells all but give the label or one class."""
    if len(table) > _MOST_ROWS:
        table = table.sample(_MOST_ROWS, random_state=0)
    return [
        name
        for name, column in table.items()
        if any(
            _gives(each, rows.y, _ALIKE_TO_LABELS, others=_ENOUGH_ROWS)
            for each in (column.dropna(), column.isna())
        )
    ]


def _follows(column: pd.Series, rows: EncodedRows) -> bool:
    if column.dtype.kind == "M":  # A date, as in predicted_at, is no output.
        return False
    assert rows.predictions is not None
    column = column.dropna()
    if _gives(column, rows.predictions + 1, _ALIKE, others=1):  # −1 is no class.
        return True
    if rows.scores is None or column.dtype.kind not in "iuf" or len(column) < _ENOUGH_ROWS:
        return False
    confidence = pd.Series(np.max(rows.scores, axis=1))
    is_graded = column.nunique() > FEW_VALUES and confidence.nunique() > 1
    return bool(is_graded and column.rank().corr(confidence.rank()) >= _ALIKE)


def _gives(column: pd.Series, classes: Codes, likeness: float, others: int) -> bool:
    """Tell whether a column's values give each row's class, or set one class apart.

    At least ``others`` of its rows must lie outside a class.
    """
    rows, target = len(column), classes[column.index]
    codes, values = pd.factorize(column)
    sizes = np.bincount(target)
    is_large = (sizes >= _ENOUGH_ROWS) & (rows - sizes >= others)
    if rows < _ENOUGH_ROWS or rows - sizes.max() < others:
        return False
    if len(values) <= max(FEW_VALUES, len(sizes), min(rows // _ROWS_A_VALUE, _MOST_VALUES)):
        counts = group_counts(codes, target, (len(values), len(sizes)))
        if rows - counts.max(axis=1).sum() < (1 - likeness) * (rows - sizes.max()):
            return True
        errors = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(axis=0)
        if (errors < (1 - likeness) * np.minimum(sizes, rows - sizes))[is_large].any():
            return True
    if len(values) <= FEW_VALUES or column.dtype.kind not in "iufM":
        return False
    ranks = column.rank().to_numpy(float)
    lead = np.abs(np.bincount(target, ranks - ranks.mean()))
    widest = sizes * (rows - sizes) / 2  # With an AUC of 0 or 1.
    return bool((lead > likeness * widest)[is_large].any())
