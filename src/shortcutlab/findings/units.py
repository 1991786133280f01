"""The units of an embedding that retrained heads read: Tables 3 and 4 of the paper."""

from typing import Any, NamedTuple

import numpy as np

from shortcutlab.auditing.audit import audit
from shortcutlab.findings.derived import revived
from shortcutlab.runs.results import Run
from shortcutlab.stats.linear import Head, fit_decoder
from shortcutlab.stats.metrics import Codes, Floats, correlation
from shortcutlab.tasks import Examples

SIDES = ("core", "spurious")
# How many units count, as a multiple of the paper's share of the embedding. By metrics' suffix.
THRESHOLDS = {"": 1.0, "_half": 0.5, "_double": 2.0}

_PAPER_UNITS = 2048


class Printed(NamedTuple):
    """A row of Tables 3 and 4."""

    core: int
    spurious: int
    shared: int
    core_cost: float
    spurious_cost: float

    @property
    def shared_share(self) -> float:
        return _share(self.core, self.spurious, self.shared)

    @property
    def share_by_chance(self) -> float:
        return _share(self.core, self.spurious, self.core * self.spurious / _PAPER_UNITS)


PRINTED = {
    "domino": Printed(86, 81, 5, 0.004, 0),
    "waterbirds": Printed(135, 72, 6, 0.055, 0.01),
    "celeba": Printed(149, 134, 12, 0.022, 0.036),
}


def shared_units(run: Run, paper: Printed) -> dict[str, Any]:
    """The metrics of `largest_weights` and `sparse_heads` for a run's last network."""
    task, network = revived(run)
    held = task.evaluation
    embeddings = network.outputs(held.x).embeddings
    largest = largest_weights(embeddings, held, *task.decoder_rows(), paper)
    return largest | sparse_heads(embeddings, held, task.seed)


def largest_weights(
    embeddings: Floats, held: Examples, fit: Codes, score: Codes, paper: Printed
) -> dict[str, float]:
    """Retrain the head for each feature, and zero the weights of the units that both read.

    A head reads the units of its largest weights. The paper's thresholds suit its own network, so
    these leave the same share of the units, or half or twice that. ``SIDE_cost`` is what a head
    that is fitted to its own units alone then loses.
    """
    width, reading = embeddings.shape[1], {}
    targets = dict(zip(SIDES, (held.y, held.attribute), strict=True))
    heads = {side: fit_decoder(embeddings[fit], target[fit]) for side, target in targets.items()}

    def cost(side: str, own: Codes, shared: Codes) -> float:
        head = fit_decoder(embeddings[fit][:, own], targets[side][fit])
        whole, cut = (
            correlation(
                float((each.predict(embeddings[score][:, own]) == targets[side][score]).mean())
            )
            for each in (head, Head(head.weight * ~np.isin(own, shared), head.bias))
        )
        return whole - cut

    for suffix, scale in THRESHOLDS.items():
        core, spurious = (
            np.argsort(-np.ptp(heads[side].weight, axis=0))[
                : max(round(scale * width * count / _PAPER_UNITS), 1)
            ]
            for side, count in zip(SIDES, (paper.core, paper.spurious), strict=True)
        )
        shared = np.intersect1d(core, spurious)
        reading[f"shared_share{suffix}"] = _share(len(core), len(spurious), len(shared))
        if not suffix:
            reading["core_cost"] = cost("core", core, shared)
            reading["spurious_cost"] = cost("spurious", spurious, shared)
    return reading


def sparse_heads(embeddings: Floats, held: Examples, seed: int) -> dict[str, float]:
    """The units that both of `audit`'s sparse decoders read, as a share of those either reads.

    ``chance_share`` is that share if each decoder chose as many of the varying units at random.
    """
    found = audit(y=held.y, attribute=held.attribute, embeddings=embeddings, seed=seed)
    units = found.attributes[0]["units"]
    shared = len(units["shared"])
    core, spurious = (len(units[side]) + shared for side in SIDES)
    if not (core and spurious):  # There are then not two subnetworks to be apart.
        return {"sparse_share": np.nan, "chance_share": np.nan}
    varying = np.count_nonzero(np.ptp(embeddings, axis=0))
    return {
        "sparse_share": _share(core, spurious, shared),
        "chance_share": _share(core, spurious, core * spurious / varying),
    }


def _share(core: float, spurious: float, shared: float) -> float:
    return shared / (core + spurious - shared)
