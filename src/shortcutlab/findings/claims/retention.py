"""R3: the strength decides whether a shortcut is retained or forgotten."""

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import DECODED_SPURIOUS, fall, final, final_gap
from shortcutlab.findings.results import Panel
from shortcutlab.findings.rules import HIGH, NEGLIGIBLE, Check, Claim, Measure, mean

_STRONG, _WEAK = "parity", "parity at strength 0.6"
_TOTALS = {
    "spurious_hidden_total": "Hidden weight of one set of spurious neurons",
    "spurious_head_total": "Head weight of the neurons then spurious",
}


def _weight_kept(variant: str) -> list[tuple[str, Measure]]:
    def kept(metric: str) -> Measure:
        return lambda evidence: mean(
            evidence[variant].final(metric) / evidence[variant].peak(metric)
        )

    return [
        (f"{name}, final over its own maximum", kept(metric)) for metric, name in _TOTALS.items()
    ]


def _panels(evidence: Evidence, variant: str) -> list[Panel]:
    totals = panels.metrics("The spurious neurons", "Total weight", evidence[variant], _TOTALS)
    return [panels.features(evidence, variant), totals]


CLAIMS = [
    Claim(
        name="retention-strong",
        source="R3, Figure 5",
        text="At strength 0.9 the shortcut and its weights remain after the core is learned.",
        studies=[boolean.PARITY],
        checks=[
            Check("Final core", final(_STRONG), above=HIGH, premise=True),
            Check("Final decoded spurious", final(_STRONG, DECODED_SPURIOUS), above=HIGH),
            *(Check(*kept, above=HIGH) for kept in _weight_kept(_STRONG)),
        ],
        panels=lambda evidence: _panels(evidence, _STRONG),
    ),
    Claim(
        name="retention-weak",
        source="R3, Figure 5",
        text="At strength 0.6 the shortcut fades, and its weights shrink, as the core is learned.",
        studies=[boolean.PARITY],
        checks=[
            Check(
                "Decoded spurious, peak minus final",
                fall(_WEAK, DECODED_SPURIOUS),
                above=NEGLIGIBLE,
            ),
            Check(
                "Final decoded spurious, at strength 0.9 minus at 0.6",
                final_gap(_STRONG, _WEAK, DECODED_SPURIOUS),
                above=0,
            ),
            *(Check(*kept, below=HIGH) for kept in _weight_kept(_WEAK)),
        ],
        panels=lambda evidence: _panels(evidence, _WEAK),
    ),
]
