"""From a claim's measurements to its verdict, and the reason in words."""

import math
from collections.abc import Sequence
from dataclasses import replace

from shortcutlab.findings.results import Estimate, Finding, Measurement, Verdict
from shortcutlab.findings.rules import Check, Claim, overall

MIN_SEEDS_TO_REFUTE = 5

_MAX_USEFUL_SEEDS = 2000
_Rules = Sequence[tuple[Check, Measurement]]


def judged(claim: Claim, finding: Finding) -> Finding:
    """Return a finding with the verdict and the explanation that its measurements give."""
    pairs = zip(claim.checks, finding.measured, strict=True)
    rules = [(check, measured) for check, measured in pairs if check.decides]
    verdict: Verdict = overall(measured.verdict for _, measured in rules)
    explanation = None
    if verdict != "holds":
        if doubt := _doubt(claim, finding, rules, verdict):
            verdict, (why, remedy) = "inconclusive", doubt
            remedy = remedy if finding.quick or finding.stand_in else claim.would_decide or remedy
            explanation = f"{why} To decide it: {remedy}."
        else:
            explanation = _why_it_stands(claim, rules)
    return finding.model_copy(update={"verdict": verdict, "explanation": explanation})


def _doubt(
    claim: Claim, finding: Finding, rules: _Rules, verdict: Verdict
) -> tuple[str, str] | None:
    """Return why a claim that does not hold is not refuted either, and what would decide it."""
    if finding.stand_in:
        return "Stand-in data cannot decide it.", "a run on the source's data"
    if finding.quick:
        return "A quick run refutes no claim.", "the full run"
    doubted = [(check, m) for check, m in rules if check.premise and m.verdict != "holds"]
    if unmet := [m for c, m in doubted if replace(c, premise=False).verdict(m) == "does not hold"]:
        return f"A premise is not met: {_named(unmet)}.", "longer training or a larger network"
    if verdict == "inconclusive" or doubted:
        return _undecided([(check, m) for check, m in rules if m.verdict == "inconclusive"])
    failed = [m for _, m in rules if m.verdict == "does not hold"]
    if claim.departure:
        why = f"It fails here on {_named(failed)}, but this is not the source's setting."
        return f"{why} {claim.departure}", "a run in that setting"
    if all(0 < each.seeds < MIN_SEEDS_TO_REFUTE for each in failed):
        why = f"It fails on {_named(failed)}, but with too few seeds."
        return why, f"at least {MIN_SEEDS_TO_REFUTE} seeds"
    return None


def _undecided(rules: _Rules) -> tuple[str, str]:
    hanging = [m for check, m in rules if {"holds", "does not hold"} <= _verdicts(check, m)]
    if hanging:
        why = f"The verdict on {_named(hanging)} depends on a choice of ours."
        return why, "the source's own value for that choice"
    named = _named([m for _, m in rules])
    needs = {
        f"“{m.quantity}”{choice and f' ({choice})'}": _seeds_needed(check, each)
        for check, m in rules
        for choice, each in {"": m, **m.alternatives}.items()
    }
    if any(map(math.isnan, needs.values())):
        return f"Too few runs give a value for {named}.", "longer training"
    why, nearest = f"The interval includes a bound for {named}.", max(needs, key=needs.__getitem__)
    if needs[nearest] > _MAX_USEFUL_SEEDS:
        subject = "the mean" if nearest == named else nearest
        return why, f"over {_MAX_USEFUL_SEEDS:,} seeds, since {subject} lies almost on the bound"
    return why, f"about {math.ceil(needs[nearest] / 10) * 10:,} seeds"


def _verdicts(check: Check, measured: Measurement) -> set[Verdict]:
    estimates = (measured, *measured.alternatives.values())
    return {verdict for each in estimates for verdict in check.verdicts(each)}


def _seeds_needed(check: Check, estimate: Estimate) -> float:
    """Return the seeds that clear the nearest bound with 80% power, if the mean is as measured."""
    if check.verdict(estimate) != "inconclusive":
        return 0
    numbers = [estimate.value, estimate.low, estimate.high]
    bounds = [bound for pair in check.bounds for bound in pair if math.isfinite(bound)]
    if estimate.is_ratio:
        numbers, bounds = ([math.log(x) for x in each] for each in (numbers, bounds))
    value, low, high = numbers
    distance = min(abs(value - bound) for bound in bounds)
    # 80% power takes twice the seeds at which the interval would just touch the bound.
    return 2 * estimate.seeds * ((high - low) / 2 / max(distance, 1e-9)) ** 2


def _why_it_stands(claim: Claim, rules: _Rules) -> str:
    failed = [m for _, m in rules if m.verdict == "does not hold"]
    why = f"The whole interval misses the rule for {_named(failed)}."
    return f"{why} {claim.why_it_stands}" if claim.why_it_stands else why


def _named(measured: Sequence[Measurement]) -> str:
    more = f" and {len(measured) - 1} more" if len(measured) > 1 else ""
    return f"“{measured[0].quantity}”{more}"
