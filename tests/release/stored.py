"""The calls whose results 60f9dfa stored in `60f9dfa/stored/`, beside the files that they read."""

import sys

import shortcutlab as sl

SMALL = {"task.core": "parity:3", "task.spurious": "parity:1", "task.noise": 0, "model.width": 4}
SMALL |= {"training.steps": 200, "probes.count": 3, "probes.include": []}
TABLE = {
    "task": {"kind": "table", "data": "rows.csv", "attribute": "site", "features": "unit*"},
    "model": {"width": 4},
    "training": {"steps": 30},
    "probes": {"count": 3, "include": []},
}
ORDERS = {"training.steps": 30, "probes.count": 3, "model.width": 2, "task.classes": [0, 1]}
ORDERS |= {"orders.seeds": 1, "orders.train_on": ["isotropic"], "orders.test_on": ["isotropic"]}
ORDERS |= {"orders.rows": 10, "orders.profile": False}
OWN = "own_code.py:Halves"
FINITE = SMALL | {"task.samples": 500, "probes.count": 6}


def with_objects(**options):
    sys.path.insert(0, ".")
    try:
        import own_code
    finally:
        sys.path.remove(".")
        sys.modules.pop("own_code", None)
    task = sl.tasks.BooleanTask("parity:3", "parity:1")
    settings = {key: SMALL[key] for key in SMALL if not key.startswith("task.")}
    probes = [own_code.scaled_bias(2)]
    return sl.run(task=task, method=own_code.Halves(), probes=probes, settings=settings, **options)


RUNS = {
    "compiled": lambda **options: sl.run("parity", settings=SMALL, **options),
    "table": lambda **options: sl.run(TABLE, **options),
    "two-stages": lambda **options: sl.run(
        "finite-parity",
        settings=FINITE,
        method="eiil",
        **options,
    ),
    "own-method": lambda **options: sl.run("parity", settings=SMALL, method=OWN, **options),
    "objects": with_objects,
}
SWEEPS = {
    "methods": lambda **options: sl.sweep(
        "parity", settings=SMALL, over={"method": ["erm", "group-dro", OWN]}, **options
    ),
    "table": lambda **options: sl.sweep(TABLE, seeds=1, **options),
}


def orders(**options):
    return sl.orders("digits", settings=ORDERS, **options)
