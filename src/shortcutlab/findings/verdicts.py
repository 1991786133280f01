"""From a claim's measurements to its verdict, and the reason in words."""

import math
from collections.abc import Sequence
from dataclasses import replace

from shortcutlab.findings.results import Estimate, Finding, Measurement, Verdict
from shortcutlab.findings.rules import Check, Claim, overall
from shortcutlab.stats.intervals import ALPHA

MIN_SEEDS_TO_REFUTE = 5

_MAX_USEFUL_SEEDS, _POWER = 2000, 0.8
_BOTH = {"holds", "does not hold"}
_MORE_TRAINING = "longer training or a larger network"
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
        return f"A premise is not met: {_named(unmet)}.", _MORE_TRAINING
    if verdict == "inconclusive" or doubted:
        undecided = [(check, m) for check, m in rules if m.verdict == "inconclusive"]
        return _undecided(undecided, is_our_setting=bool(claim.departure))
    failed = [m for _, m in rules if m.verdict == "does not hold"]
    if claim.departure:
        why = f"It fails here on {_named(failed)}, but this is not the source's setting."
        return f"{why} {claim.departure}", "a run in that setting"
    if all(0 < each.seeds < MIN_SEEDS_TO_REFUTE for each in failed):
        why = f"It fails on {_named(failed)}, but with too few seeds."
        return why, f"at least {MIN_SEEDS_TO_REFUTE} seeds"
    return None


def _undecided(rules: _Rules, *, is_our_setting: bool) -> tuple[str, str]:
    """More seeds are the remedy only if they would decide it with the means as measured."""
    own_value = "a value for that choice from the source's authors"
    if hanging := [m for check, m in rules if _verdicts(check, m) >= _BOTH]:
        return f"The verdict on {_named(hanging)} depends on a choice of ours.", own_value
    named = _named([m for _, m in rules])
    needs = {
        f"“{m.quantity}”{choice and f' ({choice})'}": _seeds_needed(check, each)
        for check, m in rules
        for choice, each in {"": m, **m.alternatives}.items()
    }
    if any(map(math.isnan, needs.values())):
        return f"Too few runs give a value for {named}.", "longer training"
    why = f"The interval includes a bound for {named}."
    by_mean = [(check, m, _verdicts_of_means(check, m)) for check, m in rules]
    if missed := [(check, m) for check, m, found in by_mean if found == {"does not hold"}]:
        why += " The mean misses the rule" + (
            "." if len(rules) == 1 else f" for {_named([m for _, m in missed])}."
        )
        if any(check.premise for check, _ in missed):
            return why, _MORE_TRAINING
        if is_our_setting:  # A failure would be no refutation.
            return why, "a run in the source's setting"
    elif split := [m for _, m, found in by_mean if found >= _BOTH]:
        which = "it" if len(rules) == 1 else _named(split)
        why += f" On the means alone, {which} holds under one choice of ours and not under another."
        return why, own_value
    nearest = max(needs, key=needs.__getitem__)
    if needs[nearest] > _MAX_USEFUL_SEEDS:
        subject = "the mean" if nearest == named else nearest
        return why, f"over {_MAX_USEFUL_SEEDS:,} seeds, since {subject} lies almost on the bound"
    return why, f"about {math.ceil(needs[nearest] / 10) * 10:,} seeds"


def _verdicts(check: Check, measured: Measurement) -> set[Verdict]:
    estimates = (measured, *measured.alternatives.values())
    return {verdict for each in estimates for verdict in check.verdicts(each)}


def _verdicts_of_means(check: Check, measured: Measurement) -> set[Verdict]:
    """Return the verdicts that endless seeds would give, if the means stayed as they are."""
    means = (each.value for each in (measured, *measured.alternatives.values()))
    points = (Estimate(value=mean, low=mean, high=mean, seeds=0) for mean in means)
    return {found for each in points for found in replace(check, premise=False).verdicts(each)}


def _seeds_needed(check: Check, estimate: Estimate) -> float:
    """Return the seeds that clear the nearest bound with 80% power, if the mean is as measured."""
    from scipy.stats import norm, t

    if check.verdict(estimate) != "inconclusive":
        return 0
    numbers = [estimate.value, estimate.low, estimate.high]
    bounds = [bound for pair in check.bounds for bound in pair if math.isfinite(bound)]
    if estimate.is_ratio:
        numbers, bounds = ([math.log(x) for x in each] for each in (numbers, bounds))
    value, low, high = numbers
    nearest = min(bounds, key=lambda bound: abs(value - bound))
    distance = abs(value - nearest)
    reach = value - low if nearest < value else high - value  # A bootstrap's interval is skewed.
    spread = reach * math.sqrt(estimate.seeds) / t.isf(ALPHA / 2, estimate.seeds - 1)
    z = norm.isf(ALPHA / 2)
    # The last term allows for Student's wider interval (Guenther, 1981).
    return float(((z + norm.ppf(_POWER)) * spread / max(distance, 1e-9)) ** 2 + z**2 / 2)


def _why_it_stands(claim: Claim, rules: _Rules) -> str:
    failed = [m for _, m in rules if m.verdict == "does not hold"]
    why = f"The whole interval misses the rule for {_named(failed)}."
    return f"{why} {claim.why_it_stands}" if claim.why_it_stands else why


def _named(measured: Sequence[Measurement]) -> str:
    more = f" and {len(measured) - 1} more" if len(measured) > 1 else ""
    return f"“{measured[0].quantity}”{more}"
