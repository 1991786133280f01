"""Put the rows of pandas objects in the order of the labels, by the ids in their indexes.

An index of 0, 1, 2, … may hold ids, or may have been reset and say nothing. Beside an index with
other ids it can only have been reset. Beside a shuffle of the same numbers it may be either, and
the data decide: rows that are paired wrongly are unrelated to their labels and predictions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError
from shortcutlab.readers.containers import to_array
from shortcutlab.stats.groups import occurring_groups
from shortcutlab.stats.metrics import Codes

_CLEAR, _LEAD = 3.7, 2.0  # The z that a pairing's dependence needs, and its lead over the other's.
_MAX_COLUMNS, _MAX_VALUES = 64, 20
_REMEDY = (
    "To pair rows by id, reorder with .loc[y.index]; to pair them by position, give .to_numpy()."
)


class RowOrder:
    """The order of the rows of ``y``, to which other arguments are brought one after another."""

    def __init__(self, y: Any, codes: Codes) -> None:
        self.warnings: list[str] = []
        self.index = _index_of(y)
        self._name = "y"
        self._labels = codes
        self._outputs: Any = None
        self._decided: list[tuple[pd.Index, Codes | None]] = []

    def align(self, values: Any, name: str, *, is_output: bool = False) -> Any:
        """Return ``values`` in the order of the labels. A model's output helps to place others."""
        if isinstance(values, Mapping):
            return {key: self.align(column, str(key)) for key, column in values.items()}
        index = _index_of(values)
        if index is not None and len(index) == len(self._labels):
            if self.index is None:
                self.index, self._name = index, name
            elif (rows := self._rows(values, index, name)) is not None:
                values = values.iloc[rows].set_axis(self.index)
                self.warnings.append(
                    f"The rows of {name} were in another order than those of y, and were paired "
                    "with them by index. Anything without an index is taken in the order of y."
                )
        if is_output and values is not None:
            self._outputs = values
        return values

    def _rows(self, values: Any, index: pd.Index, name: str) -> Codes | None:
        """Return the positions that put ``values`` in order, or None to leave it as it is."""
        own = self.index
        assert own is not None
        if index.equals(own):
            return None
        reset = _is_reset(own) or _is_reset(index)
        unique = own.is_unique and index.is_unique
        rows = index.get_indexer(own) if unique and own.nlevels == index.nlevels else None
        if rows is None or (rows < 0).any():
            if not reset:
                fault = "different ids" if unique else "ids that repeat, in different orders"
                raise InputError(
                    f"The indexes of {self._name} and {name} have {fault}, so their rows may not "
                    "belong together. Take both from the same rows, or give .to_numpy() to pair "
                    "them by position."
                )
            self._refuse_conflict(index, name)
            self._decided.append((index, None))
            return None
        if reset:
            rows = self._by_id_or_position(values, index, rows, name)
        if rows is not None and self._name != "y":
            raise InputError(
                f"{self._name} and {name} have the same ids in different orders, and y has no "
                "index to say which it follows. Give y as a Series, or put them in one order."
            )
        self._decided.append((index, rows))
        return rows

    def _refuse_conflict(self, index: pd.Index, name: str) -> None:
        others = (each for each, _ in self._decided if not _is_reset(each))
        if not _is_reset(index) and not all(map(index.equals, others)):
            raise InputError(
                f"The index of {name} differs from another argument's, and that of {self._name} "
                "was reset, so it cannot say which is right. Take them all from the same rows."
            )

    def _by_id_or_position(
        self, values: Any, index: pd.Index, rows: Codes, name: str
    ) -> Codes | None:
        """Return ``rows`` if pairing by id fits the labels better, or None if by position does."""
        table, known = pd.DataFrame(values), self._labels
        if table.iloc[rows].reset_index(drop=True).equals(table.reset_index(drop=True)):
            return None
        outputs = None if self._outputs is None else to_array(self._outputs, name="predictions")
        if outputs is not None and len(outputs) == len(known):
            last = pd.Series(outputs.reshape(len(known), -1)[:, -1]).infer_objects()
            known = occurring_groups(known, _coarse(last))
        columns = [_coarse(column) for _, column in table.iloc[:, :_MAX_COLUMNS].items()]
        by_position = max(_dependence(known, codes) for codes in columns)
        by_id = max(_dependence(known, codes[rows]) for codes in columns)
        if max(by_id, by_position) > _CLEAR and abs(by_id - by_position) > _LEAD:
            return rows if by_id > by_position else None
        for earlier, choice in self._decided:
            if earlier.equals(index):
                return choice
        raise InputError(
            f"Of {self._name} and {name}, one has a shuffled index and the other 0, 1, 2, …, and "
            f"their values do not show which rows belong together. {_REMEDY}"
        )


def _index_of(values: Any) -> pd.Index | None:
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def _is_reset(index: pd.Index) -> bool:
    return bool(index.equals(pd.RangeIndex(len(index))))


def _coarse(column: pd.Series) -> Codes:
    """Return a column as codes, with many different numbers cut into quarters."""
    if column.dtype.kind in "iuf" and column.nunique() > _MAX_VALUES:
        column = (4 * column.rank(pct=True)).clip(upper=3.5) // 1
    elif column.dtype == object:
        column = column.map(str)
    return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])


def _dependence(first: Codes, second: Codes) -> float:
    """Return Pearson's chi-squared as a normal score, by Wilson and Hilferty's cube root."""
    rows, columns = np.bincount(first), np.bincount(second)
    cells, counts = np.unique(first * len(columns) + second, return_counts=True)
    expected = rows[cells // len(columns)] * columns[cells % len(columns)] / len(first)
    freedom = (np.count_nonzero(rows) - 1) * (np.count_nonzero(columns) - 1)
    if not freedom:
        return 0.0
    statistic, variance = (counts**2 / expected).sum() - len(first), 2 / (9 * freedom)
    return float((np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance))
