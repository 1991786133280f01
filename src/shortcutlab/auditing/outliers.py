"""Find extreme outliers in a table of embeddings, such as −9999 for "missing", and clip them."""

import numpy as np

from shortcutlab.stats.metrics import Codes, Floats

_SAMPLED_ROWS = 1_000
_TRIMMED = 0.02  # A unit's usual range leaves out this share of the rows at each end.
_OUTLIER_RANGES = 10  # Usual ranges beyond the usual range: 40 deviations, if the unit is normal.
_SPARSE_MEDIAN = 0.1  # A unit is mostly off if its median is this near an end of its range.
_TYPICAL = 0.2  # Values that this share of a group has are a feature of that group.


def clip_outliers(x: Floats, cells: Codes, rows: Codes) -> tuple[Floats, str | None]:
    """Return ``x`` with the outliers in ``rows`` clipped, and a sentence that names them.

    One such cell would otherwise set its unit's scale, and so hide the unit from a penalised fit.
    If there are none, ``x`` itself is returned. ``cells`` gives each row's group.
    """
    ordered = np.sort(x[rows[:: -(-len(rows) // _SAMPLED_ROWS)]], axis=0).astype(np.float64)
    trimmed = max(int(_TRIMMED * len(ordered)), min(5, len(ordered) // 10))
    low, middle, high = ordered[[trimmed, len(ordered) // 2, -1 - trimmed]]
    width = high - low
    if not width.any():
        return x, None
    # A unit that is mostly off has a narrow range, so it may go as far as the wide units may.
    sparse = np.minimum(middle - low, high - middle) <= _SPARSE_MEDIAN * width
    reach = _OUTLIER_RANGES * np.where(
        sparse, width.clip(np.quantile(width[width > 0], 0.9)), width
    )
    lowest, highest = low - reach, high + reach
    units = np.flatnonzero((width > 0) & ((x.min(axis=0) < lowest) | (x.max(axis=0) > highest)))
    values = x[np.ix_(rows, units)]
    at, unit = np.nonzero((values < lowest[units]) | (values > highest[units]))
    _, group, sizes = np.unique(cells[rows], return_inverse=True, return_counts=True)
    pairs, hits = np.unique(unit * len(sizes) + group[at], return_counts=True)
    features = pairs[(hits > 1) & (hits >= _TYPICAL * sizes[pairs % len(sizes)])] // len(sizes)
    is_outlier = ~np.isin(unit, features)
    row, column = rows[at[is_outlier]], units[unit[is_outlier]]
    if not len(row):
        return x, None
    clipped = x.copy()
    clipped[row, column] = x[row, column].clip(low[column], high[column])
    return clipped, _describe(x, row, column)


def _describe(x: Floats, rows: Codes, units: Codes) -> str:
    first = np.lexsort([units, rows])[0]
    row, unit = rows[first], units[first]
    place = f"{x[row, unit]:g} in row {row:,}, unit {unit:,} (counting from 0)"
    if len(rows) == 1:
        return (
            f"The embeddings hold {place}, far outside that unit's range. It was clipped for "
            "fitting. If it is an error, correct it: the new layer reads such values as they are."
        )
    return (
        f"{len(rows):,} cells of the embeddings are far outside their units' ranges, the first "
        f"being {place}. They were clipped for fitting. If they are errors, correct them: the new "
        "layer reads such values as they are."
    )
