from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from findings import brief
from findings import primer_worlds as worlds

import shortcutlab as sl
from shortcutlab.findings import rules
from shortcutlab.findings.claims import CLAIMS
from shortcutlab.findings.curves import VariantCurves
from shortcutlab.findings.rules import overall


def verdict(name, evidence):
    return overall(check.apply(evidence).verdict for check in CLAIMS[name].checks)


def reproduce(names, **options):
    with ThreadPoolExecutor(1) as executor:
        return sl.reproduce(names, quick=True, executor=executor, **options)


def test_a_wgan_that_is_poor_for_every_network_shows_no_exception():
    poor = worlds.trained(gaussian=worlds.REAL[:5], wgan=worlds.REAL[:4])
    assert verdict("clones-mlp", poor) == "inconclusive"


def test_a_run_that_learns_nothing_later_has_no_early_steps():
    finished = worlds.grafts(True) | {"real": worlds.arm(worlds.REAL[:6])}
    assert verdict("grafts", finished) == "inconclusive"


def test_clones_that_never_fall_behind_decide_nothing():
    level = worlds.trained(gaussian=worlds.REAL, wgan=worlds.REAL)
    level["ResNet: real"] = worlds.arm(worlds.REAL[:5])
    assert verdict("clones-pretrained", level) == "inconclusive"


def test_weights_that_are_no_better_than_random_say_nothing_on_pretraining():
    assert verdict("clones-pretrained", worlds.clones(True)) == "inconclusive"


def test_samples_that_stay_at_chance_do_not_peak_early():
    unread = worlds.probes(True) | {"tested on independent": worlds.arm([0.1, 0.11, 0.1])}
    assert verdict("clone-probes", unread) == "inconclusive"


def test_the_studies_share_one_wgan_and_overwrite_trains_it_once_more(monkeypatch, caplog):
    pytest.importorskip("torch")
    caplog.set_level("INFO")
    brief.shorten(monkeypatch, seeds=1)
    monkeypatch.setattr("shortcutlab.ordering.report.draw_report", lambda *_: None)
    for name, overwrite, trained in (("clones", False, 1), ("wgan-realism", True, 2)):
        assert reproduce(name, out="out", overwrite=overwrite)[name].measured
        assert caplog.text.count("Training a convolutional WGAN") == trained
    assert len(list(Path("out/studies").glob("wgan.*.npz"))) == 1


@pytest.mark.usefixtures("no_network")
def test_weights_that_cannot_be_had_leave_only_their_finding_not_run(monkeypatch):
    pytest.importorskip("transformers")
    brief.shorten(monkeypatch, seeds=1)
    Path("junk.pt").write_text("junk")
    data = {"cifar10": brief.image_sets()["cifar10"], "resnet-18": "junk.pt"}
    finding = reproduce("clones-pretrained", data=data)["clones-pretrained"]
    assert finding.verdict == "not run"
    assert "Cannot take ResNet-18" in finding.reason


def noisy_gaps(rng, partings, seeds=20):
    """Training that falls behind by 0.03 at the given steps, under noise of the same size."""
    steps = np.r_[0, np.geomspace(16, 600, 16)]
    rows = pd.MultiIndex.from_product([range(seeds), steps], names=["seed", "step"]).to_frame()
    evidence = {"ResNet: real": rows.assign(accuracy=0.5)}
    for clone, parting in partings.items():
        gap = 0.03 * np.sqrt(rows["step"] / parting) + rng.normal(0, 0.03, len(rows))
        evidence[f"ResNet: trained on {clone}"] = rows.assign(accuracy=0.5 - gap)
    return {name: VariantCurves(each.reset_index(drop=True)) for name, each in evidence.items()}


@pytest.mark.parametrize("ratio", [1, 4])
def test_the_interval_for_two_noisy_partings_covers_their_ratio(monkeypatch, ratio):
    monkeypatch.setattr(rules, "_RESAMPLES", 200)
    rng, measure = np.random.default_rng(0), CLAIMS["clones"].checks[-1].measure
    found = [measure(noisy_gaps(rng, {"gaussian": 60, "wgan": 60 * ratio})) for _ in range(30)]
    assert sum(each.low <= ratio <= each.high for each in found) >= 26
    assert (sum(each.low > 1 for each in found) > 25) == (ratio > 1)


def test_clones_that_are_behind_at_the_first_probe_decide_nothing():
    behind = noisy_gaps(np.random.default_rng(0), {"gaussian": 1, "wgan": 2})
    found = CLAIMS["clones"].checks[-1].measure(behind)
    assert np.isnan([found.low, found.high]).all()


def test_a_study_with_few_seeds_is_compared_with_as_many_of_a_larger_one():
    evidence = worlds.pretrained(True)
    rows = evidence["ResNet: real"].rows
    more = pd.concat(rows.assign(seed=rows["seed"] + 6 * copy) for copy in range(4))
    premise = CLAIMS["clones-pretrained"].checks[0]
    found = premise.apply(evidence | {"ResNet: real": VariantCurves(more)})
    assert (found.verdict, found.seeds) == ("holds", 6)
