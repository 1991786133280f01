"""The paper's theory against real networks."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from shortcutlab import theory
from shortcutlab.findings import panels
from shortcutlab.findings.calculations import GAP_DEGREES, GAP_SHORTCUT
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.results import Estimate, Line, Panel
from shortcutlab.findings.rules import (
    CLOSE,
    NEGLIGIBLE,
    Check,
    Claim,
    Measure,
    geometric_mean,
    mean,
)

_STRENGTHS = (0.7, 0.9, 0.95)
_CORE_MARGINS = np.arange(0.5, 6.5, 0.5)
_CONFIDENT = 3.0  # A core margin that stands for a confidence of 0.95.
_SMALLEST, _LARGEST = (f"degree {degree}" for degree in (GAP_DEGREES[0], GAP_DEGREES[-1]))

# A quantity of the runs at one strength: on the plateau if the core margin is 0, or else at it.
_Observed = Callable[[Evidence, float, float], BySeed]
_Predicted = Callable[..., float]


def _gap_match(feature: str) -> Measure:
    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[_SMALLEST]
        return mean(runs.final(f"{feature}_gap") / runs.final(f"predicted_{feature}_gap"))

    return measure


def _gap_ratio(evidence: Evidence, variant: str, prefix: str = "") -> BySeed:
    return abs(
        evidence[variant].final(f"{prefix}spurious_gap")
        / evidence[variant].final(f"{prefix}core_gap")
    )


def _exact_growth(inputs: int) -> Measure:
    def ratio(degree: int) -> float:
        gaps = theory.fourier_gaps(
            core_degree=degree,
            **GAP_SHORTCUT,
            noise=inputs - degree - GAP_SHORTCUT["spurious_degree"],
        )
        return abs(gaps.spurious / gaps.core)

    growth = ratio(GAP_DEGREES[-1]) / ratio(GAP_DEGREES[0])
    return lambda _: Estimate(value=growth, low=growth, high=growth, seeds=0, is_ratio=True)


def _gap_panels(evidence: Evidence) -> list[Panel]:
    return [
        panels.columns(
            f"{feature.capitalize()} gap, by core degree",
            "Gradient minus a noise input's",
            {name: runs.final(f"{feature}_gap") for name, runs in evidence.items()},
            [runs.final(f"predicted_{feature}_gap").iloc[0] for runs in evidence.values()],
            reference="Lemma 1",
        )
        for feature in ("core", "spurious")
    ]


def _growth_panels(evidence: Evidence) -> list[Panel]:
    measured = {name: _gap_ratio(evidence, name) for name in evidence}
    exact = [_gap_ratio(evidence, name, "predicted_").iloc[0] for name in evidence]
    title = "Spurious gap over core gap, by core degree"
    return [panels.columns(title, "Ratio", measured, exact, reference="Lemma 1")]


def _read(evidence: Evidence, variant: str, metric: str, core_margin: float) -> BySeed:
    runs = evidence[variant]
    if core_margin:
        return runs.when(metric, "core_margin", core_margin)
    # The plateau ends at a different step in every run.
    return runs.at(metric, runs.first_step("core_margin", NEGLIGIBLE).fillna(np.inf) - 1)


def _spurious_margin(evidence: Evidence, strength: float, core_margin: float) -> BySeed:
    return _read(evidence, f"strength {strength}", "spurious_margin", core_margin)


def _slow_down(evidence: Evidence, strength: float, core_margin: float) -> BySeed:
    variants = f"strength {strength}", NO_SHORTCUT
    skewed, even = (_read(evidence, name, "core_gradient", core_margin) for name in variants)
    return skewed / even


def _match(
    name: str, observed: _Observed, predicted: _Predicted, strength: float, core_margin: float
) -> Check:
    expected = predicted(strength=strength, core_margin=core_margin)
    when = f"core margin {core_margin:g}" if core_margin else "before the core"
    return Check(
        f"{name} over the predicted {expected:.2f}, strength {strength}, {when}",
        lambda evidence: mean(observed(evidence, strength, core_margin) / expected),
        paper="1",
        **CLOSE,
    )


def _against_theory(
    evidence: Evidence, title: str, observed: _Observed, predicted: _Predicted
) -> Panel:
    margins, lines = [0.0, *_CORE_MARGINS], []
    for tone, strength in enumerate(_STRENGTHS):
        measured = pd.DataFrame(
            [observed(evidence, strength, each) for each in margins], index=margins
        )
        expected = [predicted(strength=strength, core_margin=each) for each in margins]
        lines += [
            panels.line(measured, label=f"strength {strength}", tone=tone),
            Line(label="", x=margins, y=expected, tone=tone, dashed=True),
        ]
    heading = f"{title}: networks, and theory (dashed)"
    return Panel(title=heading, x_label="Core margin", y_label=title, lines=lines)


def _prediction(
    name: str,
    source: str,
    text: str,
    title: str,
    observed: _Observed,
    predicted: _Predicted,
    margin: float,
) -> Claim:
    return Claim(
        name=name,
        source=source,
        text=text,
        studies=[boolean.ONLINE_PARITY],
        checks=[_match(title, observed, predicted, strength, margin) for strength in _STRENGTHS],
        panels=lambda evidence: [_against_theory(evidence, title, observed, predicted)],
    )


_SLOW_DOWN = "Relative gradient", _slow_down, theory.slow_down
_MARGIN = "Spurious margin", _spurious_margin, theory.optimal_spurious_margin

CLAIMS = [
    Claim(
        name="gradient-gap",
        source="Lemma 1",
        text="The first gradient sets core and spurious inputs apart by the Fourier gaps.",
        studies=[boolean.GRADIENT_GAPS],
        checks=[
            Check(
                f"{name} gap over the predicted, core {_SMALLEST}",
                _gap_match(key),
                paper="1",
                **CLOSE,
            )
            for name, key in (("Core", "core"), ("Spurious", "spurious"))
        ],
        panels=_gap_panels,
    ),
    Claim(
        name="gradient-gap-growth",
        source="after Lemma 1",
        text="The spurious gap outgrows the core gap exponentially in the difference of degrees, "
        "even with as few inputs as in the experiments.",
        studies=[boolean.GRADIENT_GAPS],
        checks=[
            Check(
                f"Growth of spurious gap over core gap, from core {_SMALLEST} to {_LARGEST}",
                lambda evidence: geometric_mean(
                    _gap_ratio(evidence, _LARGEST) / _gap_ratio(evidence, _SMALLEST)
                ),
                # The paper's rate is a factor of n ≥ 11 for each two degrees. This asks for 2.
                above=2 ** ((GAP_DEGREES[-1] - GAP_DEGREES[0]) / 2),
            ),
            *(Check(f"The same by Lemma 1, in {n} inputs", _exact_growth(n)) for n in (21, 101)),
        ],
        panels=_growth_panels,
    ),
    _prediction(
        "gradient-plateau",
        "Lemma 3",
        "A learned shortcut cuts the gradient on the core margin by 4λ(1 − λ).",
        *_SLOW_DOWN,
        0,
    ),
    _prediction(
        "gradient-late",
        "Figure 7",
        "As the core margin grows, the gradient on it is cut by the predicted ratio.",
        *_SLOW_DOWN,
        _CONFIDENT,
    ),
    _prediction(
        "margin-plateau",
        "Lemma 2",
        "Before the core is learned, the spurious margin settles at logit λ.",
        *_MARGIN,
        0,
    ),
    _prediction(
        "margin-late",
        "Figure 7",
        "As the core margin grows, the spurious margin stays at its predicted optimum.",
        *_MARGIN,
        _CONFIDENT,
    ),
]
