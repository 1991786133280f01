"""Brightness, colour, contrast and sharpness, overall and by region; borders; size."""

from typing import Any

import numpy as np
import pandas as pd

from shortcutlab._core import logs
from shortcutlab.auditing.edits.images import FACTORS, PasteRegion, ShiftStatistic
from shortcutlab.auditing.edits.pixels import Pixels
from shortcutlab.discovery.images import CELLS, REGIONS, Region, cover, read_image
from shortcutlab.discovery.inputs import Inputs, Tables
from shortcutlab.discovery.rules import Condition, Rule
from shortcutlab.discovery.screen import MIN_Z, Screen
from shortcutlab.discovery.sources.base import Edits, Search, Source, search_measures
from shortcutlab.stats.metrics import Floats

# Brightness, and each colour less the mean of the other two.
_MIXES = np.array([[0.299, 0.587, 0.114], *(1.5 * np.eye(3) - 0.5)], np.float32)
_STATISTICS = (
    "brightness",
    "redness",
    "greenness",
    "blueness",
    "saturation",
    "contrast",
    "sharpness",
)
_EXTREMES = [f"{end} {name}" for end in ("highest", "lowest") for name in _STATISTICS[:4]]
_EDGES = "edge brightness", "edge contrast", "step at the edge"
_SIZES = "width", "height", "aspect ratio"
_COVER = np.array([cover(region).ravel() for region in REGIONS.values()], np.float32)
_PROGRESS_EVERY = 250
_SMALL = 0.24  # Of the image. Pasting more would bring much of the other image's subject along.
_NEAR_TIE, _CHANGE_EXPONENT = 0.8, 0.05  # Half the change costs about 3% of the z.
_MAX_FACTOR = 5

MEASURES = {f"{name} {where}".strip(): (name, where) for where in REGIONS for name in _STATISTICS}
"""The statistic and the region of each measure that has one."""


def measure(inputs: Inputs) -> Tables:
    return {field: _measure_all(inputs, field) for field in inputs.images}


def search(inputs: Inputs, screen: Screen) -> Search:
    """Propose limits on the measures. Of near ties, favour the largest change in the pixels."""
    proposals, tried = search_measures(SOURCE.name, inputs, screen, ranges=False)
    proposals = [each for each in proposals if each.z >= MIN_Z]
    z = np.array([each.z for each in proposals])
    changes = np.array([_change(each.rule, inputs, screen) for each in proposals])
    largest = changes[(z >= _NEAR_TIE * z.max(initial=0)) & np.isfinite(changes)].max(initial=1e-9)
    z *= (changes / largest).clip(max=1) ** _CHANGE_EXPONENT
    return Search([each._replace(z=new) for each, new in zip(proposals, z, strict=True)], tried)


def _change(rule: Any, inputs: Inputs, screen: Screen) -> float:
    """Return the root mean square, over the image, of the difference between a cut's two sides."""
    if rule.measure in _SIZES:
        return np.inf
    column = inputs.column(rule.source, rule.field, rule.measure).iloc[screen.rows]
    holds, values = rule.holds_for(column), column.to_numpy()
    area = cover(region_of(rule) or Region()).mean() if rule.measure in MEASURES else CELLS**-2
    return float(abs(values[holds].mean() - values[~holds].mean()) * np.sqrt(area))


def _measure_all(inputs: Inputs, field: str) -> pd.DataFrame:
    images, names = inputs.images[field], [*MEASURES, *_EXTREMES, *_EDGES, *_SIZES]
    table = np.empty((len(names), len(images)), np.float32)
    # Normalised images keep their scale.
    white = 255 if inputs.value_range(field) == (0, 255) else 1
    for row in range(len(images)):
        table[:, row] = _measure(*read_image(images[row], row, white))
        if len(images) > _PROGRESS_EVERY and (row % _PROGRESS_EVERY == 0 or row == len(images) - 1):
            logs.progress(row + 1, len(images), "image")
    return pd.DataFrame(table.T, columns=names, copy=False)


def _measure(pixels: Floats, size: tuple[int, int]) -> Floats:
    """Measure an image of shape (3, height, width), which was ``size`` before any shrinking."""
    _, height, width = pixels.shape
    maps = np.zeros((7, height, width), np.float32)
    np.matmul(_MIXES, pixels.reshape(3, -1), out=maps[:4].reshape(4, -1))
    light = maps[0]
    maps[4] = pixels.max(axis=0) - pixels.min(axis=0)
    maps[5] = np.square(light - light.mean())
    beside = light[:-2, 1:-1] + light[2:, 1:-1] + light[1:-1, :-2] + light[1:-1, 2:]
    maps[6, 1:-1, 1:-1] = abs(light[1:-1, 1:-1] - beside / 4)
    down, across = (_averaging(side) for side in (height, width))
    regions = _COVER @ (down @ maps @ across.T).reshape(7, -1).T / _COVER.sum(axis=1)[:, None]
    regions[:, 5] = np.sqrt((regions[:, 5] - np.square(regions[:, 0] - light.mean())).clip(0))
    inset = min(height, width) // 6
    edge, within = _outline(light), _outline(light[inset:-inset, inset:-inset])
    mixes = maps[:4].reshape(4, -1)
    whole = edge.mean(), edge.std(), edge.mean() - within.mean(), *size, size[0] / size[1]
    # Rounding errors in a grey image's colours must not pass for a property.
    return np.concatenate([regions.ravel(), mixes.max(axis=1), mixes.min(axis=1), whole]).round(4)


def _averaging(side: int) -> Floats:
    """Return the matrix that takes the mean of a line of pixels in each cell."""
    members = np.arange(side) * CELLS // side == np.arange(CELLS)[:, None]
    return np.asarray(members / members.sum(axis=1, keepdims=True), np.float32)


def _outline(light: Floats) -> Floats:
    return np.concatenate([light[0], light[-1], light[1:-1, 0], light[1:-1, -1]])


def region_of(rule: Rule) -> Region | None:
    """Return the part of an image that a property is measured in, unless that is all of it."""
    if not isinstance(rule, Condition) or rule.source != SOURCE.name:
        return None
    where = "of the border" if rule.measure in _EDGES else MEASURES.get(rule.measure, ("", ""))[1]
    return REGIONS[where] if where else None


def edits(rule: Condition, inputs: Inputs, screen: Screen) -> Edits | None:
    """Paste a small region from the median row of either side, or else shift the statistic."""
    values = inputs.column(rule.source, rule.field, rule.measure).to_numpy()
    order, holds = screen.rows[np.argsort(values[screen.rows], kind="stable")], rule.holds(inputs)
    having, lacking = (rows[len(rows) // 2] for rows in (order[holds[order]], order[~holds[order]]))
    images, region = inputs.images[rule.field], region_of(rule) or Region()
    where = {"box": region[:4], "outside": region.outside, **inputs.places[rule.field]}
    if cover(region).mean() <= _SMALL:
        add, remove = (
            PasteRegion(Pixels(images[int(row)]).values, **where) for row in (having, lacking)
        )
        return Edits(add, remove, remove)
    if rule.measure not in MEASURES:
        return None
    name, (new, old) = MEASURES[rule.measure][0], values[[having, lacking]].astype(float)
    if name in FACTORS:
        amounts = (min(a / max(b, 1e-9), _MAX_FACTOR) - 1 for a, b in ((new, old), (old, new)))
    else:
        black, white = inputs.value_range(rule.field)
        span = 1 if white == 255 else np.mean(np.subtract(white, black))
        amounts = (np.clip(each / span, -1, 1) for each in (new - old, old - new))
    statistic = name if name in ("brightness", *FACTORS) else name.removesuffix("ness")
    return Edits(*(ShiftStatistic(statistic, float(each), **where) for each in amounts))


SOURCE = Source("pixels", "image", "image statistics", measure, search, edits)
