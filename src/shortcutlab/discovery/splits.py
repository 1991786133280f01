"""Turn a column of measurements into the conditions that the model's outputs follow best."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab.discovery.rules import as_levels, as_numbers
from shortcutlab.discovery.screen import MIN_SIDE_ROWS, Screen, indicators
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

Split = tuple[float, dict[str, Any]]
"""A z, and the fields of a `Condition`."""

_BINS, _RANGE_BINS = 200, 20
FEW_VALUES = 12  # So few whole numbers may be codes, and each is tried alone too.
_VALUES_KEPT = 10
_GAIN, _MIN_GAIN = 1.15, 1.5


def beats(z: Any, simpler: Any) -> Any:
    """Say whether a property does so much better than a simpler one as to be worth naming."""
    return z > np.maximum(_GAIN * simpler, simpler + _MIN_GAIN)


def best_splits(column: pd.Series, screen: Screen, *, ranges: bool = True) -> Iterator[Split]:
    """Yield the best conditions on a column of the search rows."""
    if (gaps := column.isna().to_numpy()).any():
        yield float(screen.z(gaps[:, None])[0]), {}
    if column.dtype.kind in "iufM":
        is_time = column.dtype.kind == "M"
        numbers = as_numbers(column, is_time=is_time)
        distinct = np.unique(numbers[~gaps])
        is_coded = (
            not is_time and len(distinct) <= FEW_VALUES and (distinct.round() == distinct).all()
        )
        if len(distinct) > 1 + is_coded:
            for z, limits in _by_limits(numbers, distinct, screen, ranges and not is_coded):
                yield z, limits | {"is_time": is_time}
        if not is_coded:
            return
    yield from _by_values(*as_levels(column), screen)


def _by_values(codes: Codes, levels: Array, screen: Screen) -> Iterator[Split]:
    sums, counts = screen.totals(indicators(codes + 1, len(levels) + 1)[:, 1:])
    each = screen.z_of_totals(sums, counts)
    if len(levels) == 2 and codes.min() >= 0:  # Each is the other's opposite.
        yield float(each[1]), {"values": (levels[1],)}
        return
    for level in np.argsort(-each, kind="stable")[:_VALUES_KEPT]:
        yield float(each[level]), {"values": (levels[level],)}
    rows = counts.sum(axis=1)
    if len(common := np.flatnonzero(rows >= MIN_SIDE_ROWS)) < 4:
        return
    # Several values may act as one, such as the hospitals that share a scanner.
    means = sums[common] / rows[common, None]
    order = common[np.argsort(means[:, (means * sums[common]).sum(axis=0).argmax()], kind="stable")]
    sets = screen.z_of_totals(sums[order].cumsum(axis=0), counts[order].toarray().cumsum(axis=0))
    cut = int(sets.argmax()) + 1
    chosen = min(order[:cut], order[cut:], key=len)
    if len(chosen) > 1 and beats(sets.max(), each.max()):
        yield float(sets.max()), {"values": tuple(sorted(levels[chosen]))}


def _by_limits(numbers: Floats, distinct: Floats, screen: Screen, ranges: bool) -> Iterator[Split]:
    ordered = np.sort(numbers[~np.isnan(numbers)])
    steps = np.unique(ordered[np.linspace(0, len(ordered) - 1, _BINS + 1).astype(int)])
    tops = distinct if len(distinct) <= _BINS else steps
    sums, counts = screen.totals(indicators(np.searchsorted(tops, numbers), len(tops) + 1))
    sums, counts = sums[:-1].cumsum(axis=0), counts.toarray()[:-1].cumsum(axis=0)
    below = screen.z_of_totals(sums, counts)[:-1]
    above = screen.z_of_totals(sums[-1] - sums, counts[-1] - counts)[:-1]
    at = int(np.maximum(below, above).argmax())
    # The two differ only if there are gaps. Otherwise the rarer side is the one to name.
    is_rarer = counts[at].sum() < counts[-1].sum() / 2
    side = (
        "high"
        if (is_rarer if np.isclose(below[at], above[at]) else below[at] > above[at])
        else "low"
    )
    best = max(below[at], above[at])
    yield float(best), {side: _limit(tops, at, distinct)}
    if not ranges or len(tops) < 4:
        return
    edges = np.unique(np.linspace(0, len(tops) - 2, _RANGE_BINS + 1).astype(int))
    low, high = (edges[part] for part in np.triu_indices(len(edges), 1))
    within = screen.z_of_totals(sums[high] - sums[low], counts[high] - counts[low])
    if beats(within.max(), best):
        start, end = low[within.argmax()], high[within.argmax()]
        for _ in range(2):  # The grid was coarse, so each end is moved to its own best place.
            start = screen.z_of_totals(sums[end] - sums[:end], counts[end] - counts[:end]).argmax()
            rest = slice(start + 1, -1)
            moved = screen.z_of_totals(sums[rest] - sums[start], counts[rest] - counts[start])
            end = start + 1 + moved.argmax()
        limits = {"low": _limit(tops, start, distinct), "high": _limit(tops, end, distinct)}
        yield float(moved.max()), limits


def _limit(tops: Floats, at: int, distinct: Floats) -> float:
    """Return a short number to cut at after ``tops[at]``, in the widest gap between rows nearby."""
    first = tops[at] if len(tops) == len(distinct) else tops[max(at - 1, 0)]
    near = distinct[(distinct >= first) & (distinct <= tops[at + 1])]
    gap = int(np.diff(near).argmax())
    return short_number(float(near[gap]), float(near[gap + 1]))


def short_number(low: float, high: float) -> float:
    """Return a number of few digits from ``low`` up to, but not at, ``high``.

    >>> short_number(0.412, 0.437), short_number(39, 40), short_number(0, 1)
    (0.42, 39.0, 0.0)
    """
    if np.isinf(low) or np.isinf(high):
        return float(np.nan_to_num(low if np.isinf(high) else high - 1 - abs(high), neginf=0))
    if high - low == 1 and float(low).is_integer():
        return float(low)
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in rounded if low <= each < high), float(low))
