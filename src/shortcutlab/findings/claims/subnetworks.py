"""R2: each feature has a subnetwork of its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import at_spurious_peak, final
from shortcutlab.findings.neurons import BY_LARGEST, FOCUS, SIDES, WITH_LEAD
from shortcutlab.findings.results import Panel
from shortcutlab.findings.rules import (
    HIGH,
    IS_FEW,
    IS_HIGH,
    Check,
    Claim,
    Measure,
    geometric_mean,
)
from shortcutlab.findings.studies import Study

_SOME_NEURONS = 5  # Of a hundred.
_DEEPEST = max(boolean.DEPTHS)
_DEEP, _LAYERS = f"depth {_DEEPEST}", range(2, _DEEPEST + 1)


def either_lead(
    quantity: str, measure: Callable[[str], Measure], metric: str, **rule: Any
) -> Check:
    """A rule that must come out alike if a neuron needs a clear lead to belong to a side."""
    other = {WITH_LEAD.removeprefix(", "): measure(metric + WITH_LEAD)}
    return Check(quantity, measure(metric), alternatives=other, **rule)


def _one_layer(task: str, study: Study, source: str) -> Claim:
    at_end, at_peak = partial(final, task), partial(at_spurious_peak, task)
    return Claim(
        name=f"subnetworks-{task}",
        source=source,
        text=f"On a {task} task the neurons end in two groups, by their mean weights. The spurious "
        "ones have stayed spurious, and the core ones had no early spike in spurious weights.",
        studies=[study],
        checks=[
            Check("Final core", final(task), above=HIGH, premise=True),
            *(
                check
                for side in SIDES
                for check in (
                    either_lead(
                        f"Final {side} neurons", at_end, f"{side}_count", above=_SOME_NEURONS
                    ),
                    Check(
                        f"Their mean weight on {side} inputs over that on the other feature's",
                        at_end(f"{side}_focus"),
                        above=FOCUS,
                    ),
                )
            ),
            either_lead(
                "Final spurious neurons: the share that was spurious from the spurious peak on",
                at_peak,
                "stayed_spurious",
                paper="almost all",
                **IS_HIGH,
            ),
            # The paper says only that some classification does this, so one that fails is no test.
            Check(f"The same{BY_LARGEST}", at_peak(f"stayed_spurious{BY_LARGEST}")),
            either_lead(
                "Final core neurons, by weight: the share with a spurious spike at that peak",
                at_peak,
                "core_spiked",
                **IS_FEW,
            ),
            Check("The same by number, with no growth asked for", at_peak("core_once_spurious")),
        ],
        panels=lambda evidence: panels.gallery(evidence[task]),
    )


def _over_chance(metric: str) -> Measure:
    chance = metric.replace("_focus", "_chance")
    return lambda evidence: geometric_mean(
        evidence[_DEEP].final(metric) / evidence[_DEEP].final(chance)
    )


def _focuses(layer: int, side: str) -> list[Check]:
    metric = f"layer{layer}_{side}_focus"
    return [
        Check(
            f"Layer {layer}'s {side} neurons: weight on their own side over that on the other",
            final(_DEEP, metric),
            above=FOCUS,
        ),
        either_lead(
            f"The same over its value with shuffled weights, layer {layer}, {side}",
            _over_chance,
            metric,
            above=1,
        ),
    ]


def _layer_panels(evidence: Evidence) -> list[Panel]:
    focus = [
        panels.columns(
            f"Hidden layer {layer}",
            "Weight on own side over the other",
            {
                side + note: evidence[_DEEP].final(f"layer{layer}_{side}_{kind}")
                for side in SIDES
                for kind, note in (("focus", ""), ("chance", ", shuffled"))
            },
        )
        for layer in _LAYERS
    ]
    return [*focus, *panels.gallery(evidence[_DEEP], f"neurons of layer {_DEEPEST - 1}")]


CLAIMS = [
    _one_layer("parity", boolean.PARITY, "R2, Figures 4 and 21"),
    _one_layer("staircase", boolean.STAIRCASE, "R2, Figures 4 and 22"),
    Claim(
        name="subnetworks-deep",
        source="R2, Figure 23",
        text="In a deep network, each layer's core and spurious neurons focus on their own side of "
        "the layer before.",
        studies=[boolean.DEEPEST_STAIRCASE],
        checks=[
            Check("Final core", final(_DEEP), above=HIGH, premise=True),
            *(check for layer in _LAYERS for side in SIDES for check in _focuses(layer, side)),
        ],
        panels=_layer_panels,
        departure=boolean.HIGHER_RATE,
    ),
]
