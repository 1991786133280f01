"""The claims on dominoes and on coloured MNIST, by topic."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.claims.debiasing import MISSES, Table6, inference
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import images
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.measures import (
    CORE,
    DECODED_CORE,
    DECODED_SPURIOUS,
    SPURIOUS,
    final,
    final_change,
    final_gap,
    lead,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, HIGH, IS_FEW, IS_HIGH, NEGLIGIBLE, Check, Claim, mean
from shortcutlab.findings.studies import Study
from shortcutlab.findings.units import PRINTED, SIDES

SMALLER: dict[str, Any] = {
    "departure": "Our network is far smaller than the paper's ResNet-50, and trains more briefly.",
    "would_decide": "a run with --paper-size, which needs a GPU",
}

_AT_90, _AT_95 = "strength 0.9", "strength 0.95"
_MEDIUM, _HARDEST = images.HARDER_SHORTCUTS
_STRENGTHS = [f"strength {strength}" for strength in images.DOMINO_STRENGTHS]
_STARTS = [f"{name}, strength {each}" for name in ("pretrained", "random") for each in (0.5, 0.95)]
_TABLE_6 = Table6(
    {NO_SHORTCUT: 0.7, "erm": 0.375, "CE": -0.22, "KL": 0, "JTT": 0.15, "SPARE": 0.02},
    retrained=0.55,
    metric=DECODED_CORE,
)
_LEARNS_HARD_DOMINO = Check(
    "Final core at strength 0.5",
    final(NO_SHORTCUT),
    above=_TABLE_6.cores[NO_SHORTCUT] / 2,
    paper="0.7",
    premise=True,
)


def _titled(variants: Mapping[str, str]) -> Callable[[Evidence], list[Panel]]:
    return lambda evidence: [
        panels.features(evidence, name, title) for title, name in variants.items()
    ]


def _more_kept(evidence: Evidence) -> Estimate:
    clean, skewed, random_clean, random_skewed = (evidence[name].final(CORE) for name in _STARTS)
    return mean(skewed / clean - random_skewed / random_clean)


def _more_spurious_throughout(evidence: Evidence) -> Estimate:
    def average(variant: str) -> BySeed:
        return evidence[variant].curve(SPURIOUS).iloc[1:].mean()

    return mean(average(_STARTS[3]) - average(_STARTS[1]))


def subnetworks(name: str, title: str, study: Study, variant: str) -> Claim:
    """The claim of Tables 3 and 4 for one data set."""
    paper = PRINTED[name]
    costs = {"core": paper.core_cost, "spurious": paper.spurious_cost}

    others = {"half as many units": "_half", "twice as many": "_double"}

    def figure(evidence: Evidence) -> list[Panel]:
        runs = evidence[variant]
        labels = {"largest weights": "shared_share", "sparse heads": "sparse_share"}
        shares = {label: runs.final(metric) for label, metric in labels.items()}
        losses = {side: runs.final(f"{side}_cost") for side in SIDES}
        return [
            panels.columns(
                "Units that both heads read", "Share", shares, [paper.shared_share, None]
            ),
            panels.columns("Lost without the shared units", "Correlation", losses, costs.values()),
        ]

    return Claim(
        name=f"subnetworks-{name}",
        source="R2, Tables 3 and 4",
        text=f"On {title}, heads retrained for the two features read different units.",
        studies=[study],
        checks=[
            *(
                Check(f"Final decoded {side}", final(variant, metric), above=FEW, premise=True)
                for side, metric in zip(SIDES, (DECODED_CORE, DECODED_SPURIOUS), strict=True)
            ),
            Check(
                "Units read by both, as a share of those read by either",
                final(variant, "shared_share"),
                alternatives={k: final(variant, f"shared_share{end}") for k, end in others.items()},
                paper=f"{paper.shared_share:.2f}; {paper.share_by_chance:.2f} by chance",
                **IS_FEW,
            ),
            Check("The same share with sparse heads", final(variant, "sparse_share"), **IS_FEW),
            # Few of many units overlap by chance too, so a small share alone shows no separation.
            Check(
                "That share if the heads chose their units at random, minus the real one",
                final_change(variant, "chance_share", "sparse_share"),
                above=0,
                paper=f"{paper.share_by_chance - paper.shared_share:.2f}".replace("-", "−"),
                premise=True,
            ),
            *(
                Check(
                    f"Decoded {side} lost without the shared units",
                    final(variant, f"{side}_cost"),
                    paper=f"{cost:g}",
                )
                for side, cost in costs.items()
            ),
        ],
        panels=figure,
        departure=SMALLER["departure"] if study.paper_size else None,
        would_decide="a measure other than the overlap, since the paper's own is near chance too",
    )


DYNAMICS = [
    Claim(
        name="dynamics-domino",
        source="Figure 2",
        text="On dominoes the digit is learned first, and the embedding holds more of the core "
        "than the network uses.",
        studies=[images.DOMINO],
        checks=[
            Check(f"Lead of spurious over core at its peak, {_AT_90}", lead(_AT_90), **IS_HIGH),
            Check(
                "Final decoded core minus core", final_change(_AT_90, DECODED_CORE, CORE), above=0
            ),
        ],
        panels=_titled({"Strength 0.9": _AT_90}),
        **SMALLER,
    ),
    Claim(
        name="dynamics-domino-difficulty",
        source="Figure 15",
        text="On dominoes the hardest of three shortcuts costs least of the core feature.",
        studies=[images.DOMINO, images.HARDER_DOMINOES],
        checks=[
            Check(f"Final core, {_HARDEST} minus MNIST 0/1", final_gap(_HARDEST, _AT_95), above=0),
            Check(f"Final core, {_HARDEST} minus {_MEDIUM}", final_gap(_HARDEST, _MEDIUM), above=0),
            Check(f"Final core, {_MEDIUM} minus MNIST 0/1", final_gap(_MEDIUM, _AT_95)),
        ],
        panels=_titled({"MNIST 0/1": _AT_95, _MEDIUM: _MEDIUM, _HARDEST: _HARDEST}),
        **SMALLER,
    ),
    Claim(
        name="dynamics-domino-strength",
        source="Figure 19b",
        text="On dominoes, from strength 0.8 on, a stronger shortcut costs more of the core "
        "feature.",
        studies=[images.DOMINO],
        checks=[
            Check(
                f"Final core, {weak} minus {strong}",
                final_gap(weak, strong),
                above=-math.inf if weak == NO_SHORTCUT else 0,  # The paper expects little there.
            )
            for weak, strong in pairwise(_STRENGTHS)
        ],
        panels=lambda evidence: [
            panels.variants(title, "Correlation", evidence, _STRENGTHS, metric)
            for title, metric in (("Core", CORE), ("Spurious", SPURIOUS))
        ],
        **SMALLER,
    ),
    Claim(
        name="dynamics-domino-pretrained",
        source="Figure 19",
        text="On dominoes a pretrained network resists a strong shortcut better than a random one.",
        studies=[images.PRETRAINED_DOMINO, images.OTHER_STARTS],
        checks=[
            Check(f"Final core, {_STARTS[2]}", final(_STARTS[2]), above=FEW, premise=True),
            Check(
                "Share of its core that is left at strength 0.95, pretrained minus random",
                _more_kept,
                above=0,
            ),
            Check(
                "Spurious through training at strength 0.95, random minus pretrained",
                _more_spurious_throughout,
                above=0,
            ),
            Check(
                f"Final spurious, {_STARTS[1]}",
                final(_STARTS[1], SPURIOUS),
                below=0.5,
                other_bounds=(HIGH,),
                paper="low",
            ),
        ],
        panels=_titled({name.capitalize(): name for name in _STARTS}),
        **SMALLER,
    ),
    Claim(
        name="dynamics-hard-domino",
        source="Figure 28 and Table 6",
        text="Even a hard shortcut costs a domino's core feature.",
        studies=[images.HARD_DOMINO, images.CLEAN_HARD_DOMINO],
        checks=[
            Check(
                "Final core, at strength 0.5 minus at 0.95",
                final_gap(NO_SHORTCUT, "erm"),
                above=NEGLIGIBLE,
                paper="0.325",
            )
        ],
        panels=_titled({"Strength 0.5": NO_SHORTCUT, "Strength 0.95": "erm"}),
        **SMALLER,
    ),
]
SUBNETWORKS = [subnetworks("domino", "dominoes", images.PRETRAINED_DOMINO, _STARTS[1])]

_MISSED = inference(
    "hard-domino",
    "On Hard Domino no stopping step finds the minority.",
    images.HARD_DOMINO,
    "erm",
    MISSES,
)
DEBIASING = [
    replace(
        inference(
            "domino",
            "On dominoes with an easy digit an early network's outputs find the minority.",
            images.DOMINO,
            _AT_95,
            IS_HIGH,
        ),
        **SMALLER,
    ),
    replace(
        inference(
            "coloured-mnist",
            "On coloured MNIST an early network's outputs find the minority.",
            images.COLOURED_MNIST,
            "erm",
            IS_HIGH,
        ),
        departure="The paper names no network, and ours is a LeNet that trains for one pass.",
    ),
    replace(
        _MISSED,
        studies=[images.HARD_DOMINO, images.CLEAN_HARD_DOMINO],
        checks=[  # A network that learns neither image misses the minority for no deep reason.
            _LEARNS_HARD_DOMINO,
            # Below this, even the errors of a pure shortcut would have a Jaccard score under 0.5.
            Check(
                "Final decoded spurious", final("erm", DECODED_SPURIOUS), above=0.9, premise=True
            ),
            *_MISSED.checks,
        ],
        departure=SMALLER["departure"],
        would_decide="a network that tells automobiles from trucks that well. The premise is ours, "
        "and the paper's own network may miss it",
    ),
    Claim(
        name="methods-hard-domino",
        source="R5, Table 6",
        text="On Hard Domino, upsampling the best guess at the minority gains nothing, and "
        "balanced retraining helps.",
        studies=[images.HARD_DOMINO, images.CLEAN_HARD_DOMINO, images.HARD_DOMINO_METHODS],
        checks=[
            _LEARNS_HARD_DOMINO,
            _TABLE_6.core("erm"),
            *_TABLE_6.against_erm(below=NEGLIGIBLE),
            Check(
                "Final worst-group accuracy, JTT",
                final("JTT", "worst_group_accuracy"),
                paper="0.53",
            ),
        ],
        panels=_TABLE_6.panels,
        **SMALLER,
    ),
]
