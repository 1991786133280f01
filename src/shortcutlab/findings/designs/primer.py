"""The primer's studies, on clones of CIFAR-10."""

from shortcutlab.findings.studies import OrdersStudy

TRAINED_ON = ["isotropic", "gaussian", "wgan"]
TESTED_ON = ["independent", "gaussian", "bounded-gaussian", "mean-shift", "gaussian-transport"]

_ORDERS = {"orders": {"train_on": TRAINED_ON, "test_on": TESTED_ON, "profile": False}}
_QUICK_ORDERS = {"training.steps": 400, "probes.count": 16, "orders.wgan_steps": 50}

CLONES = OrdersStudy(
    name="clones",
    preset="cifar10",
    setup="20,000 images of CIFAR-10; a LeNet in place of ResNet-18, and a small WGAN of MLPs.",
    seeds=5,
    settings=_ORDERS,
    quick=_QUICK_ORDERS,
    cost=(15.0, 25.0),
    extra="torch",
    stand_in=OrdersStudy(
        name="digits-clones",
        preset="digits",
        setup="Digits of 8 pixels a side in place of CIFAR-10; a LeNet in place of ResNet-18.",
        seeds=5,
        settings={**_ORDERS, "model.kind": "lenet"},
        quick=_QUICK_ORDERS,
        cost=(0.3, 3.0),
        extra="torch",
    ),
)
