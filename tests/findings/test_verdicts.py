import math
import re

import pytest
from scipy import stats

from shortcutlab.findings import summary
from shortcutlab.findings.results import Estimate, Finding
from shortcutlab.findings.rules import Check, Claim
from shortcutlab.findings.verdicts import judged


def about(value, half=0.05, seeds=20):
    return lambda _: Estimate(value=value, low=value - half, high=value + half, seeds=seeds)


def judge(*checks, quick=False, stand_in=False, **facts):
    claim = Claim(name="a", source="", text="", studies=[], checks=checks, panels=list, **facts)
    finding = Finding(
        name="a",
        topic="",
        claim="",
        source="",
        rules=[],
        verdict="not run",
        measured=[check.apply({}) for check in checks],
        quick=quick,
        stand_in=stand_in,
        observation=claim.observation,
    )
    return judged(claim, finding)


HOLDS, FAILS = Check("Gain", about(1), above=0), Check("Loss", about(-1), above=0)


def test_a_failure_in_the_sources_setting_stands_and_says_why():
    finding = judge(HOLDS, FAILS, why_it_stands="It is exact.")
    assert finding.verdict == "does not hold"
    assert finding.explanation.endswith("“Loss”. It is exact.")


@pytest.mark.parametrize(
    ("checks", "facts", "remedy"),
    [
        ([FAILS], {"quick": True}, "the full run"),
        ([FAILS], {"stand_in": True}, "the source's data"),
        ([FAILS], {"departure": "Ours is smaller."}, "Ours is smaller. To decide it: a run in"),
        ([FAILS], {"departure": "Small.", "would_decide": "a ResNet"}, "To decide it: a ResNet."),
        ([Check("Loss", about(-1, seeds=3), above=0)], {}, "at least 5 seeds"),
        ([FAILS, Check("Core", about(0), above=0.8, premise=True)], {}, "premise is not met"),
        ([FAILS, Check("Core", about(0.5, half=1), above=0, premise=True)], {}, "about 150 seeds"),
        ([Check("Gain", about(0.5, half=1), above=0)], {}, "about 150 seeds"),
        ([Check("Gain", about(0), above=0)], {}, "almost on the bound"),
        (
            [Check("Gain", about(0.04), above=0, alternatives={"by 2": about(1e-4)})],
            {},
            "since “Gain” (by 2) lies almost on the bound",
        ),
        ([Check("Gain", about(0.79), above=0.8, other_bounds=[0.6])], {}, "source's authors"),
        ([Check("Gain", about(-0.02), above=0)], {}, "misses the rule. To decide it: about 230"),
        ([Check("Gain", about(-0.02), above=0)], {"departure": "Small."}, "the source's setting"),
        ([Check("Core", about(0.79), above=0.8, premise=True)], {}, "longer training"),
        ([Check("Gain", about(1, half=math.nan), above=0)], {}, "longer training"),
        ([Check("Gain", about(0.7), above=0.8, other_bounds=[0.6])], {}, "a choice of ours"),
        ([Check("Gain", about(0.7), below=0.8, other_bounds=[0.6])], {}, "a choice of ours"),
        ([Check("Gain", about(1), above=0, alternatives={"C": about(-1)})], {}, "a choice of ours"),
    ],
)
def test_an_inconclusive_claim_says_what_would_decide_it(checks, facts, remedy):
    finding = judge(*checks, **facts)
    assert finding.verdict == "inconclusive"
    assert remedy in finding.explanation


def test_the_seeds_that_are_asked_for_give_the_power_though_few_were_seen():
    finding = judge(Check("Gain", about(0.2, half=0.8, seeds=4), above=0))
    seeds = int(re.search(r"about (\d+) seeds", finding.explanation)[1])
    effect = 0.2 / (0.8 * 2 / stats.t.isf(0.025, 3))

    def power(count):
        return stats.nct.sf(stats.t.isf(0.025, count - 1), count - 1, effect * count**0.5)

    assert power(seeds - 10) < 0.8 <= power(seeds)


def test_only_the_side_of_an_interval_that_faces_the_bound_sets_the_seeds():
    def skewed(high):
        estimate = Estimate(value=0.5, low=-0.5, high=high, seeds=20)
        return judge(Check("Gain", lambda _: estimate, above=0)).explanation

    assert skewed(0.6) == skewed(1.5)


def test_a_verdict_that_survives_every_choice_is_decided_and_shows_them():
    finding = judge(Check("Gain", about(1), above=0, alternatives={"C = 1": about(2)}))
    assert (finding.verdict, finding.explanation) == ("holds", None)
    assert "| … C = 1 |  | 2.00 (1.95 to 2.05) |" in summary.as_markdown([finding])


def test_an_observation_is_shown_and_never_counted_against_the_source():
    with_ours = judge(HOLDS, Check("Ours", about(-1), above=0, observation=True))
    assert (with_ours.verdict, with_ours.measured[1].verdict) == ("holds", "does not hold")
    all_ours = judge(FAILS, observation=True)
    assert all_ours.qualified_verdict == "does not hold (our observation)"
    tally = summary.tally([with_ours, all_ours])
    assert tally == "Of 1 claim, 1 holds. Not counted: 1 observation of our own."
