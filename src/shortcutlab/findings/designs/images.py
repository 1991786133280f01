"""The studies on dominoes and on coloured MNIST, with models small enough for a laptop."""

from shortcutlab.findings import units
from shortcutlab.findings.designs.boolean import METHODS, NO_SHORTCUT, WITH_METHODS
from shortcutlab.findings.studies import SweepStudy

DOMINO_STRENGTHS = (0.5, 0.8, 0.95, 0.99)
HARDER_SHORTCUTS = {
    "MNIST 7/9": {"data": "mnist", "classes": [7, 9]},
    "Fashion dress/coat": {"data": "fashion-mnist", "classes": [3, 4]},
}

_CNN = "a CNN of 4 layers in place of ResNet-50"
_COST = (3.0, 17.0)
_QUICK = {"training.steps": 150, "probes.count": 8}
_PROBES = {"probes.include": ["decoding", "minority"]}

DOMINO = SweepStudy(
    name="domino",
    preset="domino",
    setup=f"CIFAR automobile/truck above MNIST 0/1; {_CNN}.",
    seeds=5,
    settings=_PROBES,
    quick=_QUICK,
    variants={f"strength {each}": {"task.strength": each} for each in DOMINO_STRENGTHS},
    derived=[units.shared_units],
    cost=_COST,
    extra="torch",
)
HARDER_DOMINOES = SweepStudy(
    name="harder-dominoes",
    preset="domino",
    setup="The same above MNIST 7/9 or Fashion-MNIST dress/coat, strength 0.95.",
    seeds=5,
    settings={"probes.include": ["decoding"]},
    quick=_QUICK,
    variants={name: {"task.spurious": source} for name, source in HARDER_SHORTCUTS.items()},
    cost=_COST,
    extra="torch",
)
PRETRAINED_DOMINO = SweepStudy(
    name="pretrained-domino",
    preset="domino",
    setup="CIFAR automobile/truck above MNIST 0/1, 36 pixels a side; ResNet-18 in place of "
    "ResNet-50, with ImageNet's weights or random ones; batches of 32.",
    seeds=3,
    settings={
        "task.core.size": 36,  # Past 64 pixels in all, both kinds of ResNet-18 have one stem.
        "task.spurious.size": 36,
        "model.kind": "resnet18",
        "training.steps": 100,
        "training.batch_size": 32,
        "probes.include": ["decoding"],
        "probes.count": 1,
    },
    quick={"training.steps": 10},
    variants={
        f"{name}, strength {strength}": {"model": {"pretrained": known}, "task.strength": strength}
        for name, known in (("pretrained", True), ("random", False))
        for strength in (0.5, 0.95)
    },
    cost=(20.0, 500.0),
    extra="pretrained",
)
COLOURED_MNIST = SweepStudy(
    name="coloured-mnist",
    preset="coloured-mnist",
    setup="MNIST's ten digits in ten colours, strength 0.9; a CNN of 4 layers.",
    seeds=5,
    settings={"probes.include": ["minority"], "training.steps": 500},
    quick=_QUICK,
    variants={"erm": {}},
    cost=(15.0, 10.0),
    extra="torch",
)
HARD_DOMINO = SweepStudy(
    name="hard-domino",
    preset="hard-domino",
    setup=f"CIFAR cat/dog above CIFAR automobile/truck, strength 0.95 or 0.5; {_CNN}.",
    seeds=5,
    settings=_PROBES,
    quick=_QUICK,
    variants={NO_SHORTCUT: {"task.strength": 0.5}, "erm": {}},
    cost=_COST,
    extra="torch",
)
HARD_DOMINO_METHODS = SweepStudy(
    name="hard-domino-methods",
    preset="hard-domino",
    setup=WITH_METHODS,
    seeds=5,
    settings={"probes.include": [], "probes.count": 5},
    quick={"training.steps": 150},
    variants={name: {"method": name} for name in METHODS},
    cost=_COST,
    extra="torch",
)
