"""The studies on public benchmarks. Those on Waterbirds also have a size for two cores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from shortcutlab.findings import units
from shortcutlab.findings.designs.images import (
    FINE_TUNED,
    FINE_TUNING,
    RANDOM_RESNET18,
    RANDOM_RESNET50,
    RESNET18,
)
from shortcutlab.findings.studies import Derivation, SweepStudy, Table

TITLES = {
    "waterbirds": "Waterbirds",
    "celeba": "CelebA",
    "multinli": "MultiNLI",
    "civilcomments": "CivilComments",
}
OTHER_OPTIMISER = "momentum 0.9, no decay"
NO_SHORTCUT = "pretrained, strength 0.5"

_SECONDS_A_STEP = {"waterbirds": 15, "celeba": 45, "multinli": 10, "civilcomments": 20}  # Rough.
_QUICK = {"training.steps": 4, "probes.count": 1, "task.evaluation_rows": 50}
_MINORITY = {"probes.include": ["decoding", "minority"]}
_RESNET18 = {
    **RESNET18,
    "task.size": 176,
    "task.evaluation_rows": 300,
    "training.steps": 300,  # Two passes.
    "training.optimizer": "adamw",  # In so few steps SGD would train only the head.
    "training.warmup": 15,
    "probes.include": ["decoding"],
    "probes.count": 1,
    "probes.training_rows": 200,
}


def _study(
    preset: str,
    part: str,
    setup: str,
    variants: Mapping[str, Table],
    derive: Sequence[Derivation] = (),
) -> SweepStudy:
    """Return a study with the paper's encoder and optimiser, which wants a GPU."""
    return SweepStudy(
        name=preset + part,
        preset=preset,
        setup=setup,
        seeds=5,
        settings={"probes.include": ["decoding"]},
        quick=_QUICK,
        variants=variants,
        derived=derive,
        cost=(60.0, 1000.0 * _SECONDS_A_STEP[preset]),
        extra="pretrained",
    )


def _units(name: str) -> list[Derivation]:
    return [partial(units.shared_units, paper=units.PRINTED[name])] if name in units.PRINTED else []


def _smaller(paper: SweepStudy, changes: Table, **fields: Any) -> SweepStudy:
    """Return a study on Waterbirds with ResNet-18, of which ``paper`` is the full size."""
    smaller = replace(
        paper,
        name=f"{paper.name}-resnet-18",
        seeds=4,
        settings={**_RESNET18, **changes},
        quick={
            **_QUICK,
            "task.size": 64,
            "training.steps": 10,
            "training.warmup": 0,
            "probes.first": None,
            "probes.training_rows": 200,
        },
        quick_seeds=1,
        cost=(60.0, 850.0),
        quick_cost=11.0,
        paper_size=paper,
    )
    return replace(smaller, **fields)


def _waterbirds(part: str, setup: str, variant: str, changes: Table) -> SweepStudy:
    return _study("waterbirds", part, setup, {variant: changes})


WATERBIRDS = _smaller(
    replace(
        _waterbirds("", "A pretrained ResNet-50 on Waterbirds, 224 pixels.", "pretrained", {}),
        settings=_MINORITY,
        derived=_units("waterbirds"),
    ),
    {
        **FINE_TUNING,
        **_MINORITY,
        "probes.count": 5,
        "probes.first": 15,
        "probes.training_rows": 1000,
    },
    seeds=5,
    cost=(225.0, 850.0),
    setup=f"Waterbirds at 176 pixels in place of 224; AdamW in place of SGD; {FINE_TUNED}.",
    quick_setup="The quick form has 64 pixels.",
)
RANDOM_WATERBIRDS = _smaller(
    _waterbirds(
        "-random",
        "From random weights, every layer trains, with ordinary batch normalisation.",
        "random",
        RANDOM_RESNET50,
    ),
    {"training.learning_rate": 0.001},
    seeds=3,
    cost=(60.0, 1700.0),
    variants={"random": RANDOM_RESNET18},
)
CLEAN_WATERBIRDS = _smaller(
    _waterbirds(
        "-clean",
        "For strength 0.5 the splits are drawn anew, which leaves about as many training rows.",
        NO_SHORTCUT,
        {"task.strength": 0.5, "task.official_split": False},
    ),
    FINE_TUNING,
    seeds=3,
)
_OTHER = {"training.momentum": 0.9, "training.weight_decay": 0}
WATERBIRDS_OPTIMISERS = _smaller(
    _waterbirds(
        "-optimisers",
        "Momentum 0.5 with a weight decay of 0.0001, or 0.9 with none.",
        OTHER_OPTIMISER,
        {**_OTHER, "training.learning_rate": 0.001},
    ),
    FINE_TUNING,
    seeds=3,
    variants={OTHER_OPTIMISER: _OTHER},
    setup="Momentum 0.5 with a weight decay of 0.0001, or 0.9 with none. Under AdamW so small a "
    "decay does almost nothing.",
)

STARTS = {
    name: [
        _study(
            name,
            "",
            f"{'ResNet-50' if name == 'celeba' else 'BERT'} on {title}, pretrained or from random "
            "weights.",
            {"pretrained": {}, "random": {"model": {"pretrained": False}}},
            _units(name),
        )
    ]
    for name, title in TITLES.items()
} | {"waterbirds": [WATERBIRDS, RANDOM_WATERBIRDS]}
