"""What the network predicts: its agreement with each feature, overall and by group."""

from dataclasses import dataclass

import numpy as np

from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.stats.groups import group_means, mix
from shortcutlab.stats.metrics import Floats, correlation, cross_entropy
from shortcutlab.tasks import Examples


@dataclass(frozen=True, eq=False)
class AccuracyProbe:
    """Correlations, loss and group accuracies on held-out examples.

    Everything is measured within groups and then mixed, so the examples' own group sizes do not
    matter. Loss is mixed by ``training_masses``, and the correlations by ``reference_masses``
    (default equal). The spurious correlation needs an attribute ``aligned`` with the classes.
    """

    examples: Examples
    training_masses: Floats
    reference_masses: Floats | None = None
    aligned: bool = True

    def __call__(self, network: Network) -> Reading:
        y, attribute = self.examples.y, self.examples.attribute
        logits = network.outputs(self.examples.x).logits
        predictions = logits.argmax(axis=1)

        def by_group(values: np.ndarray) -> Floats:
            return group_means(values, y, attribute, self.training_masses.shape)

        accuracy = by_group(predictions == y)
        reading = {"core_correlation": correlation(mix(accuracy, self.reference_masses))}
        if self.aligned:
            agreement = mix(by_group(predictions == attribute), self.reference_masses)
            reading["spurious_correlation"] = correlation(agreement)
        return {
            **reading,
            "loss": mix(by_group(cross_entropy(logits, y)), self.training_masses),
            "training_weighted_accuracy": mix(accuracy, self.training_masses),
            "mean_group_accuracy": mix(accuracy),
            "worst_group_accuracy": float(np.nanmin(accuracy)),
            "group_accuracy": accuracy,
        }


@dataclass(frozen=True, eq=False)
class FitProbe:
    """Loss and accuracy on rows of the training set, which show memorisation."""

    examples: Examples

    def __call__(self, network: Network) -> Reading:
        logits = network.outputs(self.examples.x).logits
        return {
            "train_loss": float(cross_entropy(logits, self.examples.y).mean()),
            "train_accuracy": float((logits.argmax(axis=1) == self.examples.y).mean()),
        }
