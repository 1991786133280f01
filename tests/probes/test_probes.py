from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shortcutlab import InputError
from shortcutlab.probes import FourierProbe, Outputs
from shortcutlab.probes.accuracy import AccuracyProbe
from shortcutlab.probes.base import Recorder
from shortcutlab.probes.decoding import DecodingProbe
from shortcutlab.probes.margins import MarginProbe
from shortcutlab.probes.neurons import ResponseProbe, WeightProbe
from shortcutlab.probes.suite import ProbeSettings
from shortcutlab.stats.linear import Head
from shortcutlab.tasks import BooleanTask, Examples

TASK = BooleanTask("staircase:4", "staircase:3", noise=2, samples=500)


@dataclass
class Fake:
    """A network with a given margin, and given embeddings."""

    margin: object = lambda x: np.ones(len(x))
    embed: object = lambda x: x
    layers: list = field(default_factory=list)
    last: object = None

    def outputs(self, x):
        return Outputs(np.outer(self.margin(x), [0.0, 1.0]), self.embed(x))

    def hidden_weights(self):
        return self.layers

    def head(self):
        return self.last


def core(x):
    return TASK.core(x[:, :4])


def spurious(x):
    return TASK.spurious(x[:, 4:7])


@pytest.mark.parametrize(
    ("margin", "expected"),
    [  # The core function is biased: +1 on 11 of 16 inputs.
        (lambda x: np.ones(len(x)), [0.375, 0, 0.5, 0, 0.6875]),
        (spurious, [0, 1, 0.5, 0, 0.9]),
        (core, [1, 0, 1, 1, 1]),
    ],
)
def test_correlations_are_those_under_uniform_inputs(margin, expected):
    probe = AccuracyProbe(TASK.evaluation, TASK.group_masses, TASK.reference_masses)
    reading = probe(Fake(margin))
    names = ["core_correlation", "spurious_correlation"]
    names += [f"{kind}_accuracy" for kind in ("mean_group", "worst_group", "training_weighted")]
    assert_allclose([reading[name] for name in names], expected, atol=1e-12)


def test_loss_is_that_of_the_training_distribution():
    task = BooleanTask("parity:2", "parity:1", strength=0.9)
    reading = AccuracyProbe(task.evaluation, task.group_masses)(Fake(lambda x: np.log(9) * x[:, 2]))
    assert reading["loss"] == pytest.approx(-0.9 * np.log(0.9) - 0.1 * np.log(0.1))


def test_with_three_classes_correlation_is_agreement_less_disagreement():
    y, attribute = np.divmod(np.arange(9), 3)
    network = Fake()
    network.outputs = lambda x: Outputs(np.eye(3)[attribute], x)
    reading = AccuracyProbe(Examples(y, y, attribute), np.ones((3, 3)))(network)
    assert reading["spurious_correlation"] == 1
    assert reading["core_correlation"] == pytest.approx(1 / 3 - 2 / 3)


def test_decoding_finds_what_is_held_and_not_what_is_only_memorised():
    noise = np.random.default_rng(0).normal(size=(8000, 300))
    fit, score = TASK.decoder_rows()
    assert len(fit) == len(score) == 2000
    assert not set(fit) & set(score)
    network = Fake(embed=lambda x: np.column_stack([spurious(x), noise]))
    reading = DecodingProbe(TASK.evaluation, fit, score)(network)
    assert reading["decoded_spurious"] == 1
    assert abs(reading["decoded_core"]) < 4 / 2000**0.5


@pytest.mark.parametrize("inputs", [6, 14, 15, 40])
def test_fourier_coefficients_are_exact_or_within_their_errors(inputs):
    network = Fake(lambda x: 2 * x[:, 0] - 0.5 * x[:, 1] * x[:, -1] + 0.25)
    reading = FourierProbe(inputs, [[0], [1, inputs - 1], [2], []])(network)
    miss = np.abs(reading["fourier"] - [2, -0.5, 0, 0.25])
    assert (miss <= 4 * reading["fourier_error"] + 1e-12).all()
    spreads = np.sqrt([0.3125, 4.0625, 4.3125, 4.25]) if inputs > 14 else np.zeros(4)
    assert_allclose(reading["fourier_error"], spreads / 8192**0.5, rtol=0.05)


def test_margins_are_the_weights_of_the_two_features():
    probe = MarginProbe(TASK.evaluation, np.array([[0.45, 0.05], [0.05, 0.45]]))
    reading = probe(Fake(lambda x: 3 * core(x) - 0.5 * spurious(x) + 1))
    assert (reading["core_margin"], reading["spurious_margin"]) == (3, -0.5)
    shortcut_only = probe(Fake(lambda x: np.log(9) * spurious(x)))
    assert shortcut_only["core_gradient"] == pytest.approx(2 * 0.9 * 0.1)


def test_subnetworks_are_followed_layer_by_layer():
    first = np.array([[3, -3, 0.1, 0], [0.2, 0, -2, 0.1], [1, 1, 1, 1], [0, 0, 0, 5]])
    second = np.array([[0, 4, 0.5, 0], [-2, 0.1, 0, 0], [1, 0, 0, 0]])
    head = Head(np.array([[1.0, 0, 0], [-1, 3, 5]]), np.zeros(2))
    reading = WeightProbe(np.array([0, 0, 1, 2]))(Fake(layers=[first, second], last=head))
    assert_allclose(reading["layer1_weights"][0], [3, 0.1, 0])
    assert reading["layer1_subnetwork"].tolist() == [0, 1, 2, 2]
    assert reading["layer2_subnetwork"].tolist() == [1, 0, 0]
    assert (reading["core_neurons"], reading["spurious_neurons"]) == (2, 1)
    assert (reading["core_head_weight"], reading["spurious_head_weight"]) == (4, 2)


def test_units_are_sorted_by_what_they_respond_to():
    def units(x):
        return np.column_stack([core(x), spurious(x), core(x) + spurious(x), x[:, -1], 0 * x[:, 0]])

    reading = ResponseProbe(TASK.evaluation, np.arange(8000))(Fake(embed=units))
    assert reading["unit_subnetwork"].tolist() == [0, 1, 2, 2, 2]


@given(st.integers(1, 10**7), st.integers(1, 300), st.sampled_from(["log", "even"]))
def test_a_schedule_has_the_count_asked_for_from_start_to_end(steps, count, spacing):
    schedule = ProbeSettings(count=count, spacing=spacing).schedule(steps)
    assert schedule == sorted(set(schedule))
    assert (schedule[0], schedule[-1], len(schedule)) == (0, steps, min(count, steps) + 1)


def test_schedules():
    assert ProbeSettings(every=4).schedule(10) == [0, 4, 8, 10]
    assert ProbeSettings(count=3, first=10).schedule(1000) == [0, 10, 100, 1000]
    assert ProbeSettings(count=2, spacing="even").schedule(1000) == [0, 500, 1000]


@pytest.mark.parametrize(
    ("reading", "cause"),
    [(0.5, "dict of numbers"), ({"note": "high"}, "'note'"), ({"step": 1}, "both report 'step'")],
)
def test_a_faulty_probe_is_named(reading, cause):
    with pytest.raises(InputError, match=cause):
        Recorder([lambda network: reading]).observe(Fake(), 0)
