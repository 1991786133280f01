"""The order in which the two features are learned."""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import boolean, images
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.measures import (
    BALANCED_CORE,
    CORE,
    DECODED_CORE,
    DECODED_SPURIOUS,
    SPURIOUS,
    at_spurious_peak,
    final,
    final_change,
    final_gap,
    peak,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, HIGH, NEGLIGIBLE, Check, Claim, Measure, mean

_DECAYS = [boolean.decay_name(decay) for decay in boolean.DECAYS]
_DEPTHS = [f"depth {depth}" for depth in boolean.DEPTHS]
_DOMINO = "strength 0.95"
_SHORTCUTS = {"MNIST 0/1": _DOMINO, **{name: name for name in images.HARDER_SHORTCUTS}}
_STRENGTHS = [f"strength {strength}" for strength in images.DOMINO_STRENGTHS]
_STARTS = list(images.PRETRAINED_DOMINO.variants)


def _features(*variants: str) -> Callable[[Evidence], list[Panel]]:
    return lambda evidence: [panels.features(evidence, variant) for variant in variants]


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


def _retained_past_the_core(variants: Iterable[str]) -> list[Check]:
    return [
        check
        for variant in variants
        for check in (
            _shortcut_first(variant),
            Check(f"Final core, {variant}", final(variant), above=HIGH, premise=True),
            Check(
                f"Final decoded spurious, {variant}", final(variant, DECODED_SPURIOUS), above=HIGH
            ),
        )
    ]


def _side_by_side(variants: Iterable[str]) -> list[Check]:
    return [
        check
        for variant in variants
        for check in (
            Check(f"Peak of spurious, {variant}", peak(variant, SPURIOUS), above=FEW, premise=True),
            Check(
                f"Group-balanced core at that peak, {variant}",
                at_spurious_peak(variant, BALANCED_CORE),
                above=NEGLIGIBLE,
            ),
        )
    ]


def _terms(evidence: Evidence) -> dict[str, str]:
    found = [name for name in evidence["staircase"].rows if name.startswith("term_")]
    return {name: f"Degree {name.removeprefix('term_')}" for name in found}


def _terms_in_order(level: Callable[[BySeed], BySeed]) -> Measure:
    """Spearman's correlation of degree with the step at which a term reaches some ``level``."""

    def measure(evidence: Evidence) -> Estimate:
        runs = evidence["staircase"]
        steps = pd.DataFrame(
            [runs.first_step(term, level(runs.final(term))) for term in _terms(evidence)]
        )
        return mean(steps.rank().corrwith(pd.Series(range(len(steps)))))

    return measure


def _term_panels(evidence: Evidence) -> list[Panel]:
    title = "The core's terms, degree 1 (light) to 14"
    terms = panels.metrics(
        title, "Fourier coefficient", evidence["staircase"], _terms(evidence), graded=True
    )
    return [terms]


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


CLAIMS = [
    Claim(
        name="dynamics-parity",
        source="Figure 2",
        text="Of two parities, the spurious one is learned first and the core one only later.",
        studies=[boolean.PARITY],
        checks=[
            Check("Peak of spurious", peak("parity", SPURIOUS), above=HIGH),
            Check("Core at that peak", at_spurious_peak("parity", CORE), below=FEW),
            Check("Final core", final("parity"), above=HIGH),
        ],
        panels=_features("parity"),
    ),
    Claim(
        name="dynamics-staircase",
        source="Figure 2",
        text="Two staircases are learned side by side.",
        studies=[boolean.STAIRCASE],
        checks=_side_by_side(["staircase"]),
        panels=_features("staircase"),
    ),
    Claim(
        name="dynamics-staircase-terms",
        source="Figure 2",
        text="A staircase is fitted from its low terms to its high ones.",
        studies=[boolean.STAIRCASE],
        checks=[
            Check(
                "Rank correlation of a term's degree and its time to half its final size",
                _terms_in_order(lambda last: last / 2),
                above=0.5,
            ),
            # Chosen after seeing the curves, so it may not decide the claim.
            Check("The same with its time to a size of 0.25", _terms_in_order(lambda _: 0.25)),
        ],
        panels=_term_panels,
    ),
    Claim(
        name="dynamics-decay-parity",
        source="Figure 8",
        text="Under weight decay too, a spurious parity comes first and stays once the core comes.",
        studies=[boolean.PARITY_DECAY],
        checks=_retained_past_the_core(_DECAYS),
        panels=_features(*_DECAYS),
    ),
    Claim(
        name="dynamics-decay-staircase",
        source="Figure 8",
        text="Under weight decay too, two staircases are learned side by side.",
        studies=[boolean.STAIRCASE_DECAY],
        checks=_side_by_side(_DECAYS),
        panels=_features(*_DECAYS),
    ),
    Claim(
        name="dynamics-deep-parity",
        source="Figure 9",
        text="In deeper networks too, a spurious parity comes first and stays once the core comes.",
        studies=[boolean.DEEP_PARITY],
        checks=_retained_past_the_core(_DEPTHS),
        panels=_features(*_DEPTHS),
    ),
    Claim(
        name="dynamics-deep-staircase",
        source="Figure 9",
        text="Deeper networks too learn two staircases side by side.",
        studies=[boolean.DEEP_STAIRCASE],
        checks=_side_by_side(_DEPTHS),
        panels=_features(*_DEPTHS),
    ),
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
        panels=_features(_DOMINO),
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
