"""Does the complexity profile tell when an early model's errors find the minority groups?

    python benchmarks/profile_reading.py [TASK]... [--data cifar10=PATH]...

For each task this prints the profile, and the Jaccard index between the training rows that a model
gets wrong, as in JTT, and the true minority. It is the best over 14 stopping steps, for 3 seeds.
"""

import argparse

import numpy as np

import shortcutlab as sl
from shortcutlab.ordering.datasets import profile_of
from shortcutlab.runs.loading import read_config

SEEDS = range(3)
IMAGE_PRESETS = ("domino", "domino-79", "domino-fashion", "hard-domino", "coloured-mnist")


def boolean(core, spurious):
    task = {"core": core, "spurious": spurious, "noise": 6, "samples": 20_000}
    return "parity", {"task": task, "training.steps": 100_000}


TASKS = {
    **{
        f"{core}/{spurious}": boolean(core, spurious)
        for core, spurious in [
            ("parity:10", "parity:1"),
            ("parity:10", "parity:2"),
            ("parity:10", "parity:4"),
            ("parity:2", "parity:1"),
            ("parity:2", "parity:4"),
            ("majority:5", "parity:2"),
            ("staircase:14", "staircase:7"),
        ]
    },
    "hard-staircase": ("hard-staircase", {"training.steps": 100_000}),
    **{name: (name, {"task.samples": 3000, "training.steps": 400}) for name in IMAGE_PRESETS},
}


def minority_probe(task):
    train = task.train
    minority = train.y != train.attribute

    def probe(network):
        wrong = network.outputs(train.x).logits.argmax(axis=1) != train.y
        return {"jaccard": (wrong & minority).sum() / (wrong | minority).sum()}

    return probe


def measure(name, paths):
    preset, changes = TASKS[name]
    config = read_config(preset).changed({**changes, "probes.count": 14, "probes.include": []})
    for side in ("core", "spurious"):
        source = config.table["task"].get(side)
        if isinstance(source, dict) and source["data"] in paths:
            config = config.changed({f"task.{side}.data": paths[source["data"]]})
    experiment = config.check()
    task = experiment.task.build(experiment.seed)
    profile, probes = profile_of(task, experiment.seed), [minority_probe(task)]
    runs = [sl.run(experiment.as_table(), task=task, seed=seed, probes=probes) for seed in SEEDS]
    best = np.array([run.history["jaccard"].max() for run in runs])
    levels = [
        f"{part.means:.2f}, {part.covariances:.2f}, {part.beyond:.2f} ({part.order})"
        for part in (profile.label, profile.attribute)
    ]
    jaccard = f"{best.mean():.2f} ({best.min():.2f}–{best.max():.2f})"
    return [name, *levels, "yes" if profile.simpler_shortcut else "no", jaccard]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", help=f"any of {', '.join(TASKS)}; default all")
    parser.add_argument("--data", action="append", default=[], metavar="NAME=PATH")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()!r}")
    paths = dict(item.split("=", 1) for item in arguments.data)
    print("| Task | Label (order) | Attribute (order) | Lower | Jaccard |")
    for name in arguments.tasks or TASKS:
        print(f"| {' | '.join(measure(name, paths))} |", flush=True)
