"""The claims on dominoes and on coloured MNIST, by topic."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from shortcutlab.findings import panels
from shortcutlab.findings.claims.debiasing import FINDS, MISSES, inference, methods
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import images
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.measures import (
    CORE,
    DECODED_CORE,
    SPURIOUS,
    final,
    final_change,
    final_gap,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, HIGH, NEGLIGIBLE, Check, Claim, Measure, mean
from shortcutlab.findings.studies import Study

_SIDES = ("core", "spurious")
_DOMINO = "strength 0.95"
_SHORTCUTS = {"MNIST 0/1": _DOMINO, **{name: name for name in images.HARDER_SHORTCUTS}}
_STRENGTHS = [f"strength {strength}" for strength in images.DOMINO_STRENGTHS]
_STARTS = list(images.PRETRAINED_DOMINO.variants)


class Printed(NamedTuple):
    """A row of Tables 3 and 4."""

    core: int
    spurious: int
    shared: int
    core_cost: float
    spurious_cost: float


def _titled(variants: Mapping[str, str]) -> Callable[[Evidence], list[Panel]]:
    return lambda evidence: [
        panels.features(evidence, name, title) for title, name in variants.items()
    ]


def _lead(variant: str) -> Measure:
    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[variant]
        return mean(runs.peak(SPURIOUS) - runs.at(CORE, runs.peak_step(SPURIOUS)))

    return measure


def _shortcut_first(variant: str) -> Check:
    return Check(f"Lead of spurious over core at its peak, {variant}", _lead(variant), above=HIGH)


def _cost_of_strength(evidence: Evidence) -> Estimate:
    clean, skewed, random_clean, random_skewed = (evidence[name].final(CORE) for name in _STARTS)
    return mean((random_clean - random_skewed) - (clean - skewed))


def _start_panels(evidence: Evidence) -> list[Panel]:
    return [
        panels.columns(
            f"Final {feature}",
            "Correlation",
            {name.replace(", strength", ""): evidence[name].final(metric) for name in _STARTS},
        )
        for feature, metric in (("core", CORE), ("spurious", SPURIOUS))
    ]


def on_images(name: str, title: str, study: Study, variant: str, paper: Printed) -> Claim:
    """The claim of Tables 3 and 4 for one data set."""
    counts = {"core": paper.core, "spurious": paper.spurious, "shared": paper.shared}
    costs = {"core": paper.core_cost, "spurious": paper.spurious_cost}

    def figure(evidence: Evidence) -> list[Panel]:
        units = {kind: evidence[variant].final(f"{kind}_units") for kind in counts}
        losses = {side: evidence[variant].final(f"{side}_cost") for side in _SIDES}
        return [
            panels.columns("Units that the two decoders read", "Units", units),
            panels.columns("Lost without the shared units", "Correlation", losses, costs.values()),
        ]

    return Claim(
        name=f"subnetworks-{name}",
        source="R2, Tables 3 and 4",
        text=f"On {title}, heads retrained for the two features read different units.",
        studies=[study],
        checks=[
            Check(
                "Units read by both, as a share of those read by either",
                final(variant, "shared_share"),
                below=FEW,
                paper=f"{paper.shared / (paper.core + paper.spurious - paper.shared):.2f}",
            ),
            *(
                Check(
                    f"Decoded {side} lost without them",
                    final(variant, f"{side}_cost"),
                    below=max(NEGLIGIBLE, 2 * cost),  # The paper calls its own loss small.
                    paper=f"{cost:g}",
                )
                for side, cost in costs.items()
            ),
        ],
        panels=figure,
    )


DYNAMICS = [
    Claim(
        name="dynamics-domino",
        source="Figure 2",
        text="On dominoes the digit is learned first, and the embedding holds more of the core "
        "than the network uses.",
        studies=[images.DOMINO],
        checks=[
            _shortcut_first(_DOMINO),
            Check(
                "Final decoded core minus core", final_change(_DOMINO, DECODED_CORE, CORE), above=0
            ),
        ],
        panels=_titled({_DOMINO.capitalize(): _DOMINO}),
    ),
    Claim(
        name="dynamics-domino-difficulty",
        source="Figure 15",
        text="On dominoes a harder shortcut costs less of the core feature.",
        studies=[images.DOMINO, images.HARDER_DOMINOES],
        checks=[
            Check(f"Final core, {name} minus MNIST 0/1", final_gap(name, _DOMINO), above=0)
            for name in images.HARDER_SHORTCUTS
        ],
        panels=_titled(_SHORTCUTS),
    ),
    Claim(
        name="dynamics-domino-strength",
        source="Figure 19b",
        text="On dominoes a stronger shortcut costs more of the core feature.",
        studies=[images.DOMINO],
        checks=[
            Check(f"Final core, {weak} minus {strong}", final_gap(weak, strong), above=0)
            for weak, strong in zip(_STRENGTHS, _STRENGTHS[2:], strict=False)
        ],
        panels=lambda evidence: [
            panels.variants(title, "Correlation", evidence, _STRENGTHS, metric)
            for title, metric in (("Core", CORE), ("Spurious", SPURIOUS))
        ],
    ),
    Claim(
        name="dynamics-domino-pretrained",
        source="Figure 19a",
        text="On dominoes a pretrained network resists a strong shortcut better than a random one.",
        studies=[images.PRETRAINED_DOMINO],
        checks=[
            Check(f"Final core, {_STARTS[2]}", final(_STARTS[2]), above=FEW, premise=True),
            Check(
                "Core lost to strength 0.95, random minus pretrained", _cost_of_strength, above=0
            ),
            Check(
                "Final spurious at strength 0.95, random minus pretrained",
                final_gap(_STARTS[3], _STARTS[1], SPURIOUS),
                above=0,
            ),
        ],
        panels=_start_panels,
    ),
    Claim(
        name="dynamics-hard-domino",
        source="Figure 28",
        text="Even a hard shortcut costs a domino's core feature.",
        studies=[images.HARD_DOMINO],
        checks=[
            Check(
                "Final core, at strength 0.5 minus at 0.95",
                final_gap(NO_SHORTCUT, "erm"),
                above=0,
                paper="0.325",
            )
        ],
        panels=_titled({"Strength 0.5": NO_SHORTCUT, "Strength 0.95": "erm"}),
    ),
]
SUBNETWORKS = [
    on_images("domino", "dominoes", images.DOMINO, "strength 0.95", Printed(86, 81, 5, 0.004, 0)),
]
DEBIASING = [
    inference(
        "domino",
        "On dominoes with an easy digit an early network's outputs find the minority.",
        images.DOMINO,
        "strength 0.95",
        FINDS,
    ),
    inference(
        "coloured-mnist",
        "On coloured MNIST an early network's outputs find the minority.",
        images.COLOURED_MNIST,
        "erm",
        FINDS,
    ),
    inference(
        "hard-domino",
        "On Hard Domino no stopping step finds the minority.",
        images.HARD_DOMINO,
        "erm",
        MISSES,
    ),
    methods(
        "hard-domino",
        "Hard Domino",
        [images.HARD_DOMINO, images.HARD_DOMINO_METHODS],
        (0.70, 0.375, -0.22, 0, 0.15, 0.02, 0.55),
        worst=0.53,
    ),
]
