import numpy as np
import pytest

import shortcutlab as sl
from shortcutlab.findings import derived

EASY = {"task.core": "parity:3", "task.spurious": "parity:2", "task.noise": 1, "probes.count": 4}


@pytest.fixture(scope="module")
def run():
    return sl.run("parity", settings={**EASY, "training.steps": 3000})


def test_terms_are_each_features_own_by_degree():
    settings = {"task.core": "staircase:3", "task.spurious": "staircase:5", "training.steps": 2000}
    run = sl.run("staircase", settings={**settings, "task.strength": 0.5, "probes.count": 2})
    terms = derived.terms(run)
    assert [name for name, term in terms.items() if term[-1] > 1] == list(terms)[:3]
    assert list(terms)[2:4] == ["core_term_3", "spurious_term_1"]


def test_a_refit_keeps_the_classifier_and_balanced_rows_remove_its_reliance(run):
    reading = derived.head_reliance(run)
    assert reading["core_trained"] == pytest.approx(run.final["core_correlation"])
    assert min(reading["core_skewed"], reading["core_balanced"]) > 0.95
    assert reading["reliance_balanced"] < reading["reliance_trained"]


def test_an_early_network_differs_from_the_last_on_the_minority():
    probe = {"probes.include": ["shortcutlab.findings.probes:TrainingLogits"], "probes.count": 12}
    settings = {**EASY, **probe, "task.core": "parity:6", "training.steps": 10_000}
    scores = derived.disagreement(sl.run("finite-parity", settings=settings))[
        "disagreement_jaccard"
    ]
    assert scores[0] < 0.2
    assert np.nanmax(scores) > 0.9
    assert np.isnan(scores[-1])


def test_retraining_on_even_rows_is_the_decoding_probe_again():
    run = sl.run("parity", settings={**EASY, "task.core": "parity:6", "training.steps": 300})
    reading = derived.retrained_cores(run)
    assert run.final["decoded_core"] > run.final["core_correlation"] + 0.2
    assert reading["retrained_at_0.5"] == pytest.approx(run.final["decoded_core"], abs=0.1)
    assert reading["retrained_at_0.9"] < reading["retrained_at_0.5"]
