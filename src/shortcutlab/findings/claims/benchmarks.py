"""The claims on Waterbirds, CelebA, MultiNLI and CivilComments."""

from dataclasses import replace

from shortcutlab.findings import panels
from shortcutlab.findings.claims.debiasing import inference
from shortcutlab.findings.claims.images import SMALLER, subnetworks
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import benchmarks
from shortcutlab.findings.designs.benchmarks import NO_SHORTCUT, STARTS, TITLES, WATERBIRDS
from shortcutlab.findings.measures import (
    CORE,
    DECODED_CORE,
    SPURIOUS,
    final,
    final_change,
    final_gap,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, HIGH, IS_HIGH, NEGLIGIBLE, Check, Claim, mean

_HALF = 0.5


def _head_start(evidence: Evidence) -> Estimate:
    return mean(evidence["pretrained"].at(DECODED_CORE, 0))


def _share_at_the_start(evidence: Evidence) -> Estimate:
    runs = evidence["pretrained"]
    return mean(runs.at(DECODED_CORE, 0) / runs.final(DECODED_CORE))


def _share_kept(evidence: Evidence) -> Estimate:
    return mean(evidence["pretrained"].final(CORE) / evidence[NO_SHORTCUT].final(CORE))


def _greatest_lead(evidence: Evidence) -> Estimate:
    runs = evidence["pretrained"]
    return mean((runs.curve(SPURIOUS) - runs.curve(CORE)).iloc[1:].max())


def _every_variant(evidence: Evidence) -> list[Panel]:
    return [panels.features(evidence, variant) for variant in evidence]


def _pretraining(name: str) -> Claim:
    """Of these sets, the paper's text makes the statement only about Waterbirds."""
    return Claim(
        name=f"pretraining-{name}",
        source="Appendix C.2, Figures 26 and 27",
        text=f"On {TITLES[name]} a pretrained encoder holds the core feature from the outset, and "
        "ends better than a random one.",
        studies=STARTS[name],
        checks=[
            Check("Decoded core at step 0, pretrained", _head_start, above=_HALF),
            Check("The same as a share of its final value", _share_at_the_start, above=HIGH),
            Check(
                "Final core, pretrained minus random", final_gap("pretrained", "random"), above=0
            ),
        ],
        panels=_every_variant,
        **SMALLER if name == "waterbirds" else {"observation": True},
    )


_FOUND = inference(
    "waterbirds",
    "On Waterbirds there is a step at which the network follows the background more than the bird.",
    WATERBIRDS,
    "pretrained",
    IS_HIGH,
)
CLAIMS = [
    Claim(
        name="waterbirds-optimisers",
        source="Figure 10, with R4",
        text="On Waterbirds, retraining the head gains under two settings of the optimiser.",
        studies=[WATERBIRDS, benchmarks.WATERBIRDS_OPTIMISERS],
        checks=[
            Check(
                f"Final decoded core minus core, {label}",
                final_change(variant, DECODED_CORE, CORE),
                above=0,
            )
            for label, variant in (
                ("momentum 0.5, decay 0.0001", "pretrained"),
                (benchmarks.OTHER_OPTIMISER, benchmarks.OTHER_OPTIMISER),
            )
        ],
        panels=_every_variant,
        **SMALLER,
    ),
    Claim(
        name="waterbirds-strength",
        source="Figure 20",
        text="On Waterbirds a pretrained network resists a strong shortcut, and a random one does "
        "not learn the core in the same time.",
        studies=[*STARTS["waterbirds"], benchmarks.CLEAN_WATERBIRDS],
        checks=[
            Check(f"Final core, {NO_SHORTCUT}", final(NO_SHORTCUT), above=FEW, premise=True),
            # A network that has learned nothing yet says nothing about the core.
            Check("Final spurious, random", final("random", SPURIOUS), above=FEW, premise=True),
            Check("Share of that core that is left at strength 0.95", _share_kept, **IS_HIGH),
            Check(
                "Final spurious, random minus pretrained",
                final_gap("random", "pretrained", SPURIOUS),
                above=0,
            ),
            Check("Final core, random", final("random"), below=FEW),
        ],
        panels=_every_variant,
        **SMALLER,
    ),
    replace(
        _FOUND,
        source="R5, Appendix D.1",
        checks=[
            Check(
                "Greatest lead of spurious over core",
                _greatest_lead,
                above=0,
                other_bounds=(NEGLIGIBLE,),
            ),
            # The paper's text gives no Jaccard score for Waterbirds.
            *(replace(check, observation=True) for check in _FOUND.checks),
        ],
        panels=lambda evidence: [*_every_variant(evidence), *_FOUND.panels(evidence)],
        **SMALLER,
    ),
    *map(_pretraining, TITLES),
    subnetworks("waterbirds", "Waterbirds", WATERBIRDS, "pretrained"),
    subnetworks("celeba", "CelebA", STARTS["celeba"][0], "pretrained"),
]
