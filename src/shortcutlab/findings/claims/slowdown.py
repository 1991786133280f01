"""R1: simpler and stronger shortcuts slow the core feature down, or with few samples, stop it."""

from collections.abc import Sequence

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.measures import CORE, final_gap, peak
from shortcutlab.findings.results import Column, Estimate, Panel
from shortcutlab.findings.rules import Check, Claim, Measure, geometric_mean, time_ratio
from shortcutlab.findings.studies import Study

# The core correlation that counts as learned. The paper's 0.95 is beyond a staircase in this time.
_LEARNED = {"parity": 0.95, "staircase": 0.7}
_SUBSTANTIAL = 1.5
_STRENGTHS = [NO_SHORTCUT, *(f"strength {strength}" for strength in boolean.STRENGTHS)]
_DEGREES = {
    "parity": [f"degree {degree}" for degree in boolean.PARITY_DEGREES],
    "staircase": [f"degree {degree}" for degree in boolean.STAIRCASE_DEGREES],
}


def _named(variant: str) -> str:
    return "no shortcut" if variant == NO_SHORTCUT else variant


def _slower(task: str, variant: str, other: str) -> tuple[str, Measure]:
    def measure(evidence: Evidence) -> Estimate:
        steps, others = (
            evidence[name].first_step(CORE, _LEARNED[task]) for name in (variant, other)
        )
        return time_ratio(steps, others, evidence[variant].last_step)

    return f"Steps to core {_LEARNED[task]}, {variant} over {_named(other)}", measure


def _worse(variant: str, other: str) -> Check:
    return Check(f"Final core, {_named(other)} minus {variant}", final_gap(other, variant), above=0)


def _time_panels(evidence: Evidence, task: str, variants: Sequence[str]) -> list[Panel]:
    columns = []
    for variant in variants:
        steps, last = (
            evidence[variant].first_step(CORE, _LEARNED[task]),
            evidence[variant].last_step,
        )
        columns.append(
            Column(
                label=variant,
                values=steps.dropna().tolist(),
                censored=[last] * int(steps.isna().sum()),
                mean=geometric_mean(steps.fillna(last)),
            )
        )
    title = f"Steps until core reaches {_LEARNED[task]}"
    return [
        Panel(title=title, y_label="Steps", columns=columns, log_y=True),
        _curves(evidence, variants),
    ]


def _final_panels(evidence: Evidence, variants: Sequence[str]) -> list[Panel]:
    finals = {variant: evidence[variant].final(CORE) for variant in variants}
    return [panels.columns("Final core", "Correlation", finals), _curves(evidence, variants)]


def _curves(evidence: Evidence, variants: Sequence[str]) -> Panel:
    return panels.variants("Core", "Correlation", evidence, variants, CORE)


def _by_degree(task: str, study: Study, source: str) -> Claim:
    simplest, usual, *_, hardest = degrees = _DEGREES[task]
    return Claim(
        name=f"slowdown-degree-{task}",
        source=source,
        text=f"A spurious {task} slows the core, even if nearly as hard, and a simpler one more.",
        studies=[study],
        checks=[
            *(Check(*_slower(task, v, NO_SHORTCUT), above=1) for v in (simplest, usual, hardest)),
            Check(*_slower(task, simplest, hardest), above=1),
        ],
        panels=lambda evidence: _time_panels(evidence, task, [NO_SHORTCUT, *degrees]),
    )


def _by_strength(task: str, study: Study, source: str) -> Claim:
    return Claim(
        name=f"slowdown-strength-{task}",
        source=source,
        text=f"The strength of a spurious {task} matters little below 0.8, and much above it.",
        studies=[study],
        checks=[
            Check(*_slower(task, "strength 0.7", NO_SHORTCUT), below=_SUBSTANTIAL),
            Check(*_slower(task, "strength 0.95", "strength 0.7"), above=_SUBSTANTIAL),
            Check(
                "Best core in this time at strength 0.99",
                peak("strength 0.99", CORE),
                paper="1 in the end",
            ),
        ],
        panels=lambda evidence: _time_panels(evidence, task, _STRENGTHS),
    )


def _finite_by_degree(task: str, study: Study, source: str) -> Claim:
    simplest, *_, hardest = degrees = _DEGREES[task]
    return Claim(
        name=f"slowdown-degree-finite-{task}",
        source=source,
        text=f"With few samples a spurious {task} leaves the core worse, a simpler one more so.",
        studies=[study],
        checks=[
            _worse(simplest, NO_SHORTCUT),
            _worse(hardest, NO_SHORTCUT),
            _worse(simplest, hardest),
        ],
        panels=lambda evidence: _final_panels(evidence, [NO_SHORTCUT, *degrees]),
    )


def _finite_by_strength(task: str, study: Study, source: str) -> Claim:
    return Claim(
        name=f"slowdown-strength-finite-{task}",
        source=source,
        text=f"With few samples a stronger spurious {task} leaves the core worse.",
        studies=[study],
        checks=[_worse("strength 0.9", NO_SHORTCUT), _worse("strength 0.99", "strength 0.9")],
        panels=lambda evidence: _final_panels(evidence, _STRENGTHS),
    )


CLAIMS = [
    _by_degree("parity", boolean.ONLINE_PARITY, "R1, Figures 3 and 11"),
    _by_degree("staircase", boolean.ONLINE_STAIRCASE, "R1, Figures 3 and 13"),
    _finite_by_degree("parity", boolean.SMALL_PARITY, "R1, Figure 12"),
    _finite_by_degree("staircase", boolean.FINITE_STAIRCASE, "R1, Figure 14"),
    _by_strength("parity", boolean.ONLINE_PARITY, "R1, Figures 3 and 16"),
    _by_strength("staircase", boolean.ONLINE_STAIRCASE, "R1, Figures 3 and 18"),
    _finite_by_strength("parity", boolean.FINITE_PARITY, "R1, Figure 17"),
    _finite_by_strength("staircase", boolean.FINITE_STAIRCASE, "R1, Figure 18"),
]
