"""Which neurons serve which feature (Qiu et al., finding R2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks import Examples
from shortcutlab.tasks.base import CORE, NOISE, SPURIOUS

UNDECIDED = NOISE
LEAD = 1.5


def block_weights(weights: Floats, blocks: Codes) -> Floats:
    """Return each neuron's mean absolute weight on core, spurious and other inputs: (units, 3)."""
    members = np.eye(3, dtype=np.float32)[blocks]
    return np.asarray(np.abs(weights) @ (members / np.maximum(members.sum(axis=0), 1)))


def subnetworks(sizes: Floats) -> NDArray[np.int8]:
    """Call a neuron core or spurious if that column of ``sizes`` is `LEAD` times any other.

    Without the lead, every neuron of an untrained network would belong to one side by chance.
    """
    ordered = np.sort(sizes, axis=1)
    decided = ordered[:, -1] > LEAD * ordered[:, -2]
    return np.where(decided, sizes.argmax(axis=1), UNDECIDED).astype(np.int8)


@dataclass(frozen=True, eq=False)
class WeightProbe:
    """Splits an MLP into a core and a spurious subnetwork, layer by layer.

    The first layer is judged by its weights on ``input_blocks``. Each later one is judged by its
    weights on the core, spurious and undecided neurons of the layer before. With ``each_input``,
    the first layer's whole matrix is reported too.
    """

    input_blocks: Codes
    each_input: bool = False

    def __call__(self, network: Network) -> Reading:
        layers = network.hidden_weights()
        reading: dict[str, Any] = {"input_weights": layers[0]} if self.each_input else {}
        blocks = self.input_blocks
        for number, weights in enumerate(layers, start=1):
            sizes = block_weights(weights, blocks)
            blocks = subnetworks(sizes)
            reading |= {f"layer{number}_weights": sizes, f"layer{number}_subnetwork": blocks}
        head = network.head().weight
        pull = np.ptp(head, axis=0)  # Adding the same to every class's weight changes nothing.
        for name, block in (("core", CORE), ("spurious", SPURIOUS)):
            members = pull[blocks == block]
            reading[f"{name}_head_weight"] = float(members.mean()) if len(members) else 0.0
        return {**_counts(blocks), **reading}


@dataclass(frozen=True, eq=False)
class ResponseProbe:
    """Splits the embedding's units by what they respond to, for networks of any shape.

    On the group-balanced ``rows``, a unit's response to a feature is the standard deviation of its
    mean over that feature's values. The third column is the spread that neither explains.
    """

    examples: Examples
    rows: Codes

    def __call__(self, network: Network) -> Reading:
        embeddings = network.outputs(self.examples.x).embeddings[self.rows].astype(np.float64)
        effects = [
            np.var([embeddings[codes == code].mean(axis=0) for code in np.unique(codes)], axis=0)
            for codes in (self.examples.y[self.rows], self.examples.attribute[self.rows])
        ]
        rest = np.maximum(embeddings.var(axis=0) - sum(effects), 0)
        sizes = np.sqrt(np.stack([*effects, rest], axis=1)).astype(np.float32)
        # A response must stand out of sampling noise, not out of the whole unexplained spread.
        floor = np.array([1, 1, 2 / np.sqrt(len(self.rows))])
        blocks = subnetworks(sizes * floor)
        return {**_counts(blocks), "unit_responses": sizes, "unit_subnetwork": blocks}


def _counts(blocks: NDArray[Any]) -> dict[str, int]:
    return {
        "core_neurons": int((blocks == CORE).sum()),
        "spurious_neurons": int((blocks == SPURIOUS).sum()),
    }
