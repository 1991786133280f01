"""The units of an embedding that retrained heads read."""

from typing import Any

import numpy as np

from shortcutlab.auditing.audit import audit
from shortcutlab.findings.derived import revived
from shortcutlab.runs.results import Run

_SIDES = ("core", "spurious")


def shared_units(run: Run) -> dict[str, Any]:
    """The units that `audit`'s two decoders read, and what each loses without those they share."""
    task, network = revived(run)
    held = task.evaluation
    embeddings = network.outputs(held.x).embeddings
    found = audit(y=held.y, attribute=held.attribute, embeddings=embeddings, seed=task.seed)
    units = found.attributes[0]["units"]
    counts = {f"{side}_units": len(units[side]) for side in (*_SIDES, "shared")}
    # If a decoder reads nothing, there are not two subnetworks to be apart.
    both = all(units[side] or units["shared"] for side in _SIDES)
    return {
        **counts,
        "shared_share": counts["shared_units"] / sum(counts.values()) if both else np.nan,
        **{f"{side}_cost": units[f"{side}_cost"]["value"] for side in _SIDES},
    }
