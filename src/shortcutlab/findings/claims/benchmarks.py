"""The claims on Waterbirds, CelebA, MultiNLI and CivilComments."""

from shortcutlab.findings import panels
from shortcutlab.findings.claims.debiasing import FINDS, inference
from shortcutlab.findings.claims.images import Printed, on_images
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import benchmarks
from shortcutlab.findings.measures import CORE, DECODED_CORE, final, final_change, final_gap
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, Check, Claim, mean

_PRINTED = {
    "waterbirds": Printed(135, 72, 6, 0.055, 0.01),
    "celeba": Printed(149, 134, 12, 0.022, 0.036),
}


def _head_start(evidence: Evidence) -> Estimate:
    return mean(evidence["pretrained"].at(DECODED_CORE, 0))


def _every_variant(evidence: Evidence) -> list[Panel]:
    return [panels.features(evidence, variant) for variant in evidence]


def _pretraining(name: str) -> Claim:
    return Claim(
        name=f"pretraining-{name}",
        source="Figures 26 and 27 as we read them",
        text=f"On {benchmarks.TITLES[name]} a pretrained encoder holds the core feature from the "
        "outset, and ends better than a random one.",
        studies=[benchmarks.STARTS[name]],
        checks=[
            Check("Decoded core at step 0, pretrained", _head_start, above=FEW),
            Check(
                "Final core, pretrained minus random", final_gap("pretrained", "random"), above=0
            ),
        ],
        panels=_every_variant,
    )


CLAIMS = [
    Claim(
        name="waterbirds-optimisers",
        source="Figure 10 as we read it",
        text="On Waterbirds, retraining the head gains whatever the momentum and weight decay.",
        studies=[benchmarks.WATERBIRDS_OPTIMISERS],
        checks=[
            Check(
                f"Final decoded core minus core, {v}", final_change(v, DECODED_CORE, CORE), above=0
            )
            for v in benchmarks.OPTIMISERS
        ],
        panels=_every_variant,
    ),
    Claim(
        name="waterbirds-strength",
        source="Figure 20",
        text="On Waterbirds a pretrained network resists a strong shortcut, and a random one does "
        "not learn the core.",
        studies=[benchmarks.WATERBIRDS_STRENGTHS],
        checks=[
            Check(
                "Final core when pretrained, strength 0.5",
                final("pretrained, strength 0.5"),
                above=FEW,
                premise=True,
            ),
            Check(
                "Final core when pretrained, at strength 0.5 minus at 0.95",
                final_gap("pretrained, strength 0.5", "pretrained, strength 0.95"),
                below=FEW,
            ),
            Check(
                "Final core when random, strength 0.95", final("random, strength 0.95"), below=FEW
            ),
        ],
        panels=_every_variant,
    ),
    inference(
        "waterbirds",
        "On Waterbirds an early network's outputs find the minority.",
        benchmarks.STARTS["waterbirds"],
        "pretrained",
        FINDS,
    ),
    *map(_pretraining, benchmarks.TITLES),
    *(
        on_images(name, benchmarks.TITLES[name], benchmarks.STARTS[name], "pretrained", paper)
        for name, paper in _PRINTED.items()
    ),
]
