"""Quantities that several claims measure. Each function returns a `Measure`."""

from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.results import Estimate
from shortcutlab.findings.rules import Measure, mean

CORE, SPURIOUS = "core_correlation", "spurious_correlation"
DECODED_CORE, DECODED_SPURIOUS = "decoded_core", "decoded_spurious"
BALANCED_CORE = "balanced_core"


def final(variant: str, metric: str = CORE) -> Measure:
    return lambda evidence: mean(evidence[variant].final(metric))


def peak(variant: str, metric: str) -> Measure:
    return lambda evidence: mean(evidence[variant].peak(metric))


def lead(variant: str) -> Measure:
    """The spurious correlation at its peak, less the core correlation at that step."""

    def measure(evidence: Evidence) -> Estimate:
        runs = evidence[variant]
        return mean(runs.peak(SPURIOUS) - runs.at(CORE, runs.peak_step(SPURIOUS)))

    return measure


def final_gap(variant: str, other: str, metric: str = CORE) -> Measure:
    """The last value in one variant, less that in another, in the seeds that both have."""

    def measure(evidence: Evidence) -> Estimate:
        own, others = evidence[variant].final(metric).align(evidence[other].final(metric), "inner")
        return mean(own - others)

    return measure


def final_change(variant: str, metric: str, before: str) -> Measure:
    """The last value of one metric, less that of another."""
    return lambda evidence: mean(evidence[variant].final(metric) - evidence[variant].final(before))


def fall(variant: str, metric: str) -> Measure:
    """How far a metric ends below its peak."""
    return lambda evidence: mean(evidence[variant].peak(metric) - evidence[variant].final(metric))


def at_spurious_peak(variant: str, metric: str) -> Measure:
    return lambda evidence: mean(
        evidence[variant].at(metric, evidence[variant].peak_step(SPURIOUS))
    )
