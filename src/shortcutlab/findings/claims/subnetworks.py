"""R2: each feature has a subnetwork of its own."""

from typing import NamedTuple

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean, images
from shortcutlab.findings.measures import at_spurious_peak, final, final_change
from shortcutlab.findings.results import Panel
from shortcutlab.findings.rules import FEW, HIGH, NEGLIGIBLE, Check, Claim
from shortcutlab.findings.studies import Study

_SIDES = ("core", "spurious")
_SOME_NEURONS = 5  # Of a hundred.
_DEEPEST = max(boolean.DEPTHS)
_DEEP, _LAYERS = f"depth {_DEEPEST}", range(2, _DEEPEST + 1)


class Printed(NamedTuple):
    """A row of Tables 3 and 4."""

    core: int
    spurious: int
    shared: int
    core_cost: float
    spurious_cost: float


def _weight_panels(evidence: Evidence, task: str) -> list[Panel]:
    return [
        panels.through_training(
            f"Neurons that end {side}",
            "Mean absolute weight",
            [
                panels.line(
                    evidence[task].curve(f"{side}_on_{on}"), label=f"On {on} inputs", tone=on
                )
                for on in _SIDES
            ],
        )
        for side in _SIDES
    ]


def _one_layer(task: str, study: Study, source: str) -> Claim:
    return Claim(
        name=f"subnetworks-{task}",
        source=source,
        text=f"On a {task} task the neurons split in two: spurious ones stay spurious, and core "
        "ones come from the rest.",
        studies=[study],
        checks=[
            *(
                Check(f"Final {side} neurons", final(task, f"{side}_neurons"), above=_SOME_NEURONS)
                for side in _SIDES
            ),
            Check(
                "Spurious neurons at the spurious peak: the share that ends spurious",
                at_spurious_peak(task, "spurious_to_the_end"),
                above=HIGH,
                paper="almost all",
            ),
            Check(
                "Final core neurons: the share that was spurious at that peak",
                at_spurious_peak(task, "core_once_spurious"),
                below=FEW,
            ),
        ],
        panels=lambda evidence: _weight_panels(evidence, task),
    )


def _layer_panels(evidence: Evidence) -> list[Panel]:
    return [
        panels.columns(
            f"Hidden layer {layer}",
            "Neurons",
            {
                side + note: evidence[_DEEP].final(f"layer{layer}_{side}{suffix}")
                for side in _SIDES
                for suffix, note in (("", ""), ("_by_chance", ", shuffled"))
            },
        )
        for layer in _LAYERS
    ]


def on_images(name: str, title: str, study: Study, variant: str, paper: Printed) -> Claim:
    """The claim of Tables 3 and 4 for one data set."""
    counts = {"core": paper.core, "spurious": paper.spurious, "shared": paper.shared}
    costs = {"core": paper.core_cost, "spurious": paper.spurious_cost}

    def figure(evidence: Evidence) -> list[Panel]:
        units = {kind: evidence[variant].final(f"{kind}_units") for kind in counts}
        losses = {side: evidence[variant].final(f"{side}_cost") for side in _SIDES}
        return [
            panels.columns("Units that the two decoders read", "Units", units),
            panels.columns("Lost without the shared units", "Correlation", losses, costs.values()),
        ]

    return Claim(
        name=f"subnetworks-{name}",
        source="R2, Tables 3 and 4",
        text=f"On {title}, heads retrained for the two features read different units.",
        studies=[study],
        checks=[
            Check(
                "Units read by both, as a share of those read by either",
                final(variant, "shared_share"),
                below=FEW,
                paper=f"{paper.shared / (paper.core + paper.spurious - paper.shared):.2f}",
            ),
            *(
                Check(
                    f"Decoded {side} lost without them",
                    final(variant, f"{side}_cost"),
                    below=max(NEGLIGIBLE, 2 * cost),  # The paper calls its own loss small.
                    paper=f"{cost:g}",
                )
                for side, cost in costs.items()
            ),
        ],
        panels=figure,
    )


CLAIMS = [
    _one_layer("parity", boolean.PARITY, "R2, Figures 4 and 21"),
    _one_layer("staircase", boolean.STAIRCASE, "R2, Figures 4 and 22"),
    Claim(
        name="subnetworks-deep",
        source="R2, Figure 23",
        text="The split goes on through the later layers of a deep network.",
        studies=[boolean.DEEP_STAIRCASE],
        checks=[
            Check(
                f"{side.capitalize()} neurons of layer {layer}, beyond those of shuffled weights",
                final_change(_DEEP, f"layer{layer}_{side}", f"layer{layer}_{side}_by_chance"),
                above=0,
            )
            for layer in _LAYERS
            for side in _SIDES
        ],
        panels=_layer_panels,
    ),
    on_images("domino", "dominoes", images.DOMINO, "strength 0.95", Printed(86, 81, 5, 0.004, 0)),
]
