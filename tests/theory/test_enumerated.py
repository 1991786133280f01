"""The Boolean theory against values that were found by enumerating whole cubes."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortcutlab import theory
from shortcutlab.probes import Outputs
from shortcutlab.probes.accuracy import AccuracyProbe
from shortcutlab.tasks import BooleanTask

CASES = json.loads(Path(__file__).with_name("enumerated.json").read_text())


def task_of(given):
    return BooleanTask(
        f"{given['core']}:{given['c']}",
        f"{given['spurious']}:{given['s']}",
        noise=given["u"],
        strength=given.get("lam", 0.5),
        law=given.get("law", "conditional").replace("_", "-"),
    )


def tables(given):
    task = task_of(given)
    return [function(theory.cube(function.degree)) for function in (task.core, task.spurious)]


def enumerated(given, **changes):
    core, spurious = tables(given)
    arguments = {"strength": given["lam"], "bias": given["b"], "output_weight": given["a"]}
    return theory.neuron_gradient(given["w"], core=core, spurious=spurious, **arguments | changes)


def group_masses(given):
    task = task_of(given)
    logit = theory.bayes_spurious_logit(
        strength=task.strength,
        core_share=task.core.positive_share,
        spurious_share=task.spurious.positive_share,
        law=task.law,
    )
    return {
        "masses": task.group_masses.ravel()[::-1],
        "p_y_plus": task.group_masses[1].sum(),
        "spurious_only_bayes_logit": logit[::-1],
    }


def metrics_under_uniform(given):
    task = task_of(given)

    class Predictor:
        def outputs(self, x):
            signs = task.spurious(x[:, task.input_blocks == 1])
            return Outputs(np.outer(signs if given["predictor"] == "f_s" else signs**2, [0, 1]), x)

    return AccuracyProbe(task.evaluation, task.group_masses, task.reference_masses)(Predictor())


def label_fourier_coefficient(given):
    return [theory.label_coefficient(*tables(given), S, strength=given["lam"]) for S in given["S"]]


def threshold_staircase(given):
    degree = given["d"]
    prefixes = [theory.staircase_coefficient(degree, range(k + 1)) for k in range(degree)]
    terms = (np.flatnonzero(row > 0) for row in theory.cube(degree))
    return {
        "prefix_coefficient": prefixes,
        "mean": theory.staircase_coefficient(degree, []),
        "weight_on_prefixes": np.sum(np.square(prefixes)),
        "nonzero_coefficients": sum(theory.staircase_coefficient(degree, S) != 0 for S in terms),
    }


def majority_coefficients(given):
    return [theory.majority_coefficient(n=given["n"], degree=k) for k in range(given["n"] + 1)]


def first_layer_gradient_at_zero_output(given):
    sizes = {"core_degree": given["c"], "spurious_degree": given["s"], "strength": given["lam"]}
    closed = theory.initial_gradient(given["w"], **sizes, bias=given["b"], output_weight=given["a"])
    gaps = theory.fourier_gaps(**sizes, noise=given["u"])
    return {"gradient": closed, "core_gap": gaps.core, "spurious_gap": gaps.spurious}


def gradient_after_spurious_fit(given):
    logit = theory.optimal_spurious_margin(strength=given["lam"], core_margin=0)
    return {
        "gradient": enumerated(given, spurious_margin=logit),
        "baseline_gradient": enumerated(given, strength=0.5),
    }


def spurious_neuron_core_gradient(given):
    return enumerated(given, core_margin=1, spurious_margin=2)[: given["c"]]


def optimal_spurious_margin(given):
    arguments = {"strength": given["lam"], "core_margin": given["gamma_c"]}
    return {
        "gamma_s": theory.optimal_spurious_margin(**arguments),
        "slowdown": theory.slow_down(**arguments),
    }


def relu_parity(given):
    network = theory.relu_parity(given["k"])
    assert network.biases.tolist() == given["biases"]
    return {"u": network.output_weights, "norm_squared": np.sum(network.output_weights**2)}


def layerwise_first_step(given):
    step = theory.layerwise_step(
        enumerated(given), spurious_degree=given["s"], strength=given["lam"]
    )
    return {"kept_coordinates": np.flatnonzero(step), "new_w": step}


def spurious_only_minimum_loss(given):
    return theory.spurious_only_loss(strength=given["lam"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["quantity"])
def test_case(case):
    ours, expected = globals()[case["quantity"]](case["inputs"]), case["expected"]
    if not isinstance(expected, dict):
        ours, expected = {"value": ours}, {"value": expected}
    for name, value in expected.items():
        assert_allclose(ours[name], value, rtol=0, atol=case["tolerance"], err_msg=name)
