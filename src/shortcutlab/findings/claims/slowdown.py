"""R1: simpler and stronger shortcuts slow the core feature down, or with few samples, stop it."""

from collections.abc import Sequence
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.designs.boolean import NO_SHORTCUT
from shortcutlab.findings.measures import CORE, final_gap, peak
from shortcutlab.findings.results import Column, Estimate, Panel
from shortcutlab.findings.rules import (
    Check,
    Claim,
    Measure,
    geometric_mean,
    time_ratio,
    with_open_ends,
)
from shortcutlab.findings.studies import Study

_LEARNED = 0.95  # The core correlation at which the paper counts the core as learned.
_SUBSTANTIAL = 1.5
_STRENGTHS = [NO_SHORTCUT, *(f"strength {strength}" for strength in boolean.STRENGTHS)]
_ONLINE_STRENGTHS = _STRENGTHS[: 1 + len(boolean.ONLINE_STRENGTHS)]
_DEGREES = {
    "parity": [f"degree {degree}" for degree in boolean.PARITY_DEGREES],
    "staircase": [f"degree {degree}" for degree in boolean.STAIRCASE_DEGREES],
}


def _named(variant: str) -> str:
    return "no shortcut" if variant == NO_SHORTCUT else variant


def _last_step(evidence: Evidence) -> float:
    return max(runs.last_step for runs in evidence.values())


def _slower(variant: str, other: str, level: float = _LEARNED) -> tuple[str, Measure]:
    def measure(evidence: Evidence) -> Estimate:
        steps, others = (evidence[name].first_step(CORE, level) for name in (variant, other))
        return time_ratio(steps, others, _last_step(evidence))

    return f"Steps to core {level}, {variant} over {_named(other)}", measure


def _steepening(evidence: Evidence) -> Estimate:
    """The slow-down from strength 0.8 to 0.95, over that from 0.5 to 0.8."""
    times = [evidence[f"strength {each}"].first_step(CORE, _LEARNED) for each in (0.5, 0.8, 0.95)]
    none, middle, strong = (each.fillna(_last_step(evidence)) for each in times)
    ratio = geometric_mean((strong / middle) / (middle / none))
    return with_open_ends(ratio, times[0].isna() | times[2].isna(), times[1].isna())


def _worse(variant: str, other: str) -> Check:
    return Check(f"Final core, {_named(other)} minus {variant}", final_gap(other, variant), above=0)


def _time_panels(evidence: Evidence, variants: Sequence[str]) -> list[Panel]:
    columns = []
    for variant in variants:
        steps, last = evidence[variant].first_step(CORE, _LEARNED), _last_step(evidence)
        columns.append(
            Column(
                label=variant,
                values=steps.dropna().tolist(),
                censored=[last] * int(steps.isna().sum()),
                mean=geometric_mean(steps.fillna(last)),
            )
        )
    title = f"Steps until core reaches {_LEARNED}"
    return [
        Panel(title=title, y_label="Steps", columns=columns, log_y=True),
        _curves(evidence, variants),
    ]


def _final_panels(evidence: Evidence, variants: Sequence[str]) -> list[Panel]:
    """Show those of ``variants`` that the study has."""
    finals = {name: evidence[name].final(CORE) for name in variants if name in evidence}
    return [panels.columns("Final core", "Correlation", finals), _curves(evidence, list(finals))]


def _curves(evidence: Evidence, variants: Sequence[str]) -> Panel:
    """A run that has ended keeps its last value."""
    lines = (
        panels.line(evidence[name].curve(CORE).ffill(), label=name, tone=tone)
        for tone, name in enumerate(variants)
    )
    return panels.through_training("Core", "Correlation", lines)


def _by_degree(task: str, study: Study, source: str, **facts: Any) -> Claim:
    simplest, usual, *_, hardest = degrees = _DEGREES[task]
    # A staircase is learned by degrees, so its order can differ on the way.
    earlier = [Check(*_slower(simplest, hardest, 0.7))] if task == "staircase" else []
    return Claim(
        name=f"slowdown-degree-{task}",
        source=source,
        text=f"A spurious {task} slows the core even if nearly as hard, and the simplest slows it "
        "more than the hardest.",
        studies=[study],
        checks=[
            *(Check(*_slower(v, NO_SHORTCUT), above=1) for v in (simplest, usual, hardest)),
            Check(*_slower(simplest, hardest), above=1),
            *earlier,
        ],
        panels=lambda evidence: _time_panels(evidence, [NO_SHORTCUT, *degrees]),
        **facts,
    )


def _by_strength(
    task: str, studies: list[Study], source: str, *, baseline: str = NO_SHORTCUT, **facts: Any
) -> Claim:
    """``baseline`` is the variant with no shortcut that has the seeds of strength 0.7."""
    shown = list(dict.fromkeys([baseline, *_ONLINE_STRENGTHS]))
    return Claim(
        name=f"slowdown-strength-{task}",
        source=source,
        text=f"The strength of a spurious {task} matters much more above 0.8 than below it.",
        studies=studies,
        checks=[
            Check(
                *_slower("strength 0.95", "strength 0.8"), above=_SUBSTANTIAL, other_bounds=(1.2,)
            ),
            Check("That ratio over the one from no shortcut to strength 0.8", _steepening, above=1),
            Check(*_slower("strength 0.7", baseline), below=_SUBSTANTIAL, other_bounds=(2,)),
        ],
        panels=lambda evidence: _time_panels(evidence, shown),
        **facts,
    )


def _finite_by_degree(task: str, study: Study, source: str) -> Claim:
    simplest, *_, hardest = _DEGREES[task]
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
        panels=lambda evidence: _final_panels(evidence, [NO_SHORTCUT, *_DEGREES[task]]),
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
    _by_degree("parity", boolean.ONLINE_DEGREES, "R1, Figures 3 and 11"),
    _by_degree(
        "staircase",
        boolean.ONLINE_STAIRCASE,
        "R1, Figures 3 and 13",
        departure="The spurious degrees and the noise inputs are ours, and the paper's curve over "
        "the degree rises before it falls.",
        would_decide="a run with the degrees and inputs of the paper's Figure 3",
    ),
    _finite_by_degree("parity", boolean.SMALL_PARITY, "R1, Figure 12"),
    _finite_by_degree("staircase", boolean.FINITE_STAIRCASE, "R1, Figure 14"),
    _by_strength("parity", [boolean.ONLINE_PARITY], "R1, Figures 3 and 16"),
    _by_strength(
        "staircase",
        [boolean.ONLINE_STAIRCASE, boolean.MILD_STAIRCASE],
        "R1, Figures 3 and 18",
        baseline=boolean.MILD_BASELINE,
        departure="The learning rate and the noise inputs are ours.",
    ),
    Claim(
        name="slowdown-strongest",
        source="R1, footnote 5",
        text="Even at strength 0.99 the core parity is learned in the end.",
        studies=[boolean.STRONGEST_PARITY],
        checks=[Check("Best core", peak("strength 0.99", CORE), above=_LEARNED, paper="1")],
        panels=lambda evidence: _time_panels(evidence, ["strength 0.99"]),
        departure="The paper sets no limit on the steps.",
        would_decide="longer training",
    ),
    _finite_by_strength("parity", boolean.FINITE_PARITY, "R1, Figure 17"),
    _finite_by_strength("staircase", boolean.FINITE_STAIRCASE, "R1, Figure 18"),
]
