import pytest
from findings import image_worlds, worlds

from shortcutlab import InputError
from shortcutlab.findings.claims import CLAIMS, GROUPS, select
from shortcutlab.findings.rules import overall

WORLDS = worlds.WORLDS | image_worlds.WORLDS
every_claim = pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)


def verdicts(claim, evidence, *, premises=True):
    checks = [check for check in claim.checks if check.rule and (premises or not check.premise)]
    found = {check.quantity: check.apply(evidence).verdict for check in checks}
    assert len(found) == len(checks)
    assert found
    return found


@every_claim
def test_every_rule_says_does_not_hold_where_it_is_false(claim):
    found = verdicts(claim, WORLDS[claim.name](False), premises=False)
    assert found == dict.fromkeys(found, "does not hold")


@every_claim
def test_every_rule_says_holds_where_the_claim_is_true(claim):
    found = verdicts(claim, WORLDS[claim.name](True))
    assert found == dict.fromkeys(found, "holds")


@every_claim
def test_one_seed_decides_nothing(claim):
    evidence = WORLDS[claim.name](True)
    alone = {name: type(arm)(arm.rows[arm.rows["seed"] == 0]) for name, arm in evidence.items()}
    measured = [check.apply(alone) for check in claim.checks if check.rule]
    assert all(m.verdict == "inconclusive" or m.low == m.value == m.high for m in measured)
    assert all(m.verdict == "inconclusive" for m in measured if m.seeds)


def test_a_network_that_is_stuck_on_the_shortcut_shows_no_retention():
    stuck = WORLDS["retention-strong"](True)
    stuck["parity"].rows["core_correlation"] = 0.0
    assert overall(verdicts(CLAIMS["retention-strong"], stuck).values()) == "inconclusive"


def test_the_end_of_training_cannot_refute_a_sudden_slow_down():
    cut_short = worlds.arrivals({"strength 0.5": 3, "strength 0.7": 3, "strength 0.8": 5})
    cut_short["strength 0.95"] = worlds.arm(core=0)
    assert "does not hold" not in verdicts(CLAIMS["slowdown-strength-parity"], cut_short).values()


@every_claim
def test_the_studies_of_a_claim_name_their_variants_differently(claim):
    names = [name for study in claim.studies for name in getattr(study, "variants", ())]
    assert len(names) == len(set(names))


def test_boolean_images_and_benchmarks_share_out_the_claims():
    names = [claim.name for group in ("boolean", "images", "benchmarks") for claim in GROUPS[group]]
    assert sorted(names) == sorted(CLAIMS)
    assert not GROUPS.keys() & CLAIMS.keys()


def test_a_claim_that_is_named_twice_is_chosen_once_and_in_order():
    chosen = select(["perceptron", "retention-weak", "R3"])
    assert [claim.name for claim in chosen] == ["retention-strong", "retention-weak", "perceptron"]
    assert len(select([])) == len(CLAIMS)
    with pytest.raises(InputError, match="Did you mean 'retention'"):
        select(["retension"])


@pytest.mark.parametrize(
    ("name", "variant", "metric"),
    [
        ("inference-hard-domino", "strength 0.5", "core_correlation"),
        ("inference-hard-domino", "erm", "decoded_spurious"),
        ("methods-hard-domino", "strength 0.5", "core_correlation"),
        ("waterbirds-strength", "random", "spurious_correlation"),
        ("subnetworks-waterbirds", "pretrained", "decoded_core"),
    ],
)
def test_a_network_that_learned_too_little_confirms_no_claim_on_images(name, variant, metric):
    weak = WORLDS[name](True)
    weak[variant].rows[metric] = 0.1
    premises = [check for check in CLAIMS[name].checks if check.premise]
    assert "inconclusive" in [check.apply(weak).verdict for check in premises]


def test_no_claim_is_refuted_by_a_smaller_network_than_the_papers():
    smaller = [c for c in CLAIMS.values() if any(study.paper_size for study in c.studies)]
    assert len(smaller) == 14
    for claim in smaller:
        assert claim.departure
        assert all(list(s.paper_size.variants) == list(s.variants) for s in claim.studies)


def weight_verdicts(name, variant, totals, core):
    evidence = WORLDS[name](True)
    rows = evidence[variant].rows
    for column in [each for each in rows if "_total" in each]:
        rows[column] = totals * worlds.SEEDS + rows["seed"] / 1000
    rows["core_correlation"] = core * worlds.SEEDS
    found = verdicts(CLAIMS[name], evidence)
    return {found[quantity] for quantity in found if "weight" in quantity}


def test_weights_that_grow_with_the_core_have_not_shrunk_for_ending_below_their_peak():
    totals, core = [0, 1, 1, 4, 8, 6, 3], [0, 0, 0, 1, 1, 1, 1]
    found = weight_verdicts("retention-weak", "parity at strength 0.6", totals, core)
    assert found == {"does not hold"}


def test_weights_that_grow_before_the_core_and_fall_with_it_have_not_remained():
    totals, core = [0, 1, 2, 4, 8, 6, 3], [0, 0, 0, 0, 0, 1, 1]
    assert weight_verdicts("retention-strong", "parity", totals, core) == {"inconclusive"}
