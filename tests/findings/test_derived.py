from dataclasses import replace

import numpy as np
import pytest

import shortcutlab as sl
from shortcutlab.findings import derived
from shortcutlab.tasks.base import CORE, NOISE, SPURIOUS

EASY = {"task.core": "parity:3", "task.spurious": "parity:2", "task.noise": 1, "probes.count": 4}


@pytest.fixture(scope="module")
def run():
    return sl.run("parity", settings={**EASY, "training.steps": 3000})


def test_core_terms_are_the_cores_own_by_degree():
    settings = {"task.core": "staircase:3", "task.spurious": "staircase:5", "training.steps": 2000}
    run = sl.run("staircase", settings={**settings, "task.strength": 0.5, "probes.count": 2})
    terms = derived.core_terms(run)
    assert list(terms) == ["term_1", "term_2", "term_3"]
    assert all(abs(term[0]) < 0.2 and term[-1] > 1 for term in terms.values())


def test_neurons_are_followed_by_the_side_on_which_they_end(run):
    sides = np.array([[SPURIOUS, SPURIOUS, NOISE, NOISE], [SPURIOUS, CORE, CORE, NOISE]])
    sizes = np.arange(24.0).reshape(2, 4, 3)
    traces = {"layer1_subnetwork": sides, "layer1_weights": sizes}
    reading = derived.neurons(replace(run, traces=traces, history=run.history[:2]))
    assert reading["spurious_to_the_end"].tolist() == [0.5, 1]
    assert reading["core_once_spurious"].tolist() == [0.5, 0]
    assert reading["spurious_hidden_total"].tolist() == [1, 13]
    assert reading["core_on_spurious"].tolist() == [(4 + 7) / 2, (16 + 19) / 2]


def test_shuffling_undoes_a_real_split_of_a_later_layer(run):
    before = np.repeat([CORE, SPURIOUS], 50)
    weights = np.where(before[:, None] == before, 1.0, 0.1)
    traces = {"layer1_subnetwork": before[None], "layer2_subnetwork": before[None]}
    deep = {**run.specification, "model": {"depth": 2}}
    planted = replace(run, traces=traces, weights={"hidden.1.weight": weights}, specification=deep)
    reading = derived.deep_neurons(planted)
    assert reading["layer2_core"].tolist() == [50]
    assert reading["layer2_core_by_chance"] < 3


def test_the_trained_heads_reliance_is_the_probes_and_balanced_rows_remove_it(run):
    reading = derived.head_reliance(run)
    core, spurious = run.final["core_head_weight"], run.final["spurious_head_weight"]
    probed = spurious / (core + spurious)
    assert reading["reliance_trained"] == pytest.approx(probed, rel=1e-5)
    assert reading["reliance_balanced"] < reading["reliance_trained"]


def test_retraining_on_even_rows_is_the_decoding_probe_again():
    run = sl.run("parity", settings={**EASY, "task.core": "parity:6", "training.steps": 300})
    reading = derived.retrained_cores(run)
    assert run.final["decoded_core"] > run.final["core_correlation"] + 0.2
    assert reading["retrained_at_0.5"] == pytest.approx(run.final["decoded_core"], abs=0.1)
    assert reading["retrained_at_0.9"] < reading["retrained_at_0.5"]
