"""Tell categories from measurements and ids, cut measurements into bins, and order bins."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.readers.containers import Encoded
from shortcutlab.stats.metrics import Codes, Floats

MAX_UNBINNED = 20  # More different numbers than this may be a measurement.
_ROWS_PER_BIN, _MAX_BINS = 100, 5
_ID_WORDS = frozenset({"id", "idx", "index", "uid", "uuid", "key", "row", "unnamed"})
_CODE_WORDS = _ID_WORDS | set(
    "code zip zipcode postcode site hospital clinic centre center camera scanner device location "  # noqa: SIM905
    "region country state store user patient subject author annotator batch cluster group domain "
    "source category class type".split()
)
_MEASURE_WORDS = frozenset(
    "age year years month months week weeks day days hour hours minutes seconds duration time "  # noqa: SIM905
    "length len size width height weight count words tokens characters price income amount "
    "distance brightness percent score".split()
)
_NUMBER = re.compile(r"(?:(?<!\w)[-−])?(?:\d[\d,]*\.?\d*|\binf\b)")
_BELOW = re.compile(r"<|≤|under|below|less|up to", re.IGNORECASE)
_ABOVE = re.compile(r">|≥|\+|over|above|more", re.IGNORECASE)


def words(name: str) -> list[str]:
    """Return the words and numbers of a column's name.

    >>> words("probLow_2")
    ['prob', 'low', '2']
    """
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_edges(column: Encoded, name: str, *, is_category: bool) -> Floats | None:
    """Return the edges between a measurement's bins, or None for categories. Refuse ids."""
    codes, levels = column
    if len(levels) <= MAX_UNBINNED:
        return None
    if not is_category and _is_measurement(levels, len(codes), name):
        return _quantile_edges(column)
    if 2 * len(levels) > len(codes):
        raise InputError(
            f"{name} has {len(levels):,} different values in {len(codes):,} rows, so it looks like "
            "an id and makes no groups. If it says whose rows these are, give it as subjects "
            "(--subject). Otherwise sort it into a few bins first."
        )
    return None


def _is_measurement(levels: NDArray[Any], rows: int, name: str) -> bool:
    if levels.dtype.kind not in "iuf":
        return False
    if (levels != levels.round()).any():
        return True
    named = words(name)
    last = next((word for word in reversed(named) if word in _CODE_WORDS | _MEASURE_WORDS), None)
    if last is not None:
        return last in _MEASURE_WORDS
    # Codes count up from 0 or 1, and row numbers from anywhere, with few gaps.
    span = float(levels[-1]) - float(levels[0]) + 1
    counts_up = levels[0] in (0, 1) and span < 1.1 * len(levels)
    return not (counts_up or (len(levels) == rows and span < 10 * rows))


def _quantile_edges(column: Encoded) -> Floats:
    """Return edges that fill the bins about equally, with as few digits as keep them so."""
    codes, levels = column
    bins = int(np.clip(len(codes) // _ROWS_PER_BIN, 2, _MAX_BINS))
    below = np.cumsum(np.bincount(codes))
    starts = np.searchsorted(below, np.arange(1, bins) * len(codes) / bins, side="right")
    values, edges = levels.astype(float), []
    for start in np.unique(starts.clip(1, len(levels) - 1)):
        for digits in range(1, 18):
            edge = float(f"{values[start]:.{digits}g}")
            at = int(np.searchsorted(values, edge))
            if 0 < at < len(levels) and abs(below[at - 1] - below[start - 1]) <= len(codes) / 100:
                break
        edges.append(edge)
    # Two edges with no value between them would make an empty bin.
    return np.array(edges)[np.unique(np.searchsorted(values, edges), return_index=True)[1]]


def into_bins(column: Encoded, edges: Floats, name: str) -> Encoded:
    """Return the bin of each value. A bin holds its lower edge.

    >>> into_bins(Encoded(np.arange(3), np.array([18, 30, 70])), np.array([30, 50]), "age").levels
    array(['under 30', '30 to under 50', '50 and over'], dtype=object)
    """
    if column.levels.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold numbers, as it does in the audited rows.")
    shown = [f"{edge:.15g}" for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(shown)]
    names = np.array([f"under {shown[0]}", *between, f"{shown[-1]} and over"], dtype=object)
    return Encoded(np.searchsorted(edges, column.levels, side="right")[column.codes], names)


def in_natural_order(column: Encoded, dtype: Any) -> Encoded:
    """Return ordered categories in their own order, and bins such as "5-9" by their numbers."""
    codes, levels = column
    order: Codes | None = None
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        position = {level: at for at, level in enumerate(dtype.categories)}
        order = np.argsort([position.get(level, -1) for level in levels], kind="stable")
    elif levels.dtype == object:
        keys = [_bin_key(str(level)) for level in levels]
        if None not in keys:
            order = np.lexsort(np.array(keys).T[::-1])
    return column if order is None else Encoded(np.argsort(order)[codes], levels[order])


def _bin_key(text: str) -> tuple[float, int] | None:
    number = _NUMBER.search(text)
    if number is None:
        return None
    digits = re.sub(r",(?=\d{3}(?!\d))", "", number[0]).partition(",")[0]
    side = -1 if _BELOW.search(text[: number.start()]) else 1 if _ABOVE.search(text) else 0
    return float(digits.replace("−", "-")), side
