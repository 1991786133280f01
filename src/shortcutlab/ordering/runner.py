"""Run `orders`: one ordinary run for each seed, on the real data and on each clone."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError, require
from shortcutlab._core.folders import ResultFolder
from shortcutlab._core.hashing import digest_of
from shortcutlab.ordering import store
from shortcutlab.ordering.datasets import (
    CloneDatasets,
    CloneRun,
    bytes_of,
    check_test_rows,
    check_wgan,
    profile_of,
    training_rows,
)
from shortcutlab.ordering.own_images import read_clone
from shortcutlab.ordering.results import CURVE_COLUMNS, Orders
from shortcutlab.ordering.settings import BALANCED, REAL, OrdersSettings
from shortcutlab.probes.statistics import metric_name
from shortcutlab.runs import legacy
from shortcutlab.runs import store as run_store
from shortcutlab.runs.api import objects_of
from shortcutlab.runs.inputs import FileHashes
from shortcutlab.runs.key import counted_settings, run_key
from shortcutlab.runs.recognition import Identity, check_unchanged
from shortcutlab.runs.results import Run, without_arrays
from shortcutlab.runs.reuse import current_versions
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment
from shortcutlab.sweeps.dispatch import Dispatcher, Job
from shortcutlab.sweeps.workers import ExecutorConfig, SharedExecutor, Workers
from shortcutlab.tasks import Task
from shortcutlab.tasks.settings import varied

if TYPE_CHECKING:
    from torch import nn

_NOT_IN_KEY = ("seeds", "tolerance", "images")  # The first two change no run; images go by content.
_MAX_SENT_BYTES = 2**25  # Workers build a larger task themselves.
_Runs = dict[tuple[str, int], Run]

log = logging.getLogger(__name__)


class OrdersRunner:
    """One `orders` experiment. Bad input is refused before anything is written.

    The experiment's seed decides the data, and each run's seed its weights, batches and clone.

    Attributes:
        plan: What each run trains on, and its seed.
        shared: A folder in which to keep the convolutional WGAN's samples for other experiments.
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
        self.experiment, self.settings = experiment, settings
        self.shared: Path | None = None
        task = task and varied(task, experiment.task, experiment.seed)
        self._given_task, self._module, self._hashes = task, module, FileHashes()
        first = self._one(REAL, experiment.seed)
        key = run_key(first, objects_of(first, task, module), self._hashes)
        self._task = task or experiment.task.build(experiment.seed)
        training_rows(self._task, experiment.seed)
        check_test_rows(self._task, settings)
        check_wgan(self._task, settings)
        labels = getattr(experiment.task, "classes", None)
        enough = max(experiment.training.steps * experiment.training.batch_size, settings.rows)
        self._own = {
            name: read_clone(name, parts, self._task, labels=labels, enough=enough)
            for name, parts in settings.images.items()
        }
        self._first = Runner(first, task=self._task, module=module)
        check_unchanged(key)
        run = self._first.run
        versions = run.versions | current_versions(run.backend, libraries=key.libraries)
        self.identity = Identity(
            store.FORMAT, key, self._extended(key.digest), self._legacy, versions
        )
        seeds = range(experiment.seed, experiment.seed + settings.seeds)
        self.plan = [(name, seed) for seed in seeds for name in (REAL, *settings.train_on)]

    def in_memory(self, executor: ExecutorConfig | SharedExecutor | None) -> Orders:
        """Do every run: on the executor's workers, or without one in this process."""
        result = self._empty_result(None)
        self._fill(result, executor, None)
        return result

    def in_folder(
        self, executor: ExecutorConfig | SharedExecutor | None, out: Path, *, overwrite: bool
    ) -> Orders:
        """Do the runs that ``out`` lacks, and write the report. Old results stay until then."""
        images = (Path(part) for parts in self.settings.images.values() for part in parts)
        inputs = [*self.identity.key.files, *images]
        folder = ResultFolder(out, store.FORMAT, overwrite=overwrite, inputs=inputs)
        folder.check(resume=True)
        with folder.locked():
            target = self.identity.target(folder)
            try:
                result = self._resume(target, executor, overwrite=overwrite)
            except KeyboardInterrupt:
                log.info("Stopped. %s", folder.how_to_resume())
                raise
            from shortcutlab.ordering.report import draw_report

            target.redraw(lambda _: result, draw_report)
            if target is not folder:
                folder.promote_next(nested=store.run_folders(folder))
                store.remove_empty_runs(folder)
        result.directory = folder.path
        return result

    def _resume(
        self,
        folder: ResultFolder,
        executor: ExecutorConfig | SharedExecutor | None,
        *,
        overwrite: bool,
    ) -> Orders:
        earlier = store.load_orders(folder.path) if folder.exists() else None
        result = self._empty_result(earlier)
        if earlier is None:
            for stray in store.run_folders(folder):  # Nothing tells what settings made it.
                if not overwrite:
                    raise folder.taken(store.RUNS, is_ours=True)
                stray.clear()
            store.save_orders(result, folder, keep_cache=False)
        try:
            self._fill(result, executor, folder)
        except Exception:
            if not ((earlier and earlier.runs) or store.holds_training(folder)):
                folder.clear()  # Nothing is lost, and the mended command may have the folder.
                store.remove_empty_runs(folder)
            raise
        store.save_orders(result, folder, keep_cache=False)
        return result

    def _fill(
        self,
        result: Orders,
        executor: ExecutorConfig | SharedExecutor | None,
        folder: ResultFolder | None,
    ) -> None:
        """Complete ``result``, saving it after each run."""
        datasets = self.datasets(folder)
        runs = {} if folder is None else self.finished(folder.path)

        def update(*, save: bool) -> None:
            self._collect(result, runs)
            logs.progress(len(runs), len(self.plan), "run")
            if save and folder is not None:
                store.save_orders(result, folder, keep_cache=True)

        is_new = not result.samples
        if is_new:
            self._survey(result, datasets)
        update(save=is_new)
        if missing := [each for each in self.plan if each not in runs]:
            for which, run in self._train(missing, datasets, executor, folder):
                runs[which] = run
                update(save=True)
        statuses = {run.status for run in runs.values()}
        result.status = "diverged" if "diverged" in statuses else "done"

    def datasets(self, folder: ResultFolder | None = None) -> CloneDatasets:
        """Return the clones and grafts, which keep what is slow to make in ``folder``."""
        cache = (lambda _, make: make()) if folder is None else partial(store.cached, folder)
        shared = None if self.shared is None else partial(store.shared, self.shared)
        seed = self.experiment.seed
        return CloneDatasets(
            self._task, self.settings, self._own, seed=seed, cache=cache, shared=shared
        )

    def finished(self, directory: Path) -> _Runs:
        found = {each: run_store.find_run(store.run_path(directory, *each)) for each in self.plan}
        return {each: run for each, run in found.items() if run is not None}

    def _train(
        self,
        missing: list[tuple[str, int]],
        datasets: CloneDatasets,
        executor: ExecutorConfig | SharedExecutor | None,
        folder: ResultFolder | None,
    ) -> Iterator[tuple[tuple[str, int], Run]]:
        """Yield each run as it ends. One that fails stops the experiment once the others have."""
        is_sent = executor is None or 0 < bytes_of(self._task) <= _MAX_SENT_BYTES
        task = self._task if is_sent else self._given_task
        named: dict[Job, tuple[str, int]] = {}
        failures = []

        def job(name: str, seed: int) -> Job:
            build = CloneRun(datasets, name, task=task, module=self._module)
            made = Job(
                table=self._one(name, seed).as_table(),
                key=self.identity.key,
                fingerprint=digest_of(self.identity.fingerprint, name, seed),
                build=build,
                size=build.size,
                folder=None if folder is None else store.run_path(folder.path, name, seed),
            )
            named[made] = name, seed
            return made

        with (
            nullcontext(Workers()) if executor is None else executor.opened(len(missing)) as workers
        ):
            results = Dispatcher(workers, self._hashes).results(job(*each) for each in missing)
            with closing(results):
                for ended, run in results:
                    name, seed = named.pop(ended)
                    if isinstance(run, str):
                        failures.append(f"The run on {name} with seed {seed} failed. {run}")
                        continue
                    if ended.folder is not None and run.directory is None:
                        own = ResultFolder(ended.folder, run_store.FORMAT, dedicated=True)
                        run_store.save_run(run, own)
                    yield (name, seed), without_arrays(run)
        if failures:
            raise InputError(failures[0])

    def _survey(self, result: Orders, datasets: CloneDatasets) -> None:
        if self.settings.profile:
            log.info("Measuring the complexity profile.")
            try:
                result.profile = profile_of(self._task, self.experiment.seed)
            except InputError as error:
                warnings.warn(f"There is no complexity profile. {error}", stacklevel=2)
        result.matches, result.samples = datasets.survey()

    def _collect(self, result: Orders, runs: _Runs) -> None:
        """Put the runs into ``result`` in the order of the plan, whichever ended first."""
        result.runs, curves = [], []
        for name, seed in (each for each in self.plan if each in runs):
            run = runs[name, seed]
            result.versions |= run.versions
            result.runs.append(
                {"trained_on": name, "seed": seed, "status": run.status, "seconds": run.seconds}
            )
            curves += self._curves(run, name, seed) if run.status == "done" else []
        if curves:
            result.curves = pd.concat(curves, ignore_index=True)

    def _one(self, name: str, seed: int) -> Experiment:
        """Return the experiment of one run, which has the optional probes only if asked."""
        include = (self.experiment.probes.include or []) if name == REAL else []
        options = self.experiment.probes.options if name == REAL else None
        probes = self.experiment.probes.model_copy(update={"include": include, "options": options})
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

    def _extended(self, key: str) -> str:
        """Return a digest of the first run's key and of all that `orders` adds to it."""
        table = {"wgan_steps": None} | counted_settings(self.settings, "orders")
        counted = {name: table[name] for name in table if name not in _NOT_IN_KEY}
        own = [part for name, rows in self._own.items() for part in (name, rows.x, rows.y)]
        return digest_of(key, json.dumps(counted, sort_keys=True), *own)

    def _legacy(self, stored: Mapping[str, Any] | None) -> str:
        return self._extended(legacy.fingerprint(self._first, stored))

    def _empty_result(self, earlier: Orders | None) -> Orders:
        orders = self.settings.model_dump(mode="json", exclude_none=True)
        result = Orders(
            name=self.experiment.name,
            fingerprint=self.identity.fingerprint,
            specification={**self.experiment.as_table(), "orders": orders},
            task=self._first.run.task,
            versions={} if earlier else dict(self.identity.versions),
        )
        if earlier is not None:
            result.profile, result.matches = earlier.profile, earlier.matches
            result.samples = earlier.samples
        return result


def _check_trainable(experiment: Experiment, settings: OrdersSettings) -> None:
    if experiment.method.name != "erm":
        raise InputError("orders studies plain training. Remove the [method] table.")
    if settings.has_wgan:
        require("torch", extra="torch", purpose="A WGAN clone")
