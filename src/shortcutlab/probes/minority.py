"""How well the minority group can be told from a network's mistakes (Qiu et al., finding R5)."""

from dataclasses import dataclass

from shortcutlab._core.randomness import stream
from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.stats import inference
from shortcutlab.stats.metrics import cross_entropy
from shortcutlab.tasks import Examples


@dataclass(frozen=True, eq=False)
class MinorityProbe:
    """Jaccard, containment and recall of three guesses at which training rows are ``minority``.

    ``errors_*`` scores the misclassified rows (JTT), ``clusters_*`` the smaller of two clusters in
    each class (SPARE), and ``loss_*`` as many rows of highest loss as the minority has (SELF).
    """

    examples: Examples
    minority: inference.Mask
    seed: int

    def __call__(self, network: Network) -> Reading:
        logits, y = network.outputs(self.examples.x).logits, self.examples.y
        guesses = {
            "errors": inference.errors(logits, y),
            "clusters": inference.clusters(logits, y, stream(self.seed, "clusters")).minority,
            "loss": inference.highest(cross_entropy(logits, y), int(self.minority.sum())),
        }
        return {
            f"{guess}_{score}": value
            for guess, rows in guesses.items()
            for score, value in inference.overlap(rows, self.minority).items()
        }
