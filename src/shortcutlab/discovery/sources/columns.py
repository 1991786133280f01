"""Values and ranges of a table's columns, and pairs of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from shortcutlab.auditing.edits.tables import SetColumns
from shortcutlab.discovery.inputs import Inputs, Tables
from shortcutlab.discovery.rules import Condition, Pair, as_levels, as_numbers, measures_of
from shortcutlab.discovery.screen import MIN_Z, Screen, centred
from shortcutlab.discovery.sources.base import (
    Edits,
    Proposal,
    Search,
    Source,
    best,
    search_measures,
)
from shortcutlab.discovery.splits import beats, short_number
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Floats

_BEST, _EVEN = 60, 200  # Conditions that are paired: the best alone, and even splits of columns.
_PAIRS_TRIED = 100
_WAYS = (True, True), (True, False), (False, True), (False, False), None


def measure(inputs: Inputs) -> Tables:
    return {"": inputs.table}


def search(inputs: Inputs, screen: Screen) -> Search:
    alone = search_measures(SOURCE.name, inputs, screen)
    if alone.tried < 2:
        return alone
    table = inputs.table.iloc[screen.rows]
    # Two columns may pull only together, so each also enters with a split that ignores the outputs.
    even = [each for _, column in table.iloc[:, :_EVEN].items() for each in _even_split(column)]
    parts = list(dict.fromkeys([*(each.rule for each in best(alone.proposals, _BEST)), *even]))
    conditions = [part for part in parts if isinstance(part, Condition)]
    pairs = list(_pairs(conditions, table, screen)) if len(conditions) > 1 else []
    return Search(alone.proposals + pairs, alone.tried)


def _even_split(column: pd.Series) -> Iterator[Condition]:
    named = {"source": SOURCE.name, "measure": column.name}
    if column.nunique() > 2 and column.dtype.kind in "iuf":
        values, counts = np.unique(as_numbers(column.dropna()), return_counts=True)
        if len(values) > 1:
            at = int(abs(counts.cumsum()[:-1] - counts.sum() / 2).argmin())
            yield Condition(**named, low=short_number(values[at], values[at + 1]))
    elif column.nunique() > 1 and column.dtype.kind != "M":
        codes, levels = as_levels(column)
        usual = 1 if len(levels) == 2 else np.bincount(codes[codes >= 0]).argmax()
        yield Condition(**named, values=(levels[usual],))


def _pairs(parts: list[Condition], table: pd.DataFrame, screen: Screen) -> Iterator[Proposal]:
    masks, fails = np.array([part.sides(table[part.measure]) for part in parts]).transpose(1, 2, 0)
    alone, columns = screen.z(masks), pd.factorize(pd.Series([part.measure for part in parts]))[0]
    together = np.triu(_interactions(masks, screen) * (columns[:, None] != columns))
    for at in np.argsort(-together, axis=None, kind="stable")[:_PAIRS_TRIED]:
        first, second = divmod(int(at), len(parts))
        if together[first, second] < MIN_Z:
            return
        both = parts[first], parts[second]
        pairs = [Pair(source=SOURCE.name, parts=both, wanted=way) for way in _WAYS]
        sides = [(masks[:, each], fails[:, each]) for each in (first, second)]
        ways = np.column_stack([pair.combine(*sides) for pair in pairs])
        z = screen.z(ways)
        way = -1 if beats(z[-1], z[:-1].max()) else int(z[:-1].argmax())
        simpler = alone[(columns == columns[first]) | (columns == columns[second])].max()
        # Two pulls that merely add up are two candidates.
        is_joint = _explained(ways[:, [way]], screen) > _explained(
            masks[:, [first, second]], screen
        )
        if beats(z[way], simpler) and is_joint:
            yield Proposal(z[way], pairs[way])


def _interactions(masks: Array, screen: Screen) -> Floats:
    """Return the z of the product of each two centred masks."""
    signs = masks.astype(np.float32) - masks.mean(axis=0, dtype=np.float32)
    outputs = screen.residuals.astype(np.float32).T
    sums = np.max([abs(signs.T @ (signs * each[:, None])) for each in outputs], axis=0)
    spread = signs.T**2 @ signs**2
    for label in np.unique(screen.y):
        own = signs[screen.y == label]
        spread -= (own.T @ own) ** 2 / len(own)
    return np.asarray(sums / np.sqrt(spread.clip(0.1)))


def _explained(masks: Array, screen: Screen) -> float:
    """Return the sum of squares that the masks explain, in the output where it is largest."""
    columns = centred(masks.astype(float), screen.y)
    fitted = columns @ np.linalg.lstsq(columns, screen.residuals)[0]
    return float(np.square(fitted).sum(axis=0).max())


def edits(rule: Condition | Pair, inputs: Inputs, screen: Screen) -> Edits | None:
    """Set the columns as a typical row with the property has them, or one without."""
    names = measures_of(rule)
    table, holds = inputs.table.iloc[screen.rows][names], rule.holds(inputs)[screen.rows]

    def typical(side: Array) -> SetColumns:
        rows = table[side]
        if all(dtype.kind in "iuf" for dtype in rows.dtypes):
            at = np.lexsort(rows.to_numpy(float, na_value=np.nan).T)[len(rows) // 2]
        else:
            alike = rows.groupby(names, dropna=False, observed=True, sort=False).ngroup().to_numpy()
            at = np.bincount(alike)[alike].argmax()
        cells = (inputs.cells[name].iloc[[screen.rows[side][at]]].tolist()[0] for name in names)
        return SetColumns(dict(zip(map(inputs.places.get, names), cells, strict=True)))

    return Edits(typical(holds), typical(~holds))


SOURCE = Source("columns", "table", "columns, alone and in pairs", measure, search, edits)
