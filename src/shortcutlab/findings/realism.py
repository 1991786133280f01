"""The study that trains the WGAN, and measures how near it and the Gaussian clone are to images."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from shortcutlab import moments
from shortcutlab._core.randomness import stream
from shortcutlab.findings.options import ReproduceOptions
from shortcutlab.findings.studies import OrdersStudy, Outcome, Work
from shortcutlab.ordering.datasets import CloneDatasets
from shortcutlab.ordering.settings import REAL
from shortcutlab.ordering.store import shared_path
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment
from shortcutlab.stats.metrics import Floats
from shortcutlab.sweeps.workers import SharedExecutor
from shortcutlab.tasks import Examples, Task

DETECTED, KURTOSIS = "detected", "kurtosis"
COLUMN_KURTOSIS, OWN_KURTOSIS = "column_kurtosis", "standardised_kurtosis"


@dataclass(frozen=True, kw_only=True, eq=False)
class RealismStudy(OrdersStudy):
    """Compares each clone of ``orders.train_on`` with held-out images, whatever their classes.

    Its variants are ``real images`` and ``CLONE images``. Its metrics are `edge_kurtosis`, and the
    accuracy with which the experiment's model learns to tell a clone from real images. The studies
    after it find the WGAN's samples ready. ``cost`` counts the WGAN's steps.
    """

    def prepare(self, options: ReproduceOptions) -> Work:
        runner, seeds = self._runner(options), self._seeds(options)
        name = runner.datasets().image_wgan_name

        def run_all(studies: Path, _: SharedExecutor, overwrite: bool) -> Outcome:
            if overwrite:
                shared_path(studies, name).unlink(missing_ok=True)
            runner.shared = studies
            datasets = runner.datasets()
            return Outcome(pd.concat(_measure(datasets, runner.experiment, each) for each in seeds))

        return Work(
            setup=self._facts(options, runner.experiment.training.steps)["setup"],
            runs=1,
            seconds=self.cost[0] + self.cost[1] * runner.settings.generator_steps / 1000,
            kept=lambda studies: shared_path(studies, name).exists(),
            run=run_all,
        )


def edge_kurtosis(images: Floats) -> float:
    """Return the excess kurtosis of the differences in brightness between neighbours in a row.

    It is 0 for Gaussian images, and high for real ones, which have flat areas and sharp edges.

    >>> round(edge_kurtosis(np.random.default_rng(0).normal(size=(1000, 3, 8, 8))))
    0
    """
    differences = np.diff(images.mean(axis=1)).reshape(-1, 1)
    second, fourth = (moments.cumulant(differences, order=order).item() for order in (2, 4))
    return float(fourth / second**2)


def _kurtoses(images: Floats) -> dict[str, float]:
    """A few images of high contrast can rule the kurtosis, unless each is standardised."""
    contrast = images.std(axis=(1, 2, 3), keepdims=True).clip(1e-6)
    return {
        KURTOSIS: edge_kurtosis(images),
        COLUMN_KURTOSIS: edge_kurtosis(images.swapaxes(2, 3)),
        OWN_KURTOSIS: edge_kurtosis(images / contrast),
    }


class _Detection(Task):
    """Real or clone? A fifth of the images are held out."""

    description = "real images and a clone"
    class_names, attribute_names, aligned = ("real", "clone"), ("all",), False

    def __init__(self, real: Floats, clone: Floats) -> None:
        self.input_shape = real.shape[1:]
        x = np.stack([real, clone], axis=1).reshape(-1, *self.input_shape)
        y = np.arange(len(x)) % 2
        self._rows, self._held_out = Examples(x, y, np.zeros_like(y)), 2 * (len(real) // 5)

    @property
    def train(self) -> Examples:
        return self._rows.take(slice(self._held_out, None))

    @property
    def evaluation(self) -> Examples:
        return self._rows.take(slice(self._held_out))


def _measure(datasets: CloneDatasets, experiment: Experiment, seed: int) -> pd.DataFrame:
    rng = stream(seed, "realism")
    sets = {REAL: datasets.task(REAL, seed).evaluation}
    sets |= {name: datasets.drawn(name, seed) for name in datasets.settings.train_on}
    count = min(map(len, sets.values()))
    images = {name: rows.inputs(rng.permutation(len(rows))[:count]) for name, rows in sets.items()}
    found = {name: _kurtoses(x) for name, x in images.items()}
    for name in datasets.settings.train_on:
        task = _Detection(images[REAL], images[name])
        run = Runner(experiment.model_copy(update={"seed": seed}), task=task).in_memory()
        found[name][DETECTED] = run.final["mean_group_accuracy"]
    rows = ({"variant": f"{name} images", **metrics} for name, metrics in found.items())
    return pd.DataFrame(rows).assign(seed=seed, step=0)
