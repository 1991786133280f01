"""The studies on public benchmarks, with the paper's encoders. In full they want a GPU."""

from collections.abc import Mapping, Sequence

from shortcutlab.findings import units
from shortcutlab.findings.studies import Derivation, SweepStudy, Table

TITLES = {
    "waterbirds": "Waterbirds",
    "celeba": "CelebA",
    "multinli": "MultiNLI",
    "civilcomments": "CivilComments",
}
IMAGE_SETS = ("waterbirds", "celeba")
OPTIMISERS = {
    f"momentum {momentum}, decay {decay}": {
        "training": {"learning_rate": 0.001, "momentum": momentum, "weight_decay": decay}
    }
    for momentum in (0.5, 0.9)
    for decay in (0, 0.0001)
}

_STARTS = {"pretrained": {}, "random": {"model": {"pretrained": False}}}
_SECONDS_A_STEP = {"waterbirds": 15, "celeba": 45, "multinli": 10, "civilcomments": 20}  # Rough.


def _study(
    preset: str,
    part: str,
    detail: str,
    variants: Mapping[str, Table],
    derive: Sequence[Derivation] = (),
) -> SweepStudy:
    name, encoder = preset + part, "ResNet-50" if preset in IMAGE_SETS else "BERT"
    return SweepStudy(
        name=name,
        preset=preset,
        setup=f"{encoder} on {TITLES[preset]}, {detail}.",
        seeds=3,
        settings={
            "probes.include": ["decoding", "minority"] if name == "waterbirds" else ["decoding"]
        },
        quick={"training.steps": 4, "probes.count": 1, "task.evaluation_rows": 50},
        variants=variants,
        derived=derive,
        cost=(60.0, 1000.0 * _SECONDS_A_STEP[preset]),
        extra="pretrained",
    )


STARTS = {
    name: _study(
        name,
        "",
        "pretrained or from random weights",
        _STARTS,
        [units.shared_units] if name in IMAGE_SETS else [],
    )
    for name in TITLES
}
WATERBIRDS_OPTIMISERS = _study("waterbirds", "-optimisers", "at a rate of 0.001", OPTIMISERS)
WATERBIRDS_STRENGTHS = _study(
    "waterbirds",
    "-strengths",
    "resampled to each strength",
    {
        f"{name}, strength {strength}": {**start, "task.strength": strength}
        for name, start in _STARTS.items()
        for strength in (0.5, 0.95)
    },
)
