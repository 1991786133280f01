"""A study is the experiment behind some findings: a sweep, `orders`, or a calculation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from shortcutlab._core.errors import InputError, WriteError
from shortcutlab.findings.options import ReproduceOptions, Unavailable
from shortcutlab.ordering.runner import OrdersRunner
from shortcutlab.ordering.settings import REAL, OrdersSettings
from shortcutlab.runs.loading import RawConfig, read_config
from shortcutlab.runs.results import Run
from shortcutlab.runs.store import load_run
from shortcutlab.stats.metrics import correlation
from shortcutlab.sweeps import store
from shortcutlab.sweeps.grid import expand
from shortcutlab.sweeps.processes import WorkerDied
from shortcutlab.sweeps.results import Row
from shortcutlab.sweeps.sweeper import Sweeper
from shortcutlab.sweeps.workers import SharedExecutor

QUICK_SEEDS = 3
FIRST_SEED = 1000  # Rules are developed on lower seeds, and the quick form counts from 0.
LATER_SEED = 2000  # For a study whose rules or size changed after its first seeds had been seen.
FOURTH_SEED = 4000  # For one that changed three times.

Table = Mapping[str, Any]
Derivation = Callable[[Run], Mapping[str, Any]]


@dataclass(frozen=True)
class Outcome:
    """Curves by ``variant``, ``seed`` and ``step``; each variant's task; what went wrong.

    ``folder`` is where the runs are kept, within the folder of studies, if any are.
    """

    curves: pd.DataFrame
    tasks: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    folder: str | None = None


@dataclass(frozen=True, kw_only=True)
class Work:
    """A study that has been checked and can start.

    Attributes:
        seconds: What one run takes on one core.
        kept: Counts the finished runs in the folder of studies.
        run: Takes that folder, the workers, and whether to overwrite.
    """

    setup: str
    runs: int
    seconds: float
    is_parallel: bool = False
    kept: Callable[[Path], int] = lambda _: 0
    run: Callable[[Path, SharedExecutor, bool], Outcome]


@dataclass(frozen=True, kw_only=True, eq=False)
class Study(ABC):
    """An experiment, before it is fitted to the user's options.

    Attributes:
        name: Names its folder.
        setup: The task and the model, in a sentence.
        first_seed: Where a full run's seeds start.
        quick_seeds: The most seeds of the quick form, where even a brief run is slow.
        paper_size: The same variants with the source's network, if this study has a smaller one.
        stand_in: A study with the same variants that needs no data, for when they are missing.
    """

    name: str
    setup: str
    seeds: int
    first_seed: int = FIRST_SEED
    quick_seeds: int = QUICK_SEEDS
    paper_size: "Study | None" = None
    stand_in: "Study | None" = None

    @abstractmethod
    def prepare(self, options: ReproduceOptions) -> Work:
        """Check the study. Raises `Unavailable` if the options lack something."""

    def _seeds(self, options: ReproduceOptions) -> range:
        if options.quick:
            return range(min(self.seeds, self.quick_seeds, QUICK_SEEDS))
        return range(self.first_seed, self.first_seed + self.seeds)

    def _seeds_in_words(self, options: ReproduceOptions) -> str:
        seeds = self._seeds(options)
        return f"{len(seeds)} seeds from {seeds.start}"


@dataclass(frozen=True, kw_only=True, eq=False)
class _Training(Study):
    """Runs of a preset.

    Attributes:
        settings: Changes to the preset, by dotted key.
        quick: Further changes for the quick form.
        quick_setup: A sentence on those, if they make ``setup`` untrue.
        cost: Seconds on one core for each run, and for each thousand of its steps.
        quick_cost: Seconds for a run of the quick form, if that has less data or smaller images.
        usual_steps: The mean length of a run, if runs end before their last step.
        extra: The extra of the package that the runs need.
    """

    preset: str
    settings: Table = field(default_factory=dict)
    quick: Table = field(default_factory=dict)
    quick_setup: str = ""
    cost: tuple[float, float]
    quick_cost: float | None = None
    usual_steps: int | None = None
    extra: str | None = None

    def _config(self, options: ReproduceOptions, own: Table) -> RawConfig:
        changes = {"name": self.name, **self.settings, **(self.quick if options.quick else {})}
        if self.extra and options.device:
            changes["training.device"] = options.device
        table = read_config(self.preset).changed({**changes, **own}).table
        return RawConfig(options.meet(table, self.extra), Path())

    def _facts(self, options: ReproduceOptions, steps: int) -> dict[str, Any]:
        setup = f"{self.setup} {self.quick_setup}".rstrip() if options.quick else self.setup
        seconds = self.cost[0] + self.cost[1] * min(steps, self.usual_steps or steps) / 1000
        return {
            "setup": f"{setup} {steps:,} steps, {self._seeds_in_words(options)}.",
            "seconds": self.quick_cost if options.quick and self.quick_cost else seconds,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class SweepStudy(_Training):
    """A sweep of ``variants`` × seeds. ``derived`` adds metrics from a run's traces and weights."""

    variants: Mapping[str, Table]
    derived: Sequence[Derivation] = ()

    def prepare(self, options: ReproduceOptions) -> Work:
        lists = {
            "variant": [{"label": label, **changes} for label, changes in self.variants.items()],
            "seed": list(self._seeds(options)),
        }
        grid = expand(self._config(options, {"sweep": lists}), {})
        sweeper = Sweeper(grid)
        sweep = sweeper.sweep
        keys = {row.key for row in sweep.rows}  # Two variants may come to the same runs.

        def kept(studies: Path) -> int:
            return sum(bool(store.find_run(studies / self.name, key)) for key in keys)

        def run_all(studies: Path, workers: SharedExecutor, overwrite: bool) -> Outcome:
            sweeper.run(workers, studies / self.name, overwrite=overwrite)
            folder = sweeper.folder(studies / self.name, overwrite=overwrite)
            store.save_sweep(sweep, folder, store.write_table)
            return self._outcome(sweep.rows, workers)

        return Work(
            **self._facts(options, grid.points[0].experiment.training.steps),
            runs=len(keys),
            is_parallel=True,
            kept=kept,
            run=run_all,
        )

    def _outcome(self, rows: Sequence[Row], workers: SharedExecutor) -> Outcome:
        done = [(row, row.run) for row in rows if row.run is not None and row.status == "done"]
        folders = [run.directory for _, run in done if self.derived and run.directory]
        try:
            found = workers.map_paths(partial(_derived_metrics, self.derived), folders)
        except WorkerDied as error:
            return Outcome(pd.DataFrame(), {}, [f"Measuring a run failed: {error}"], self.name)
        derived: dict[Path | None, dict[str, Any]] = dict(zip(folders, found, strict=True))
        curves = [
            run.history.assign(
                # A constant answer correlates with a biased core, unless the groups weigh equally.
                balanced_core=correlation(run.history["mean_group_accuracy"]),
                **derived.get(run.directory, {}),
                variant=row.settings["variant"],
                seed=row.seed,
            )
            for row, run in done
        ]
        tasks: dict[str, str] = {}
        for row, run in done:
            tasks.setdefault(row.settings["variant"], run.task["description"])
        failures = [row.failure for row in rows if row.failure]
        return Outcome(pd.concat(curves) if curves else pd.DataFrame(), tasks, failures, self.name)


def _derived_metrics(derivations: Sequence[Derivation], folder: Path) -> dict[str, Any]:
    run = load_run(folder)
    return {name: value for derive in derivations for name, value in derive(run).items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class OrdersStudy(_Training):
    """`orders`, whose variants are ``real``, ``trained on CLONE`` and ``tested on CLONE``.

    Each variant's name starts with ``prefix``. Studies of the same data share a convolutional WGAN.
    """

    prefix: str = ""

    def _runner(self, options: ReproduceOptions) -> OrdersRunner:
        seeds = self._seeds(options)
        config = self._config(options, {"seed": seeds.start, "orders.seeds": len(seeds)})
        try:
            return OrdersRunner(config.check(), OrdersSettings.parse(config.table["orders"]))
        except InputError as error:
            if self.extra == "pretrained":  # Weights that cannot be had stop no other study.
                raise Unavailable(str(error)) from error
            raise

    def prepare(self, options: ReproduceOptions) -> Work:
        runner = self._runner(options)
        steps = runner.experiment.training.steps

        def kept(studies: Path) -> int:
            return len(runner.finished(runner.identity.default_folder(studies, self.name)))

        def run_all(studies: Path, workers: SharedExecutor, overwrite: bool) -> Outcome:
            path, runner.shared = runner.identity.default_folder(studies, self.name), studies
            try:
                result = runner.in_folder(workers, path, overwrite=overwrite)
            except WriteError:
                raise
            except InputError as error:
                return Outcome(pd.DataFrame(), failures=[str(error)], folder=path.name)
            trained, tested = result.curves["trained_on"], result.curves["tested_on"]
            variant = ("trained on " + trained).where(trained != REAL, "tested on " + tested)
            return Outcome(
                result.curves.assign(
                    variant=self.prefix + variant.replace(f"tested on {REAL}", REAL)
                ),
                {self.prefix + REAL: result.task["description"]},
                ["Training diverged." for run in result.runs if run["status"] == "diverged"],
                path.name,
            )

        return Work(
            **self._facts(options, steps),
            runs=len(runner.plan),
            is_parallel=True,
            kept=kept,
            run=run_all,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Calculation(Study):
    """A function from a seed to curves, too brief to be worth keeping. ``cost`` is its seconds."""

    function: Callable[[int], pd.DataFrame]
    cost: float

    def prepare(self, options: ReproduceOptions) -> Work:
        seeds = self._seeds(options)

        def run_all(*_: object) -> Outcome:
            return Outcome(pd.concat(self.function(seed).assign(seed=seed) for seed in seeds))

        setup = f"{self.setup} {self._seeds_in_words(options)}." if self.seeds > 1 else self.setup
        return Work(setup=setup, runs=len(seeds), seconds=self.cost, run=run_all)
