"""Name a direction of the embeddings by what goes with it among rows of the same label."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import softmax

from shortcutlab._core.errors import InputError
from shortcutlab.discovery.gathering import LazyRows
from shortcutlab.discovery.inputs import Inputs
from shortcutlab.discovery.rules import Condition, Rule
from shortcutlab.discovery.screen import Screen, correlations
from shortcutlab.discovery.selection import shortlist
from shortcutlab.discovery.sources.base import Source, propose_readable
from shortcutlab.learners.adapters import Adapter, Model, adapt
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes

_NAMES = 3
_MIN_CORRELATION, _MIN_Z = 0.2, 4.0
_EACH_SIDE = 150  # Rows that the naming classifier is run on.


def goes_with(
    mask: Array, sources: Iterable[Source], inputs: Inputs, screen: Screen, y: Codes, held: Codes
) -> list[dict[str, Any]]:
    """Return properties of the inputs that correlate with ``mask``, on the ``held`` rows too."""
    target = screen.with_target(mask[screen.rows])
    proposals = propose_readable(sources, inputs, target)
    found: list[dict[str, Any]] = []
    for each in shortlist(proposals, inputs, target, _NAMES):
        correlation = correlations(each.rule.holds(inputs)[held, None], mask[held], y[held])[0]
        if abs(correlation) >= max(_MIN_CORRELATION, _MIN_Z / np.sqrt(len(held))):
            name = _trend(each.rule, inputs, holds=bool(correlation > 0))
            found.append({"name": name, "correlation": abs(float(correlation)), "by": "property"})
    return sorted(found, key=lambda each: -each["correlation"])


def _trend(rule: Rule, inputs: Inputs, *, holds: bool) -> str:
    """Name a property without its limit, which says nothing of the direction."""
    if isinstance(rule, Condition) and (rule.low is None) != (rule.high is None):
        words = ("early", "late") if rule.is_time else ("low", "high")
        return f"{words[(rule.high is None) == holds]} {rule.measure}"
    return inputs.name(rule, holds)


def load_classifier(model: Model) -> Adapter:
    network = adapt(model)
    if not network.classes or None in network.classes:
        raise InputError("name_with must be a classifier whose labels have names.")
    return network


def classifier_labels(
    network: Adapter, mask: Array, inputs: Inputs, y: Codes, order: Codes
) -> list[dict[str, Any]]:
    """Return the labels of a classifier that are likelier on either side of the direction.

    Each label has as many rows on one side as on the other, so that the class plays no part.
    """
    mask, parts = mask[order], []
    labels = np.argsort(-np.bincount(y), kind="stable")
    for label in labels:
        sides = [order[(mask == side) & (y[order] == label)] for side in (True, False)]
        count = min(*map(len, sides), max(_EACH_SIDE // len(labels), 5))
        parts += [np.column_stack([side[:count] for side in sides])]
    rows = np.concatenate(parts)[:_EACH_SIDE].ravel()
    if len(rows) < 20:
        return []
    logits = network.run(_classifier_inputs(inputs, rows), y[rows], y[rows]).outputs.logits.astype(
        float
    )
    roots = np.sqrt(softmax(logits, axis=1))  # The root damps a few confident rows.
    alike = correlations(roots, np.arange(len(rows)) % 2 == 0, y[rows])
    # Very unlikely labels can correlate well too, but those that gain most describe the rows.
    gains = abs(alike) * roots.std(axis=0) * (abs(alike) >= _MIN_Z / np.sqrt(len(rows)))
    names = [str(name).partition(",")[0] for name in network.classes or ()]
    return [
        {"name": names[at], "correlation": float(alike[at]), "by": "classifier"}
        for at in np.argsort(-gains * abs(alike), kind="stable")[: 2 * _NAMES]
        if gains[at]
    ]


def direction_name(found: list[dict[str, Any]]) -> str:
    """Return a name from a classifier's labels, or else from the best properties."""
    if labels := [each for each in found if each["by"] == "classifier"]:
        is_more = labels[0]["correlation"] > 0
        names = [each["name"] for each in labels if (each["correlation"] > 0) == is_more]
        return f"embedding: {'more' if is_more else 'less'} like {', '.join(names[:_NAMES])}"
    names = [each["name"] for each in found[:2]]
    return f"embedding: goes with {' and '.join(names)}" if names else "embedding direction"


def _classifier_inputs(inputs: Inputs, rows: Codes) -> Any:
    """Return these rows' images as bytes, or else their texts."""
    if not inputs.images:
        return [(next(iter(inputs.texts.values()))[row],) for row in rows]
    field = next(iter(inputs.images))
    return LazyRows(lambda at: (inputs.image_bytes(field, int(rows[at])),), len(rows))
