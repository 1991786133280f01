"""How much of the network's margin follows each feature."""

from dataclasses import dataclass

import numpy as np

from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.stats.groups import group_means, mix
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks import Examples


@dataclass(frozen=True, eq=False)
class MarginProbe:
    """Fits h ≈ γ_c f_c + γ_s f_s + constant, with the four groups weighted equally.

    h is the difference of the two logits, and the features are ±1. `theory.optimal_spurious_margin`
    predicts ``spurious_margin`` from ``core_margin``. ``core_gradient`` is how fast the
    training loss falls as γ_c grows: the mean of φ(−yh) under ``training_masses``.
    """

    examples: Examples
    training_masses: Floats

    def __call__(self, network: Network) -> Reading:
        margins = np.diff(network.outputs(self.examples.x).logits)[:, 0]
        y, attribute = self.examples.y, self.examples.attribute
        means = group_means(margins, y, attribute, (2, 2))
        with np.errstate(over="ignore"):
            doubt = 1 / (1 + np.exp((2 * y - 1) * margins))
        return {
            "core_margin": float(np.diff(means, axis=0).mean() / 2),
            "spurious_margin": float(np.diff(means, axis=1).mean() / 2),
            "core_gradient": mix(group_means(doubt, y, attribute, (2, 2)), self.training_masses),
        }
