"""From seeds to an interval, from an interval to a verdict."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shortcutlab._core.randomness import stream
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.results import Estimate, Measurement, Panel, Verdict
from shortcutlab.findings.studies import Study
from shortcutlab.stats.intervals import ALPHA, mean_interval
from shortcutlab.stats.metrics import Codes

# Bounds that stand for the sources' words. They are the same in every claim that uses the word.
NEGLIGIBLE = 0.05  # A correlation, or a difference of two, that counts as none.
HIGH = 0.8  # "High", "almost all", "successfully".
FEW = 0.2  # "Very small", "hardly any".
CLOSE: dict[str, Any] = {"above": 0.8, "below": 1.25}  # A measurement over its prediction.

# A claim in such words holds at the usual bound, and fails only if it misses a lenient one too.
IS_HIGH: dict[str, Any] = {"above": HIGH, "other_bounds": (0.6,)}
IS_FEW: dict[str, Any] = {"below": FEW, "other_bounds": (0.4,)}

_FEW_CENSORED = 0.1
_RESAMPLES, _FEWEST_TO_RESAMPLE = 2000, 5

Measure = Callable[[Evidence], Estimate]


class Time(NamedTuple):
    """A step. At the first or last probe, the true one may be earlier or later."""

    step: float
    is_earlier: bool = False
    is_later: bool = False


def mean(values: BySeed) -> Estimate:
    """Return the mean and Student's interval. If most seeds have no value, there is no interval."""
    known = values[np.isfinite(values)].tolist()
    value, low, high = mean_interval(known)
    if 2 * len(known) <= len(values):
        low = high = math.nan
    return Estimate(value=value, low=low, high=high, seeds=len(known))


def pooled_ratio(sums: BySeed, others: BySeed) -> Estimate:
    """Return the ratio of two totals over all seeds, with the delta method's interval."""
    ratio = sums.sum() / others.sum() if others.any() else math.nan
    return mean(ratio + (sums - ratio * others) / others.mean())


def exact(values: BySeed, *, is_ratio: bool = False) -> Estimate:
    """Return a value that is calculated without sampling, and so is the same in every seed."""
    value = float(values.iloc[0])
    return Estimate(value=value, low=value, high=value, seeds=0, is_ratio=is_ratio)


def geometric_mean(ratios: BySeed) -> Estimate:
    logs = mean(np.log(ratios))
    value, low, high = np.exp([logs.value, logs.low, logs.high]).tolist()
    return Estimate(value=value, low=low, high=high, seeds=logs.seeds, is_ratio=True)


def time_ratio(steps: BySeed, others: BySeed, last_step: float) -> Estimate:
    """Compare two times that are NaN where a run never got there.

    Such a run counts as arriving at ``last_step``, which draws the ratio towards 1. So if many on
    one side never arrived, an end of the interval that their real times could move is left open,
    unless it already shows that the other side is the slower.
    """
    ratio = geometric_mean(steps.fillna(last_step) / others.fillna(last_step))
    return with_open_ends(ratio, steps.isna() & (ratio.high >= 1), others.isna() & (ratio.low <= 1))


def resampled_time_ratio(times: Callable[[Codes], tuple[Time, Time]], seeds: int) -> Estimate:
    """Compare two times that only the mean curves of several seeds show clearly.

    ``times`` takes the positions of some seeds. The interval is the bootstrap's, widened for few
    seeds (Hesterberg, "What teachers should know about the bootstrap", 2015). As in `time_ratio`,
    an end that a censored time could move is left open.
    """
    from scipy.stats import norm, t

    def ratio(pair: tuple[Time, Time]) -> float:
        return pair[0].step / pair[1].step

    found = Estimate(
        value=ratio(times(np.arange(seeds))),
        low=math.nan,
        high=math.nan,
        seeds=seeds,
        is_ratio=True,
    )
    if seeds < _FEWEST_TO_RESAMPLE:
        return found
    pairs = [times(drawn) for drawn in stream(0).integers(seeds, size=(_RESAMPLES, seeds))]
    tail = norm.sf(math.sqrt(seeds / (seeds - 1)) * t.isf(ALPHA / 2, seeds - 1))
    low, high = np.quantile([ratio(pair) for pair in pairs], [tail, 1 - tail]).tolist()
    is_low = np.array([one.is_later or other.is_earlier for one, other in pairs])
    is_high = np.array([one.is_earlier or other.is_later for one, other in pairs])
    found = found.model_copy(update={"low": low, "high": high})
    return with_open_ends(found, is_low & (high >= 1), is_high & (low <= 1))


def with_open_ends(ratio: Estimate, is_low: BySeed, is_high: BySeed) -> Estimate:
    """Open the ends of a ratio that, in many seeds, is only known to be too low or too high."""
    censored = {"high": is_low, "low": is_high}
    ends = [end for end, seeds in censored.items() if seeds.mean() > _FEW_CENSORED]
    return ratio.model_copy(update=dict.fromkeys(ends, math.nan))


@dataclass(frozen=True)
class Check:
    """A quantity, and where the claim puts it. With no bound, it decides nothing.

    Attributes:
        paper: The source's own value.
        premise: Whether it only shows that the runs can test the claim. Unless it holds, the claim
            is inconclusive.
        observation: Whether the statement is ours. It then does not count towards the claim.
        alternatives: The quantity under other choices of ours, such as a penalty, by label.
        other_bounds: Other values that the one bound could fairly have had.

    The rule is decided only if it comes out the same under every alternative and other bound.
    """

    quantity: str
    measure: Measure
    above: float = -math.inf
    below: float = math.inf
    paper: str | None = None
    premise: bool = False
    observation: bool = False
    alternatives: Mapping[str, Measure] = field(default_factory=dict)
    other_bounds: Sequence[float] = ()

    @property
    def rule(self) -> str | None:
        bounds = {"above": self.above, "below": self.below}
        words = [f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
        text = " and ".join(words)
        if self.other_bounds:
            text += f" (also {', '.join(f'{bound:g}' for bound in self.other_bounds)})"
        role = ", as a premise" if self.premise else ", our own" if self.observation else ""
        return text.replace("-", "−") + role if text else None

    @property
    def decides(self) -> bool:
        return self.rule is not None and not self.observation

    def verdict(self, estimate: Estimate) -> Verdict:
        """Say whether the whole interval lies within the bounds, outside them, or neither.

        >>> check = Check("A gain", mean, above=0)
        >>> [check.verdict(Estimate(value=x, low=x - 1, high=x + 1, seeds=9)) for x in (2, 0, -2)]
        ['holds', 'inconclusive', 'does not hold']
        """
        return _unanimous(self.verdicts(estimate))

    def verdicts(self, estimate: Estimate) -> list[Verdict]:
        """Return the verdict under each pair of `bounds`."""
        low, high = estimate.low, estimate.high  # An open end is NaN, and passes no comparison.
        found: list[Verdict] = []
        for above, below in self.bounds:
            if (above < low or above == -math.inf) and (high < below or below == math.inf):
                found.append("holds")
            elif (high <= above or below <= low) and not self.premise:
                found.append("does not hold")
            else:
                found.append("inconclusive")
        return found

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The lower and upper bound, and then the same with each of the other bounds."""
        is_lower = math.isfinite(self.above)
        others = [(b, self.below) if is_lower else (self.above, b) for b in self.other_bounds]
        return [(self.above, self.below), *others]

    def apply(self, evidence: Evidence) -> Measurement:
        estimate = self.measure(evidence)
        others = {label: measure(evidence) for label, measure in self.alternatives.items()}
        verdict = _unanimous(self.verdict(each) for each in (estimate, *others.values()))
        return Measurement(
            **estimate.model_dump(),
            quantity=self.quantity,
            rule=self.rule,
            paper=self.paper,
            verdict=verdict if self.rule else None,
            alternatives=others,
        )


def _unanimous(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return found.pop() if len(found) == 1 else "inconclusive"


def overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Some rules hold if all of them do, and do not if any does not."""
    found = set(verdicts) - {None}
    if "does not hold" in found:
        return "does not hold"
    return "holds" if found == {"holds"} else "inconclusive"


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim:
    """All that is fixed about a finding before it runs.

    Attributes:
        observation: Whether the statement is ours and not the source's.
        departure: A sentence on how the studies differ from the source's setting, if that could
            explain a failure. A failed rule then leaves the claim inconclusive.
        would_decide: What would decide the claim if it is inconclusive, as a noun phrase.
        why_it_stands: If the claim does not hold, why our setup is not to blame.
    """

    name: str
    source: str
    text: str
    studies: Sequence[Study]
    checks: Sequence[Check]
    panels: Callable[[Evidence], list[Panel]]
    observation: bool = False
    departure: str | None = None
    would_decide: str | None = None
    why_it_stands: str | None = None
