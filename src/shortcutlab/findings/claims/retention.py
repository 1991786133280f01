"""R3: the strength decides whether a shortcut is retained or forgotten."""

from functools import partial
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.claims.subnetworks import either_lead
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import DECODED_SPURIOUS, SPURIOUS, fall, final, final_gap, peak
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


def _kept(variant: str, metric: str) -> Measure:
    """A noisy curve ends below its own peak even if it rises, so the shortcut sets the step."""

    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[variant]
        return pooled_ratio(runs.final(metric), runs.at(metric, runs.peak_step(SPURIOUS)))

    return measure


def _weights_kept(variant: str, **rule: Any) -> list[Check]:
    return [
        either_lead(
            f"{name} of the spurious neurons, at the end over at the shortcut's peak",
            partial(_kept, variant),
            metric,
            **rule,
        )
        for metric, name in _TOTALS.items()
    ]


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
