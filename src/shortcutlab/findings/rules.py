"""From seeds to an interval, from an interval to a verdict."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.results import Estimate, Measurement, Panel, Verdict
from shortcutlab.findings.studies import Study
from shortcutlab.stats.intervals import mean_interval

# Bounds that stand for the sources' words. They are the same in every claim that uses the word.
NEGLIGIBLE = 0.05  # A correlation, or a difference of two, that counts as none.
HIGH = 0.8  # "High", "almost all", "successfully".
FEW = 0.2  # "Very small", "hardly any".
CLOSE: dict[str, Any] = {"above": 0.8, "below": 1.25}  # A measurement over its prediction.

_FEW_CENSORED = 0.1

Measure = Callable[[Evidence], Estimate]


def mean(values: BySeed) -> Estimate:
    """Return the mean and Student's interval. If most seeds have no value, there is no interval."""
    known = values[np.isfinite(values)].tolist()
    value, low, high = mean_interval(known)
    if 2 * len(known) <= len(values):
        low = high = math.nan
    return Estimate(value=value, low=low, high=high, seeds=len(known))


def geometric_mean(ratios: BySeed) -> Estimate:
    logs = mean(np.log(ratios))
    value, low, high = np.exp([logs.value, logs.low, logs.high]).tolist()
    return Estimate(value=value, low=low, high=high, seeds=logs.seeds, is_ratio=True)


def time_ratio(steps: BySeed, others: BySeed, last_step: float) -> Estimate:
    """Compare two times that are NaN where a run never got there.

    Such a run counts as arriving at ``last_step``, which draws the ratio towards 1. So if many on
    one side never arrived, an end of the interval that their real times could move is left open.
    """
    ratio = geometric_mean(steps.fillna(last_step) / others.fillna(last_step))
    ends = {}
    if steps.isna().mean() > _FEW_CENSORED and ratio.high >= 1:
        ends["high"] = math.nan
    if others.isna().mean() > _FEW_CENSORED and ratio.low <= 1:
        ends["low"] = math.nan
    return ratio.model_copy(update=ends)


@dataclass(frozen=True)
class Check:
    """A quantity, and where the claim puts it. With no bound, it decides nothing.

    A ``premise`` keeps the other checks from holding for an empty reason. If it fails it is
    inconclusive, so the claim cannot hold, though another check can still refute it.
    """

    quantity: str
    measure: Measure
    above: float = -math.inf
    below: float = math.inf
    paper: str | None = None
    premise: bool = False

    @property
    def rule(self) -> str | None:
        bounds = {"above": self.above, "below": self.below}
        words = [f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
        text = " and ".join(words).replace("-", "−")
        return f"{text}, as a premise" if self.premise else text or None

    def verdict(self, estimate: Estimate) -> Verdict:
        """Say whether the whole interval lies within the bounds, outside them, or neither.

        >>> check = Check("A gain", mean, above=0)
        >>> [check.verdict(Estimate(value=x, low=x - 1, high=x + 1, seeds=9)) for x in (2, 0, -2)]
        ['holds', 'inconclusive', 'does not hold']
        """
        low, high = estimate.low, estimate.high  # An open end is NaN, and passes no comparison.
        is_above = self.above < low or self.above == -math.inf
        if is_above and (high < self.below or self.below == math.inf):
            return "holds"
        if (high <= self.above or self.below <= low) and not self.premise:
            return "does not hold"
        return "inconclusive"

    def apply(self, evidence: Evidence) -> Measurement:
        estimate = self.measure(evidence)
        return Measurement(
            **estimate.model_dump(),
            quantity=self.quantity,
            rule=self.rule,
            paper=self.paper,
            verdict=self.verdict(estimate) if self.rule else None,
        )


def overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    """A claim holds if all its checks do, and does not if any does not."""
    found = set(verdicts) - {None}
    if "does not hold" in found:
        return "does not hold"
    return "holds" if found == {"holds"} else "inconclusive"


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim:
    """All that is fixed about a finding before it runs."""

    name: str
    source: str
    text: str
    studies: Sequence[Study]
    checks: Sequence[Check]
    panels: Callable[[Evidence], list[Panel]]
