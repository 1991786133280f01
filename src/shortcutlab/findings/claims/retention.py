"""R3: the strength decides whether a shortcut is retained or forgotten."""

from dataclasses import replace
from functools import partial
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.claims.subnetworks import either_lead
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import (
    CORE,
    DECODED_SPURIOUS,
    SPURIOUS,
    fall,
    final,
    final_gap,
    peak,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import (
    FEW,
    HIGH,
    IS_HIGH,
    NEGLIGIBLE,
    Check,
    Claim,
    Measure,
    pooled_ratio,
)

_STRONG, _WEAK = "parity", "parity at strength 0.6"
_TOTALS = {"hidden_total": "Hidden weight", "head_total": "Head weight"}
_OURS = "The length of training is ours, and so is reading the paper's rate as on the summed loss."


def _kept(variant: str, metric: str, *, since_core: bool = False) -> Measure:
    """A noisy curve ends below its own peak even if it rises, so the features set the step."""

    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[variant]
        before_core = (runs.first_step(CORE, FEW) - 1).clip(lower=0).fillna(runs.last_step)
        start = before_core if since_core else runs.peak_step(SPURIOUS)
        return pooled_ratio(runs.final(metric), runs.at(metric, start))

    return measure


def _weights_kept(variant: str, **rule: Any) -> list[Check]:
    def check(metric: str, name: str) -> Check:
        quantity = f"{name} of the spurious neurons, at the end over at the shortcut's peak"
        found = either_lead(quantity, partial(_kept, variant), metric, **rule)
        later = {
            f"over at the last probe with a core below {FEW}": _kept(
                variant, metric, since_core=True
            )
        }
        return replace(found, alternatives={**found.alternatives, **later})

    return [check(metric, name) for metric, name in _TOTALS.items()]


def _panels(evidence: Evidence, variant: str) -> list[Panel]:
    totals = panels.metrics("The spurious neurons", "Total weight", evidence[variant], _TOTALS)
    return [panels.features(evidence, variant), totals]


CLAIMS = [
    Claim(
        name="retention-strong",
        source="R3, Figure 5",
        text="At strength 0.9 the shortcut and its weights remain after the core is learned.",
        studies=[boolean.SLOW_PARITY],
        checks=[
            Check("Final core", final(_STRONG), above=HIGH, premise=True),
            Check("Final decoded spurious", final(_STRONG, DECODED_SPURIOUS), **IS_HIGH),
            *_weights_kept(_STRONG, **IS_HIGH),
        ],
        panels=lambda evidence: _panels(evidence, _STRONG),
        departure=_OURS,
        would_decide="the paper's length of training, since the decoded shortcut falls slowly "
        "for as long as we train",
    ),
    Claim(
        name="retention-weak",
        source="R3, Figure 5",
        text="At strength 0.6 the shortcut fades, and its weights shrink, as the core is learned.",
        studies=[boolean.SLOW_PARITY, boolean.WEAK_PARITY],
        checks=[
            Check("Final core", final(_WEAK), above=HIGH, premise=True),
            Check(
                "Peak of decoded spurious", peak(_WEAK, DECODED_SPURIOUS), above=FEW, premise=True
            ),
            Check(
                "Decoded spurious, peak minus final",
                fall(_WEAK, DECODED_SPURIOUS),
                above=1 - HIGH,
                other_bounds=(NEGLIGIBLE,),
            ),
            Check(
                "Final decoded spurious, at strength 0.9 minus at 0.6",
                final_gap(_STRONG, _WEAK, DECODED_SPURIOUS),
                above=0,
            ),
            *_weights_kept(_WEAK, below=HIGH, other_bounds=(1 - NEGLIGIBLE,)),
        ],
        panels=lambda evidence: _panels(evidence, _WEAK),
        departure=_OURS,
        would_decide="the paper's rate and length of training, and the neurons that it sums over",
    ),
]
