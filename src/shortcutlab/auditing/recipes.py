"""The methods of `repair` by name, and the labels that each uses."""

from typing import Any

import numpy as np

from shortcutlab._core.errors import InputError, check_choice
from shortcutlab.auditing.summary import METHODS
from shortcutlab.methods import heads
from shortcutlab.methods.heads.parts import TunedHead, halve
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Codes, Floats

FITS_GROUPS = ("dfr", "group-balanced")
FINETUNES = ("afr", "self")
_MAX_STAND_IN_ROWS = 4_000
_STAND_IN_LOSS_WEIGHTS = (1000, 200, 40)  # C × rows, so that three values span any size of table.


def choose_method(method: Any, *, has_attribute: bool) -> str:
    if method is None:
        return "dfr" if has_attribute else "class-balanced"
    check_choice("method", method, METHODS)
    if method in FITS_GROUPS and not has_attribute:
        raise InputError(
            f"The method {method} needs an attribute. Without one, use class-balanced, afr or self."
        )
    return str(method)


def labels_used(method: str, *, has_attribute: bool) -> dict[str, str]:
    selects_by_group = has_attribute and method != "class-balanced"
    return {
        "fitting": "group" if method in FITS_GROUPS else "class",
        "selection": "group" if selects_by_group else "class",
    }


def fit_head(
    method: str,
    x: Floats,
    y: Codes,
    cells: Codes,
    *,
    classes: int,
    start: Head | None,
    rng: np.random.Generator,
    refits: int = 20,
) -> TunedHead:
    """Fit and tune on these rows alone. ``cells`` are groups, or classes if none are known."""
    if method == "dfr":
        return heads.dfr(x, y, cells, classes=classes, rng=rng, refits=refits)
    if method not in FINETUNES:
        cells = cells if method in FITS_GROUPS else y
        return heads.balanced_retrain(x, y, cells, classes=classes, rng=rng)
    start = start or stand_in(x, y, np.arange(len(y)), classes, rng)
    pool, selection = halve(x, y, cells, rng)
    finetune = heads.afr if method == "afr" else heads.self_finetune
    return finetune(x[pool], y[pool], start, selection=selection)


def stand_in(x: Floats, y: Codes, rows: Codes, classes: int, rng: np.random.Generator) -> Head:
    """Return an ordinary head: DFR's fit, but to ``rows`` as they come, for plain accuracy."""
    rows = rng.permutation(rows)[:_MAX_STAND_IN_ROWS]
    grid = [total / len(rows) for total in _STAND_IN_LOSS_WEIGHTS]
    together = np.zeros(len(rows), np.intp)
    return heads.dfr(x[rows], y[rows], together, classes=classes, rng=rng, grid=grid)
