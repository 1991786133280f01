"""Carry out `orders`: one ordinary run for each seed, on the real data and on each clone."""

import json
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from shortcutlab._core.claims import how_to_resume
from shortcutlab._core.errors import InputError, require
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.progress import Progress
from shortcutlab.ordering import store
from shortcutlab.ordering.datasets import (
    CloneDatasets,
    check_test_rows,
    profile_of,
    training_rows,
)
from shortcutlab.ordering.own_images import read_clone
from shortcutlab.ordering.results import CURVE_COLUMNS, Orders
from shortcutlab.ordering.settings import BALANCED, REAL, WGAN, OrdersSettings
from shortcutlab.probes.statistics import metric_name
from shortcutlab.runs import store as run_store
from shortcutlab.runs.results import ENDED, Run, describe_task
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment
from shortcutlab.tasks import Task

if TYPE_CHECKING:
    from torch import nn


class OrdersRunner:
    """One `orders` experiment. Bad input is refused before anything is written.

    The experiment's seed decides the data, and each run's seed its weights, batches and clone.
    """

    def __init__(
        self,
        experiment: Experiment,
        settings: OrdersSettings,
        *,
        task: Task | None = None,
        module: "nn.Module | None" = None,
    ) -> None:
        _check_trainable(experiment, settings)
        self.experiment, self.settings, self._module = experiment, settings, module
        self._task = task or experiment.task.build(experiment.seed)
        training_rows(self._task, experiment.seed)
        check_test_rows(self._task, settings)
        labels = getattr(experiment.task, "classes", None)
        enough = max(experiment.training.steps * experiment.training.batch_size, settings.rows)
        self._own = {
            name: read_clone(name, parts, self._task, labels=labels, enough=enough)
            for name, parts in settings.images.items()
        }
        first = Runner(self._one(REAL, experiment.seed), task=self._task, module=module)
        # These change no run, so a folder serves again when they change.
        deciding = settings.model_dump(exclude={"seeds", "tolerance", "images"})
        own = [part for name, rows in self._own.items() for part in (name, rows.x, rows.y)]
        self.fingerprint = digest_of(first.fingerprint, json.dumps(deciding, sort_keys=True), *own)
        seeds = range(experiment.seed, experiment.seed + settings.seeds)
        self._plan = [(name, seed) for seed in seeds for name in (REAL, *settings.train_on)]
        self.steps = len(self._plan) * experiment.training.steps

    def in_folder(
        self,
        directory: Path,
        *,
        overwrite: bool = False,
        progress: Progress = lambda *_: None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> Orders:
        """Carry out the runs that ``directory`` lacks, saving the results after each."""
        with store.claim(directory, self.fingerprint, overwrite=overwrite) as earlier:
            result = self._empty_result(earlier)
            if earlier is None:
                store.save_orders(result, directory)
            seed, cache = self.experiment.seed, directory / store.CACHE
            datasets = CloneDatasets(
                self._task, self.settings, self._own, seed=seed, cache=cache, notify=notify
            )
            try:
                if not result.samples:
                    self._survey(result, datasets, notify)
                    store.save_orders(result, directory)
                self._train(result, datasets, directory, progress)
            except KeyboardInterrupt:
                notify(f"Stopped. {how_to_resume(directory, overwrite=overwrite)}")
                raise
            except Exception:
                if not ((earlier and earlier.runs) or store.holds_training(directory)):
                    store.clear(directory)  # Nothing is lost, and the mended command may have it.
                raise
            statuses = {run["status"] for run in result.runs}
            result.status = "diverged" if "diverged" in statuses else "done"
            store.save_orders(result, directory)
            shutil.rmtree(cache, ignore_errors=True)
            return result

    def _survey(
        self, result: Orders, datasets: CloneDatasets, notify: Callable[[str], None]
    ) -> None:
        if self.settings.profile:
            notify("Measuring the complexity profile.")
            try:
                result.profile = profile_of(self._task, self.experiment.seed)
            except InputError as error:
                warnings.warn(f"There is no complexity profile. {error}", stacklevel=2)
        result.matches, result.samples = datasets.survey()

    def _train(
        self, result: Orders, datasets: CloneDatasets, directory: Path, progress: Progress
    ) -> None:
        curves = []
        for index, (name, seed) in enumerate(self._plan):
            folder = directory / store.RUNS / f"{name}.{seed}"
            before = index * self.experiment.training.steps
            run = earlier = _ended_run(folder)
            if run is None:
                task = datasets.task(name, seed, digest_of(self.fingerprint, name, seed))
                probes = datasets.probes if name == REAL else []
                runner = Runner(
                    self._one(name, seed), task=task, module=self._module, probes=probes
                )
                run = runner.in_folder(folder, progress=_counted_from(before, progress))
            result.versions |= run.versions
            result.runs.append(
                {"trained_on": name, "seed": seed, "status": run.status, "seconds": run.seconds}
            )
            if run.status == "done":
                curves += self._curves(run, name, seed)
                result.curves = pd.concat(curves, ignore_index=True)
            if earlier is None:
                store.save_orders(result, directory)

    def _one(self, name: str, seed: int) -> Experiment:
        """Return the experiment of one run, which has the optional probes only if asked."""
        include = (self.experiment.probes.include or []) if name == REAL else []
        probes = self.experiment.probes.model_copy(update={"include": include})
        return self.experiment.model_copy(update={"seed": seed, "probes": probes})

    def _curves(self, run: Run, name: str, seed: int) -> list[pd.DataFrame]:
        metrics = {REAL: "training_weighted_accuracy"}
        if len(self._task.attribute_names) > 1:
            metrics[BALANCED] = "mean_group_accuracy"
        if name == REAL:
            metrics |= {tested: metric_name(tested) for tested in self.settings.test_on}
        steps = run.history["step"]
        rows = [(name, tested, seed, steps, run.history[key]) for tested, key in metrics.items()]
        return [pd.DataFrame(dict(zip(CURVE_COLUMNS, row, strict=True))) for row in rows]

    def _empty_result(self, earlier: Orders | None) -> Orders:
        orders = self.settings.model_dump(mode="json", exclude_none=True)
        result = Orders(
            name=self.experiment.name,
            fingerprint=self.fingerprint,
            specification={**self.experiment.as_table(), "orders": orders},
            task=describe_task(self._task)[0],
            versions={},
        )
        if earlier is not None:
            result.profile, result.matches = earlier.profile, earlier.matches
            result.samples = earlier.samples
        return result


def _check_trainable(experiment: Experiment, settings: OrdersSettings) -> None:
    if experiment.method.name != "erm":
        raise InputError("orders studies plain training. Remove the [method] table.")
    if settings.train_on and experiment.training.backend == "compiled":
        raise InputError(
            "The compiled backend takes only ±1 inputs, so it cannot train on clones. "
            "Remove training.backend, or set orders.train_on to []."
        )
    if settings.train_on or WGAN in settings.test_on:
        require("torch", extra="torch", purpose="Training on clones")


def _ended_run(folder: Path) -> Run | None:
    if not (folder / run_store.DOCUMENT).is_file():
        return None
    run = run_store.load_run(folder)
    return run if run.status in ENDED else None


def _counted_from(before: int, progress: Progress) -> Progress:
    return lambda step, _: progress(before + step, {})
