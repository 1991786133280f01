"""A user's tasks and probes, in each form that a setting may name."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shortcutlab.tasks import Examples, FullPath, SampledTask, Task, TaskSettings

FILE = __file__


def blobs(y, attribute, rng):
    return rng.normal(np.column_stack([y, 3 * attribute, 0 * y]))


def sampled(strength: float = 0.9, classes=2, seed=0):
    return SampledTask(blobs, strength=strength, classes=classes, seed=seed)


def arrays(data: Path):
    with np.load(data) as stored:
        return stored["x"], stored["y"], stored["attribute"]


class FromFile(TaskSettings):
    data: FullPath

    def build(self, seed):
        return arrays(self.data)[:2]


@dataclass
class Plain:
    samples: int = 300

    def build(self, seed):
        return SampledTask(blobs, samples=self.samples, seed=seed)


class Signs(Task):
    class_names = attribute_names = ("no", "yes")
    sign_inputs, fourier_terms, input_blocks = True, ((0, 1),), np.array([0, 0, 1, 2, 2, 2])
    defaults = {"training": {"steps": 300, "optimizer": "sgd"}, "probes": {"every": 100}}  # noqa: RUF012

    def __init__(self, strength=0.8):
        self.strength = strength

    def draw(self, count, rng):
        x = rng.choice(np.float32([-1, 1]), (count, 6))
        x[:, 2] = x[:, 0] * x[:, 1] * np.where(rng.random(count) < self.strength, 1, -1)
        return Examples(x, (x[:, 0] == x[:, 1]).astype(int), (x[:, 2] > 0).astype(int))


class Fixed(Task):
    """Sound, unless ``fault`` names what to break."""

    class_names = attribute_names = ("a", "b")

    def __init__(self, seed, fault=""):
        rng = np.random.default_rng(seed)
        y, attribute = np.arange(200) % 2, np.arange(200) // 2 % 2
        rows = Examples(blobs(y, attribute, rng), y, attribute)
        train, self.evaluation = rows.take(slice(120)), rows.take(slice(120, None))
        x, y, attribute = train.x, train.y, train.attribute
        self.train = {
            "labels": Examples(x, 2 * y - 1, attribute),
            "floats": Examples(x, y / 1, attribute),
            "shape": Examples(x[:, :2], y, attribute),
            "nan": Examples(x * np.nan, y, attribute),
            "empty": rows.take(slice(0)),
            "overlap": rows.take(slice(150)),
            "tuple": (x, y),
            "none": None,
        }.get(fault, train)
        broken = {"names": ("class_names", None), "signs": ("sign_inputs", True)}
        broken |= {"blocks": ("input_blocks", [0, 1])}
        if fault in broken:
            setattr(self, *broken[fault])
        if fault == "raises":
            raise KeyError("oops")


def unseeded():
    return SampledTask(lambda y, attribute, _: blobs(y, attribute, np.random.default_rng()))


def head_norm(network, power: float = 1):
    return {"head_norm": np.linalg.norm(network.head().weight) ** power}


class Confidence:
    def __init__(self, task, rows: int = 50, scale: Path | None = None, fails: bool = False):
        self.x, self.fails = task.evaluation.x[:rows], fails
        self.scale = 1 if scale is None else float(scale.read_text())

    def __call__(self, network):
        gaps = self.scale * np.ptp(network.outputs(self.x).logits, axis=1)
        return {"confidence": gaps.mean(), "gaps": gaps}

    def draw_figure(self, run, figure):
        """Gaps <b>between</b> logits."""
        figure.add_subplot().hist(run.traces["missing" if self.fails else "gaps"][-1])
