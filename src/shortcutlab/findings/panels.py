"""Turn curves into the plain numbers of a figure, so that a report needs no run."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab.findings.curves import BySeed, Evidence, VariantCurves
from shortcutlab.findings.measures import CORE, DECODED_CORE, DECODED_SPURIOUS, SPURIOUS
from shortcutlab.findings.results import Column, Line, Panel
from shortcutlab.findings.rules import mean
from shortcutlab.stats.intervals import half_width
from shortcutlab.tasks import base

_BLOCKS = {base.CORE: "core", base.SPURIOUS: "spurious", base.NOISE: "noise"}
_PAST_THE_FEATURES = 2  # The first two colours stand for core and spurious.
_FEATURES: dict[str, dict[str, Any]] = {
    CORE: {"label": "Core", "tone": "core"},
    SPURIOUS: {"label": "Spurious", "tone": "spurious"},
    DECODED_CORE: {"label": "Decoded core", "tone": "core", "dashed": True},
    DECODED_SPURIOUS: {"label": "Decoded spurious", "tone": "spurious", "dashed": True},
}


def line(curve: pd.DataFrame, **look: Any) -> Line:
    """Average a table with a column for each seed, wherever most seeds have a value."""
    curve = curve[2 * curve.count(axis=1) > curve.shape[1]]
    middle = curve.mean(axis=1)
    half = half_width(curve.std(axis=1), curve.count(axis=1))
    y, low, high = (_brief(each) for each in (middle, middle - half, middle + half))
    return Line(x=_brief(curve.index), y=y, low=low, high=high, **look)


def through_training(title: str, y_label: str, lines: Iterable[Line], **look: Any) -> Panel:
    look = {"x_label": "Step", "log_x": True, **look}
    return Panel(title=title, y_label=y_label, lines=list(lines), **look)


def features(evidence: Evidence, variant: str, title: str = "") -> Panel:
    """Both correlations of a variant, and the decoded ones where it has them."""
    runs = evidence[variant]
    lines = (line(runs.curve(key), **look) for key, look in _FEATURES.items() if key in runs.rows)
    return through_training(title or variant[0].upper() + variant[1:], "Correlation", lines)


def metrics(
    title: str, y_label: str, runs: VariantCurves, labels: Mapping[str, str], **look: Any
) -> Panel:
    """Several metrics of one variant."""
    pairs = enumerate(labels.items(), start=0 if look.get("graded") else _PAST_THE_FEATURES)
    lines = (line(runs.curve(metric), label=label, tone=tone) for tone, (metric, label) in pairs)
    return through_training(title, y_label, lines, **look)


def variants(
    title: str, y_label: str, evidence: Evidence, names: Iterable[str], metric: str
) -> Panel:
    """One metric of several variants."""
    lines = (line(evidence[name].curve(metric), label=name, tone=n) for n, name in enumerate(names))
    return through_training(title, y_label, lines)


def gallery(runs: VariantCurves, inputs: str = "inputs") -> list[Panel]:
    """Every weight of some core neurons and some spurious ones, in the first seed."""
    rows = runs.rows[runs.rows["seed"] == runs.rows["seed"].min()]
    tones: list[Any] = [_BLOCKS[block] for block in rows["gallery_blocks"].iloc[0]]
    steps = _brief(rows["step"])
    return [
        through_training(
            f"A {side} neuron",
            "" if place else "Weight",
            (
                Line(label=f"On {tone} {inputs}", x=steps, y=_brief(weights), tone=tone)
                for tone, weights in zip(tones[::-1], neuron[::-1], strict=True)
            ),
            small=True,
        )
        for side in ("core", "spurious")
        for place, neuron in enumerate(np.stack(rows[f"gallery_{side}"].tolist(), axis=-1))
    ]


def columns(
    title: str,
    y_label: str,
    values: Mapping[str, BySeed],
    references: Iterable[float | None] | None = None,
    **look: Any,
) -> Panel:
    marks = [None] * len(values) if references is None else references
    drawn = [
        Column(label=label, values=_brief(each), mean=mean(each), reference=mark)
        for (label, each), mark in zip(values.items(), marks, strict=True)
    ]
    return Panel(title=title, y_label=y_label, columns=drawn, **look)


def _brief(values: Any) -> list[float]:
    return [float(f"{value:.5g}") for value in np.asarray(values, dtype=float)]
