"""Measure how often the method group-free applies a remedy where there is no shortcut.

    python benchmarks/no_shortcut.py

It also gives what the method loses against plain training. The seeds were not used to develop it.
"""

import logging

import numpy as np

import shortcutlab as sl
from shortcutlab.tasks import TableTask

SEEDS, ROWS = range(200, 210), 10_000


def boolean(core, steps, **more):
    task = {"core": core, "noise": 6, "strength": 0.5, "samples": ROWS, "rotate": True, **more}
    return lambda seed: {"experiment": {"task": task, "training": {"steps": steps}}}


def table(draw):
    def arguments(seed):
        rng = np.random.default_rng(seed)
        x, y = draw(rng, rng.normal(size=(ROWS, 8)), rng.integers(2, size=ROWS))
        return {"task": TableTask(x, y, np.arange(ROWS) % 2, seed=seed)}

    return arguments


def gaussian(rng, x, y):
    return x + np.outer(y, [1, 1, 1, 0, 0, 0, 0, 0]), y


def heavy_tails(rng, x, y):
    x[:, :2] = np.column_stack([rng.laplace(size=ROWS), rng.standard_t(3, ROWS)])
    return x + np.outer(y, [3, 2, 1, 0, 0, 0, 0, 0]), y


def two_products(rng, x, y):
    return x, (x[:, 0] * x[:, 1] + x[:, 2] * x[:, 3] / 2 > 0).astype(int)


TASKS = {
    "Three Gaussian features": table(gaussian),
    "Features with heavy tails": table(heavy_tails),
    "A sum of two products": table(two_products),
    "A rotated staircase": boolean("staircase:10", 30_000),
    "A rotated parity, 10% wrong labels": boolean("parity:5", 10_000, label_noise=0.1),
}


def main():
    logging.disable(logging.WARNING)
    print("| Task | Runs with a remedy | Mean change in accuracy | Worst change |")
    for name, arguments in TASKS.items():
        remedies, changes = 0, []
        for seed in SEEDS:
            plain, free = (
                sl.run(
                    **arguments(seed),
                    seed=seed,
                    settings={"method": method, "probes.include": [], "probes.count": 1},
                    progress=False,
                )
                for method in ("erm", "group-free")
            )
            remedies += "remedy" in free.method["notes"]
            metric = "training_weighted_accuracy"
            changes.append(100 * (free.final[metric] - plain.final[metric]))
        cells = f"{remedies} of {len(SEEDS)} | {np.mean(changes):+.1f} | {min(changes):+.1f}"
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
