"""The order in which the two features are learned."""

from collections.abc import Callable, Iterable

import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import (
    BALANCED_CORE,
    CORE,
    DECODED_SPURIOUS,
    SPURIOUS,
    at_spurious_peak,
    final,
    peak,
)
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import FEW, HIGH, NEGLIGIBLE, Check, Claim, Measure, mean

_DECAYS = [boolean.decay_name(decay) for decay in boolean.DECAYS]
_DEPTHS = [f"depth {depth}" for depth in boolean.DEPTHS]


def _features(*variants: str) -> Callable[[Evidence], list[Panel]]:
    return lambda evidence: [panels.features(evidence, variant) for variant in variants]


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
]
