from types import SimpleNamespace

import numpy as np
import pytest

from shortcutlab import theory
from shortcutlab.findings import calculations
from shortcutlab.findings.probes import TwoParities
from shortcutlab.learners.base import Outputs
from shortcutlab.stats.linear import Head
from shortcutlab.tasks import BooleanTask

PROBE = TwoParities(BooleanTask("parity:4", "parity:2", noise=1, strength=0.9), seed=0)


def network(core, spurious):
    """Exact margins, beside random neurons that add nothing to them."""
    weights = np.random.default_rng(0).normal(size=(7, 5))

    def outputs(x):
        margin = core * x[:, :4].prod(axis=1) + spurious * x[:, 4:6].prod(axis=1)
        gates = np.maximum(x[:, :4] @ weights[:4] + weights[4], 0)
        return Outputs(np.column_stack([0 * margin, margin]), gates)

    return SimpleNamespace(outputs=outputs, head=lambda: Head(weights[5:], np.zeros(2)))


def test_the_best_shift_leads_to_the_theorys_optimum():
    best = theory.optimal_spurious_margin(strength=0.9, core_margin=2)
    assert PROBE(network(2, 0.5))["best_shift"] == pytest.approx(best - 0.5, abs=1e-3)


@pytest.mark.parametrize(("spurious", "multiple"), [(0, 1), (np.log(9), 0.36)])
def test_the_weight_gradient_is_cut_only_once_the_shortcut_is_learned(spurious, multiple):
    reading = PROBE(network(0, spurious))
    assert reading["gradient_overlap"] / reading["plain_gradient"] == pytest.approx(multiple, 1e-4)


def test_the_curves_of_figure_7_are_the_closed_forms():
    for row in calculations.optimal_margins(0).itertuples():
        at = {"strength": float(row.variant.split()[1]), "core_margin": row.step}
        assert row.spurious_margin == pytest.approx(theory.optimal_spurious_margin(**at))
        assert row.slow_down == pytest.approx(theory.slow_down(**at))
