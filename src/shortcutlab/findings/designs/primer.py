"""The primer's studies, on CIFAR-10 at half its resolution and on clones of it."""

from dataclasses import replace
from typing import Any, TypeVar

from shortcutlab.findings.designs.images import RESNET18_KIND
from shortcutlab.findings.realism import RealismStudy
from shortcutlab.findings.studies import LATER_SEED, OrdersStudy, Table

SAMPLES = ["maximum-entropy", "independent", "gaussian", "bounded-gaussian"]
GRAFTS = ["mean-shift", "gaussian-transport"]
SMALLER = "Our networks are far smaller, and see 20,000 images at half the resolution."

_DATA = "20,000 images of CIFAR-10 at 16 × 16 pixels"
_DIGITS = "Digits of 8 pixels a side in place of CIFAR-10"
_QUICK = {"task.size": 8, "task.samples": 1000, "task.evaluation_rows": 20, "probes.count": 4}
_QUICK_WGAN = {"orders.wgan_steps": 100}
_ON_CLONES = {
    "orders": {
        "train_on": ["gaussian", "wgan"],
        "test_on": [],
        "profile": False,
        "wgan_kind": "convolutional",
        "clip": True,  # As in the source, so that the WGAN has no lead from its range.
    }
}
_Study = TypeVar("_Study", bound=OrdersStudy)


def _study(kind: type[_Study], setup: str, settings: Table, quick: Table, **more: Any) -> _Study:
    """Return a study on CIFAR-10, with one on digits to stand in for it."""
    on_digits = kind(
        preset="digits",
        setup=f"{_DIGITS}; {setup}",
        settings=settings,
        quick={**_QUICK, **quick},
        quick_setup="The quick form has 1,000 images of 8 × 8 pixels, and trains only briefly.",
        quick_seeds=2,
        first_seed=LATER_SEED,  # It decides the WGAN too, which the studies share.
        **{"extra": "torch", **more, "name": f"digits-{more['name']}"},
    )
    return replace(
        on_digits,
        name=more["name"],
        preset="cifar10",
        setup=f"{_DATA}; {setup}",
        settings={"task.size": 16, **settings},
        stand_in=on_digits,
    )


def _architecture(
    label: str,
    setup: str,
    model: Table,
    settings: Table,
    *,
    quick_steps: int = 60,
    **more: Any,
) -> OrdersStudy:
    common = {"training.schedule": "cosine", "task.evaluation_rows": 250, "probes.count": 12}
    return _study(
        OrdersStudy,
        setup,
        {**_ON_CLONES, "model": model, **common, **settings},
        {**_QUICK_WGAN, "training.steps": quick_steps, "probes.first": None},
        name=f"clones-{label.lower().replace(' ', '-')}",
        prefix=f"{label}: ",
        **more,
    )


REALISM = _study(
    RealismStudy,
    "one convolutional WGAN for all classes, seeds and networks; a CNN of 3 layers learns to "
    "tell each clone from held-out images.",
    {
        **_ON_CLONES,
        "model": {"kind": "cnn", "depth": 3},
        "training": {"steps": 400, "optimizer": "adam", "learning_rate": 3e-3, "momentum": 0.9},
        "training.schedule": "linear",
        "training.weight_decay": 0,
        "task.evaluation_rows": 500,
        "probes.count": 1,
    },
    {**_QUICK_WGAN, "training.steps": 30, "probes.count": 1},
    name="wgan",
    seeds=10,
    cost=(15.0, 55.0),
    quick_cost=2.0,
)
MLP = _architecture(
    "MLP",
    "an MLP with one hidden layer of 256 units, for 50 epochs in batches of 128.",
    {"kind": "mlp", "width": 256},
    {
        "training.steps": 7800,
        "training.batch_size": 128,
        "training.learning_rate": 0.02,
        "task.evaluation_rows": 500,
        "probes.count": 30,
    },
    seeds=6,
    cost=(1.0, 2.3),
)
LENET = _architecture(
    "LeNet",
    "a LeNet.",
    {"kind": "lenet"},
    {
        "training.steps": 2000,
        "training.learning_rate": 0.02,
        "probes.count": 20,
        "probes.first": 40,
    },
    seeds=10,
    cost=(1.0, 7.0),
)
VIT = _architecture(
    "ViT",
    "a ViT of 2 layers and width 48, on patches of 4 pixels a side.",
    {"kind": "vit", "width": 48, "depth": 2, "patch": 4},
    {"training.steps": 1200, "training.learning_rate": 0.03, "probes.first": 30},
    seeds=10,
    cost=(1.0, 18.0),
)
DENSENET = _architecture(
    "DenseNet",
    "a DenseNet of growth rate 8, with one layer in each block.",
    {"kind": "densenet", "width": 8, "depth": 1},
    {"training.steps": 600, "training.learning_rate": 0.05, "probes.first": 30},
    quick_steps=30,
    seeds=10,
    cost=(1.0, 32.0),
)
RESNET = _architecture(
    "ResNet",
    "a ResNet-18 of an eighth of the usual width.",
    {"kind": "resnet18", "width": 8},
    {"training.steps": 600, "training.learning_rate": 0.03, "probes.count": 16, "probes.first": 16},
    quick_steps=30,
    seeds=24,  # Ten seeds cannot tell the partings apart at the tolerance 0.02.
    cost=(1.0, 39.0),
)
ARCHITECTURES = [MLP, LENET, VIT, DENSENET, RESNET]

PRETRAINED = replace(
    _architecture(
        "Pretrained ResNet",
        "a ResNet-18 with ImageNet's weights, on images enlarged to 64 pixels; Adam fine-tunes its "
        "last two stages, with frozen batch statistics.",
        {"kind": RESNET18_KIND, "options": {"pretrained": True, "late_only": True, "size": 64}},
        {
            "training.steps": 100,
            "training.optimizer": "adam",
            "training.learning_rate": 5e-4,
            "training.weight_decay": 0,
            "training.precision": "bfloat16",
            "training.freeze_batch_norm": True,
            "task.evaluation_rows": 150,
            "probes.count": 10,
            "probes.first": 1,  # The clones fall behind within a few steps.
        },
        quick_steps=1,
        seeds=6,
        cost=(37.0, 300.0),
        quick_cost=8.0,
        extra="pretrained",
    ),
    stand_in=None,
)
LONG = _study(
    OrdersStudy,
    "a ResNet-18 of an eighth of the usual width, trained by AdamW with crops and flips.",
    {
        "orders": {"train_on": [], "test_on": [*SAMPLES, *GRAFTS], "profile": False},
        "model": {"kind": "resnet18", "width": 8},
        "training.steps": 2**13,
        "training.optimizer": "adamw",
        "training.learning_rate": 4e-3,
        "training.weight_decay": 0.05,
        "training.warmup": 100,
        "training.schedule": "cosine",
        "training.crop": 2,
        "training.flip": True,
        "task.evaluation_rows": 250,
        "probes.count": 19,  # Every power of √2.
        "probes.first": 16,
    },
    {"training.steps": 64, "training.warmup": 0, "probes.first": 4, "orders.rows": 100},
    name="clone-probes",
    seeds=10,  # For 90% power, if the peaks' log ratio is 1.2 times its standard deviation.
    cost=(2.0, 42.0),
)
