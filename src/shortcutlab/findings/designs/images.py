"""The studies on dominoes and on coloured MNIST, at a size for two cores and at the paper's."""

from dataclasses import replace
from functools import partial
from typing import Any

from shortcutlab.findings import units
from shortcutlab.findings.designs.boolean import GUESSES, HARD_STAIRCASE_METHODS, NO_SHORTCUT
from shortcutlab.findings.studies import SweepStudy, Table

DOMINO_STRENGTHS = (0.5, 0.8, 0.9, 0.95, 0.99)
HARDER_SHORTCUTS = {
    "MNIST 7/9": {"data": "mnist", "classes": [7, 9]},
    "Fashion dress/coat": {"data": "fashion-mnist", "classes": [3, 4]},
}
RESNET18_KIND = "shortcutlab.findings.networks:resnet18"
RESNET18 = {
    "model": {"kind": RESNET18_KIND, "options": {"pretrained": True}},
    "training.precision": "bfloat16",
    "training.schedule": "cosine",
}
FINE_TUNING = {
    "model.options.late_only": True,
    "training.learning_rate": 0.0002,
    "training.freeze_batch_norm": True,
}
FINE_TUNED = (
    "a pretrained ResNet-18 in place of ResNet-50, whose last two stages are fine-tuned at a rate "
    "of 0.0002 with a cosine schedule and frozen batch statistics"
)
RANDOM_RESNET18 = {"model": {"options": {"pretrained": False}}}
RANDOM_RESNET50 = {"model": {"pretrained": False}}

_EASY = "CIFAR automobile/truck above MNIST 0/1"
_HARD = "CIFAR cat/dog above CIFAR automobile/truck, strength 0.95"
_CNN = "a CNN of 4 layers in place of ResNet-50"
_HARD_STEPS = 200
_PAPER_STEPS = 3900  # 50 of the paper's epochs. It gives no duration.
_FEW_ROWS = {"probes.training_rows": 200}
_QUICK_CNN = {"training.steps": 80, "probes.count": 3, "probes.training_rows": 500}
_QUICK_RESNET = {"training.steps": 6, "probes.count": 1, "probes.first": None, **_FEW_ROWS}


def _with_resnet50(study: SweepStudy, changes: Table | None = None, **fields: Any) -> SweepStudy:
    """Return a study that also has a form with the paper's network and optimiser."""
    kept = ("probes.include", "probes.spacing", "method.name")
    same = {key: value for key, value in study.settings.items() if key in kept}
    model = {"kind": "pretrained", "name": "microsoft/resnet-50", "size": 64}
    larger = replace(
        study,
        name=f"{study.name}-resnet-50",
        seeds=5,
        settings={**same, "model": model, "training.steps": _PAPER_STEPS, **(changes or {})},
        quick=_QUICK_RESNET,
        quick_setup="",
        quick_seeds=1,
        cost=(1500.0, 2500.0),
        quick_cost=None,
        extra="pretrained",
    )
    return replace(study, paper_size=replace(larger, **fields))


DOMINO = _with_resnet50(
    SweepStudy(
        name="domino",
        preset="domino",
        setup=f"{_EASY}; {_CNN}.",
        seeds=6,
        settings={"probes.include": ["decoding", "minority"], "probes.count": 16},
        quick=_QUICK_CNN,
        quick_seeds=2,
        variants={f"strength {each}": {"task.strength": each} for each in DOMINO_STRENGTHS},
        cost=(4.0, 22.0),
        quick_cost=3.5,
        extra="torch",
    ),
    {"model.pretrained": False},
    setup=f"{_EASY}; ResNet-50 from random weights.",
)
HARDER_DOMINOES = _with_resnet50(
    replace(
        DOMINO,
        name="harder-dominoes",
        setup="The same above MNIST 7/9 or Fashion-MNIST dress/coat, strength 0.95.",
        settings={"probes.include": ["decoding"], "probes.count": 16},
        variants={name: {"task.spurious": source} for name, source in HARDER_SHORTCUTS.items()},
    ),
    {"model.pretrained": False},
)

_RESNET_DOMINO = SweepStudy(
    name="pretrained-domino",
    preset="domino",
    setup=f"{_EASY}, strength 0.95; a pretrained ResNet-18 in place of ResNet-50, with a "
    "cosine schedule.",
    seeds=4,
    settings={
        **RESNET18,
        **_FEW_ROWS,
        "training.steps": 220,
        "probes.include": ["decoding"],
        "probes.count": 4,
        "probes.spacing": "even",
    },
    quick=_QUICK_RESNET,
    quick_seeds=1,
    variants={"pretrained, strength 0.95": {}},
    cost=(20.0, 310.0),
    quick_cost=10.0,
    extra="pretrained",
)
PRETRAINED_DOMINO = _with_resnet50(
    replace(_RESNET_DOMINO, derived=[partial(units.shared_units, paper=units.PRINTED["domino"])]),
    setup=f"{_EASY}, strength 0.95; a pretrained ResNet-50.",
)


def _other_starts(random: Table) -> dict[str, Table]:
    return {
        "pretrained, strength 0.5": {"task.strength": 0.5},
        "random, strength 0.5": {**random, "task.strength": 0.5},
        "random, strength 0.95": random,
    }


OTHER_STARTS = _with_resnet50(
    replace(
        _RESNET_DOMINO,
        name="domino-starts",
        setup="The same from random weights, and both at strength 0.5.",
        variants=_other_starts(RANDOM_RESNET18),
    ),
    variants=_other_starts(RANDOM_RESNET50),
)

_ENLARGED = {
    **RESNET18,
    **FINE_TUNING,
    **_FEW_ROWS,
    "task.core.size": 64,  # At 32 pixels this network tells neither cats nor trucks apart well.
    "task.spurious.size": 64,
    "training.steps": _HARD_STEPS,
    "training.warmup": 10,
    "probes.include": ["decoding"],
    "probes.count": 1,
}
_QUICK_HARD = {
    **_QUICK_RESNET,
    "task.core.size": None,
    "task.spurious.size": None,
    "task.samples": 400,
    "training.warmup": 0,
}
_HARD_DOMINO = replace(
    _RESNET_DOMINO,
    preset="hard-domino",
    settings=_ENLARGED,
    quick=_QUICK_HARD,
    cost=(25.0, 650.0),
)
HARD_DOMINO = _with_resnet50(
    replace(
        _HARD_DOMINO,
        name="hard-domino",
        setup=f"{_HARD}, each enlarged to 64 pixels; {FINE_TUNED}.",
        settings={
            **_ENLARGED,
            "probes.include": ["decoding", "minority"],
            "probes.count": 7,
            "probes.first": 20,
            "probes.training_rows": 1000,
        },
        quick_setup="The quick form has 400 dominoes, not enlarged.",
        variants={"erm": {}},
        cost=(100.0, 650.0),
    ),
    setup=f"{_HARD}; a pretrained ResNet-50.",
)
CLEAN_HARD_DOMINO = _with_resnet50(
    replace(
        _HARD_DOMINO,
        name="hard-domino-clean",
        setup="The same at strength 0.5.",
        variants={NO_SHORTCUT: {"task.strength": 0.5}},
    ),
)
HARD_DOMINO_METHODS = _with_resnet50(
    replace(
        _HARD_DOMINO,
        name="hard-domino-methods",
        setup=HARD_STAIRCASE_METHODS.setup,
        settings={
            **_ENLARGED,
            "training.steps": _HARD_STEPS * 3 // 2,
            "probes.include": [],
            "method.name": "shortcutlab.findings.training:BestGuess",
            "method.stops": 5,
            "method.first_stop": 0.1,
        },
        quick={**_QUICK_HARD, "method.stops": 2},
        variants={name: {"method.guess": guess} for name, guess in GUESSES.items()},
        cost=(90.0, 650.0),
    ),
    {"training.steps": _PAPER_STEPS * 3 // 2},
)

COLOURED_MNIST = SweepStudy(
    name="coloured-mnist",
    preset="spuco-mnist",
    setup="SpuCo's MNIST: five classes of two digits on coloured backgrounds, strength 0.9; a "
    "LeNet, with the paper's optimiser.",
    seeds=8,
    settings={
        "model.kind": "lenet",
        "training": {
            "steps": 1700,  # One pass.
            "optimizer": "sgd",
            "learning_rate": 0.003,
            "momentum": 0.5,
            "weight_decay": 0.0001,
            "batch_size": 32,
        },
        "probes.include": ["minority"],
        "probes.count": 10,
        "probes.first": 25,
    },
    quick={"training.steps": 300, "probes.count": 2, "probes.training_rows": 1000},
    quick_seeds=2,
    variants={"erm": {}},
    cost=(14.0, 6.0),
    quick_cost=5.0,
    extra="torch",
)
