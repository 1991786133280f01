"""R2: each feature has a subnetwork of its own."""

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.measures import at_spurious_peak, final, final_change
from shortcutlab.findings.results import Panel
from shortcutlab.findings.rules import FEW, HIGH, Check, Claim
from shortcutlab.findings.studies import Study

_SIDES = ("core", "spurious")
_SOME_NEURONS = 5  # Of a hundred.
_DEEPEST = max(boolean.DEPTHS)
_DEEP, _LAYERS = f"depth {_DEEPEST}", range(2, _DEEPEST + 1)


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
]
