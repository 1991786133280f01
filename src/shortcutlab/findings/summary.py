"""Findings in words, for a terminal, a page and Markdown."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from shortcutlab.findings.results import Estimate, Finding, Measurement
from shortcutlab.reports.pages import counted, number
from shortcutlab.sweeps.markup import escape_markdown

METHOD = (
    "Each value and each line is a mean over seeds, with Student's 95% interval in brackets or as "
    "a band; a ratio (×) is a geometric mean. A rule holds if the whole interval meets it, does "
    "not hold if none of it does, and is otherwise inconclusive. A claim holds if all its rules "
    "do. It does not hold if a rule fails in a full run in the source's setting. Rules marked as "
    "our own do not count. No interval allows for the many comparisons."
)
_TALLIES = {
    "holds": ("holds", "hold"),
    "does not hold": ("does not hold", "do not hold"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "not run": ("was not run", "were not run"),
}


def ours(estimate: Estimate) -> str:
    """Return a value and its interval.

    >>> ours(Estimate(value=2.5, low=2, high=3.125, seeds=30, is_ratio=True))
    '2.50× (2.00 to 3.12)'
    """
    ends = estimate.low, estimate.high
    # An end that rounded to 0.00 would hide on which side of 0 it lies.
    digits = 3 if any(0 < abs(end) < 0.005 for end in ends) else 2
    value = number(estimate.value, digits) + ("×" if estimate.is_ratio else "")
    low, high = (number(end, digits) for end in ends)
    if math.isnan(estimate.low):
        interval = "no interval" if math.isnan(estimate.high) else f"at most {high}"
    else:
        interval = f"at least {low}" if math.isnan(estimate.high) else f"{low} to {high}"
    return f"{value} ({interval if estimate.seeds or math.isnan(estimate.value) else 'exact'})"


def tally(findings: Sequence[Finding]) -> str:
    claims = [finding for finding in findings if not finding.observation]
    counts: Counter[str] = Counter(claim.verdict for claim in claims)
    parts = [f"{n} {forms[n > 1]}" for key, forms in _TALLIES.items() if (n := counts[key])]
    counted_claims = f"Of {counted(len(claims), 'claim')}, {', '.join(parts) or 'none has ended'}."
    if own := len(findings) - len(claims):
        note = f"Not counted: {counted(own, 'observation')} of our own."
        return f"{counted_claims} {note}" if claims else note
    return counted_claims


def caveats(findings: Sequence[Finding]) -> list[str]:
    measured, notes = [finding for finding in findings if finding.measured], []
    if any(finding.quick for finding in measured):
        notes.append(
            "Quick results have up to 3 seeds and shorter training, and can differ from full ones."
        )
    if any(finding.stand_in for finding in measured):
        notes.append(
            "Stand-in data are scikit-learn's digits, which say little about CIFAR-10. "
            "Give --download, or --data NAME=PATH."
        )
    return notes


def statement(finding: Finding) -> str:
    """Return a claim and its rules, as they are told before it runs."""
    lines = [f"{finding.name} ({finding.source}): {finding.claim}"]
    lines += [f"  Rule. {rule}" for rule in finding.rules]
    lines += [f"  Setup. {setup}" for setup in finding.setup]
    if finding.reason:
        lines.append(f"  Not run. {finding.reason}")
    return "\n".join(lines)


def outcome(finding: Finding) -> str:
    lines = [f"  Ours. {each.quantity}: {_compared(each)}" for each in finding.measured]
    why = finding.explanation or finding.reason or ""
    return "\n".join([*lines, f"  Verdict: {finding.qualified_verdict}. {why}".rstrip()])


def estimate(planned: Sequence[Finding], runs: int, seconds: float, processes: int) -> str:
    """Say how much there is to do.

    >>> estimate([], 40, 4000, 2)
    'To do: 40 runs, about 67 minutes with 2 processes.'
    """
    unit, size = next(
        (unit, size)
        for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
        if seconds >= 2 * size or size == 1
    )
    workers = "1 process" if processes == 1 else f"{processes} processes"
    time = counted(math.ceil(seconds / size), unit)
    work = f"To do: {counted(runs, 'run')}, about {time} with {workers}."
    lacking = sum(finding.reason is not None for finding in planned)
    lack = f" {counted(lacking, 'finding')} cannot run here." if lacking else ""
    return (work if runs else "There are no runs to do.") + lack


def summary(findings: Sequence[Finding]) -> str:
    """Return a line for each finding, and under one that does not simply hold, the reason."""
    width, lines = max(len(finding.name) for finding in findings), []
    for finding in findings:
        lines.append(f"{finding.name:{width}}  {finding.qualified_verdict}")
        deciding = [m for m in finding.measured if m.verdict == finding.verdict != "holds"]
        lines += [f"    {each.quantity}: {ours(each)}; rule: {each.rule}" for each in deciding]
        lines += [f"    {why}" for why in (finding.explanation, finding.reason) if why]
    return "\n".join([*lines, "", tally(findings), *caveats(findings)])


def by_topic(findings: Sequence[Finding]) -> list[tuple[str, list[Finding]]]:
    return [(topic, list(group)) for topic, group in groupby(findings, lambda each: each.topic)]


def alternatives(measured: Measurement) -> str:
    """Return a quantity's values under the other choices of a threshold or a penalty."""
    return "; ".join(f"{label}: {ours(each)}" for label, each in measured.alternatives.items())


def as_markdown(findings: Sequence[Finding]) -> str:
    parts = tally(findings), claims_table(findings), reasons(findings), quantities_table(findings)
    return "\n\n".join(part for part in parts if part) + "\n"


def claims_table(findings: Sequence[Finding]) -> str:
    """Return a Markdown table with one row for each claim."""
    rows = [[f"`{f.name}`", f.claim, f"**{f.qualified_verdict}**"] for f in findings]
    return _table(["Finding", "Claim", "Verdict"], rows)


def reasons(findings: Sequence[Finding]) -> str:
    """Return a Markdown list of the findings that do not simply hold, each with its reason."""
    return "\n".join(
        f"- `{each.name}`, {each.qualified_verdict}. {escape_markdown(why)}"
        for each in findings
        if (why := each.explanation or each.reason)
    )


def quantities_table(findings: Sequence[Finding]) -> str:
    """Return a Markdown table with a row for each measured claim, and its quantities under it."""
    rows, before = [], None
    for finding in (each for each in findings if each.measured):
        setup = "Same setup as above." if finding.setup == before else " ".join(finding.setup)
        title = f"**`{finding.name}`** {escape_markdown(setup)}"
        rows.append([title, finding.source, "", "", f"**{finding.qualified_verdict}**"])
        for each in finding.measured:
            verdict = each.verdict or ""
            rows.append([each.quantity, each.paper or "", ours(each), each.rule or "", verdict])
            rows += [[f"… {k}", "", ours(other), "", ""] for k, other in each.alternatives.items()]
        before = finding.setup
    return _table(["Quantity", "Paper", "Ours", "Rule", "Verdict"], rows) if rows else ""


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _compared(each: Measurement) -> str:
    parts = ours(each), alternatives(each), each.paper and f"paper: {each.paper}"
    return "; ".join(part for part in parts if part)
