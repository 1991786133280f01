"""Split the rows, and shortlist the proposals that are not redundant."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from shortcutlab._core.randomness import stream
from shortcutlab.discovery.inputs import Inputs
from shortcutlab.discovery.rules import Direction, Rule
from shortcutlab.discovery.screen import MIN_Z, OWN_SHARE, Screen, centred
from shortcutlab.discovery.sources.base import Proposal, best
from shortcutlab.stats.comparison import Sample
from shortcutlab.stats.metrics import Codes, Floats

SEARCH_SHARE = 0.4
MAX_TESTED = 50
_EACH_SOURCE = 300
_MAX_ROWS = 20_000  # Of the search rows, on which proposals are compared with each other.
SAME = 0.7  # The correlation within labels from which two properties are redundant.
_ALIKE = 0.3  # From this one, a property that has no pull of its own is listed with the other.
_ALSO = 5


@dataclass
class Shortlisted:
    """A shortlisted property, and others that are equivalent when they hold (True) or fail."""

    rule: Rule
    z: float
    also: list[tuple[Rule, bool]] = field(default_factory=list)


def split_rows(sample: Sample, seed: int) -> tuple[Codes, Codes]:
    """Return the rows to search, shuffled, and those to confirm on.

    Each label's right and wrong rows are shared evenly, and a subject is on one side only.
    """
    rng, count = stream(seed, "discovery", "split"), len(sample.y)
    strata = 2 * sample.y + (sample.predictions == sample.y)
    units = np.arange(count) if sample.subjects is None else sample.subjects
    first = np.unique(units, return_index=True)[1]
    order = rng.permutation(len(first))
    order = order[np.argsort(strata[first][order], kind="stable")]
    chosen = np.diff(np.floor(rng.random() + SEARCH_SHARE * np.arange(len(first) + 1))) > 0
    searched = np.isin(units, units[first[order[chosen]]])
    return rng.permutation(np.flatnonzero(searched)), np.flatnonzero(~searched)


def shortlist(
    proposals: list[Proposal], inputs: Inputs, screen: Screen, most: int = MAX_TESTED
) -> list[Shortlisted]:
    """Choose proposals by forward selection, while any has a pull beyond those chosen.

    A direction explains much of everything, being close to the outputs, so it is never held fixed.
    """
    sources = pd.Series([each.rule.source for each in proposals], dtype=object)
    kept = [
        each
        for rows in sources.groupby(sources, sort=False).indices.values()
        for each in best((proposals[at] for at in rows), _EACH_SOURCE)
        if each.z >= MIN_Z
    ]
    if not kept:
        return []
    screen = screen.first(_MAX_ROWS)
    columns = _unit_columns([each.rule for each in kept], inputs, screen)
    is_direction = np.array([isinstance(each.rule, Direction) for each in kept])
    products = columns.T @ columns
    alike = abs(products)
    z = np.array([each.z for each in kept])
    chosen = _forward_selection(
        products, columns.T @ screen.residuals, z * ~is_direction, len(screen.y), most
    )
    readable = list(chosen)
    chosen += np.flatnonzero(is_direction).tolist()
    listed = {at: Shortlisted(kept[at].rule, kept[at].z) for at in chosen}
    for at in np.argsort(-z, kind="stable"):
        if at not in listed and alike[at, readable].max(initial=0) >= _ALIKE:
            nearest = readable[alike[at, readable].argmax()]
            also, rule = listed[nearest].also, kept[at].rule
            if len(also) < _ALSO and rule not in (kept[nearest].rule, *dict(also)):
                also.append((rule, bool(products[at, nearest] > 0)))
    return list(listed.values())


def _unit_columns(rules: list[Rule], inputs: Inputs, screen: Screen) -> Floats:
    """Return each property less its label's mean, with length 1."""
    masks = np.array([rule.holds(inputs)[screen.rows] for rule in rules], np.float32).T
    columns = centred(masks, screen.y)
    return np.asarray(columns / np.linalg.norm(columns, axis=0).clip(1e-6))


def _forward_selection(
    products: Floats, sums: Floats, z: Floats, rows: int, most: int
) -> list[int]:
    """Return the columns that forward selection chooses, from their Gram matrix ``products``."""
    clearest = np.arange(len(sums)), abs(sums).argmax(axis=1)
    at_first, is_open, chosen = sums[clearest], z > 0, list[int]()
    variances = np.ones(sums.shape[1])
    while len(chosen) < most:
        lengths = products.diagonal().clip(1e-6)
        own = sums / np.sqrt(lengths)[:, None]
        keeps = own[clearest] * at_first >= OWN_SHARE * at_first**2
        is_open &= lengths > 1 - SAME**2
        left = np.minimum(z, abs(own / np.sqrt(variances)).max(axis=1))
        left *= is_open & (keeps | (lengths > 1 - _ALIKE**2))
        if left.max() < MIN_Z:
            break
        chosen.append(at := int((left if chosen else z).round(3).argmax()))
        variances = (variances - own[at] ** 2 / rows).clip(1e-3)
        part = products[at] / lengths[at]
        sums, products = sums - np.outer(part, sums[at]), products - np.outer(part, products[at])
    return chosen
