"""Find the few wild cells of a table of embeddings, such as −9999 for "missing", and clip them."""

import numpy as np

from shortcutlab.stats.metrics import Codes, Floats

_SAMPLED_ROWS = 1_000
_TRIMMED = 0.02  # A unit's usual range leaves out this share of the rows at each end.
_WILD = 10  # Usual ranges beyond the usual range: 40 deviations, if the unit is normal.
_TYPICAL = 0.2  # Values that this share of a group has are a feature of that group.


def clip_outliers(x: Floats, cells: Codes, rows: Codes) -> tuple[Floats, str | None]:
    """Return ``x`` with the wild cells of ``rows`` clipped, and a sentence that names them.

    One such cell would otherwise set its unit's scale, and so hide the unit from a penalised fit.
    If there are none, ``x`` itself is returned. ``cells`` gives each row's group.
    """
    ordered = np.sort(x[rows[:: -(-len(rows) // _SAMPLED_ROWS)]], axis=0).astype(np.float64)
    trimmed = max(int(_TRIMMED * len(ordered)), min(5, len(ordered) // 10))
    low, middle, high = ordered[[trimmed, len(ordered) // 2, -1 - trimmed]]
    width = high - low
    if not width.any():
        return x, None
    # A unit that is mostly off has a narrow range, which says little of how high it may go.
    sparse = (middle == low) | (middle == high)
    reach = _WILD * np.where(sparse, width.clip(np.median(width[width > 0])), width)
    lowest, highest = low - reach, high + reach
    units = np.flatnonzero((width > 0) & ((x.min(axis=0) < lowest) | (x.max(axis=0) > highest)))
    values = x[np.ix_(rows, units)]
    at, unit = np.nonzero((values < lowest[units]) | (values > highest[units]))
    _, group, sizes = np.unique(cells[rows], return_inverse=True, return_counts=True)
    pairs, hits = np.unique(unit * len(sizes) + group[at], return_counts=True)
    features = pairs[(hits > 1) & (hits >= _TYPICAL * sizes[pairs % len(sizes)])] // len(sizes)
    wild = ~np.isin(unit, features)
    row, column = rows[at[wild]], units[unit[wild]]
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
            "fitting; the new layer's prediction for such a row means little."
        )
    return (
        f"{len(rows):,} cells of the embeddings are far outside their units' ranges, the first "
        f"being {place}. They were clipped for fitting; the new layer's predictions for such rows "
        "mean little."
    )
