"""A study is the experiment behind some findings: a sweep, `orders`, or a calculation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from shortcutlab._core.errors import InputError
from shortcutlab._core.progress import show_progress
from shortcutlab.findings.options import ReproduceOptions
from shortcutlab.ordering.runner import OrdersRunner
from shortcutlab.ordering.settings import REAL, OrdersSettings
from shortcutlab.ordering.store import RUNS as ORDERS_RUNS
from shortcutlab.runs.loading import RawConfig, read_config
from shortcutlab.runs.results import Run
from shortcutlab.stats.metrics import correlation
from shortcutlab.sweeps import store
from shortcutlab.sweeps.grid import expand
from shortcutlab.sweeps.sweeper import Sweeper
from shortcutlab.sweeps.workers import SharedExecutor

QUICK_SEEDS = 3

Table = Mapping[str, Any]
Derivation = Callable[[Run], Mapping[str, Any]]


@dataclass(frozen=True)
class Outcome:
    """Curves by ``variant``, ``seed`` and ``step``; each variant's task; and what went wrong."""

    curves: pd.DataFrame
    tasks: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Work:
    """A study that has been checked and can start.

    Attributes:
        folder: Where its runs are kept, within the folder of studies; None if it keeps none.
        seconds: What one run takes on one core.
        kept: Counts the finished runs in that folder.
        carry_out: Takes that folder, the workers, whether to overwrite, and whether to show
            progress.
    """

    setup: str
    folder: str | None
    runs: int
    seconds: float
    is_parallel: bool = False
    kept: Callable[[Path], int] = lambda _: 0
    carry_out: Callable[[Path, SharedExecutor, bool, bool], Outcome]


@dataclass(frozen=True, kw_only=True, eq=False)
class Study(ABC):
    """An experiment, before it is fitted to the user's conditions.

    Attributes:
        name: Names its folder.
        setup: The task and the model, in a sentence.
        stand_in: A study with the same variants that needs no data, for when they are missing.
    """

    name: str
    setup: str
    seeds: int
    stand_in: "Study | None" = None

    @abstractmethod
    def prepare(self, conditions: ReproduceOptions) -> Work:
        """Check the study. Raises `Unavailable` if the conditions lack something."""

    def _seeds(self, conditions: ReproduceOptions) -> int:
        return min(self.seeds, QUICK_SEEDS) if conditions.quick else self.seeds


@dataclass(frozen=True, kw_only=True, eq=False)
class _Training(Study):
    """Runs of a preset.

    Attributes:
        settings: Changes to the preset, by dotted key.
        quick: Further changes for the quick form.
        cost: Seconds on one core for each run, and for each thousand of its steps.
        extra: The extra of the package that the runs need.
    """

    preset: str
    settings: Table = field(default_factory=dict)
    quick: Table = field(default_factory=dict)
    cost: tuple[float, float]
    extra: str | None = None

    def _config(self, conditions: ReproduceOptions, own: Table) -> RawConfig:
        changes = {"name": self.name, **self.settings, **(self.quick if conditions.quick else {})}
        if self.extra and conditions.device:
            changes["training.device"] = conditions.device
        table = read_config(self.preset).changed({**changes, **own}).table
        return RawConfig(conditions.meet(table, self.extra), Path())

    def _facts(self, conditions: ReproduceOptions, steps: int) -> dict[str, Any]:
        return {
            "setup": f"{self.setup} {steps:,} steps, {self._seeds(conditions)} seeds.",
            "seconds": self.cost[0] + self.cost[1] * steps / 1000,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class SweepStudy(_Training):
    """A sweep of ``variants`` × seeds. ``derived`` adds metrics from a run's traces and weights."""

    variants: Mapping[str, Table]
    derived: Sequence[Derivation] = ()

    def prepare(self, conditions: ReproduceOptions) -> Work:
        lists = {
            "variant": [{"label": label, **changes} for label, changes in self.variants.items()],
            "seed": list(range(self._seeds(conditions))),
        }
        grid = expand(self._config(conditions, {"sweep": lists}), {})
        sweeper = Sweeper(grid)
        sweep = sweeper.sweep
        keys = {row.key for row in sweep.rows}  # Two variants may come to the same runs.

        def kept(folder: Path) -> int:
            return sum(bool(store.find_run(folder / store.RUNS, key)) for key in keys)

        def carry_out(folder: Path, place: SharedExecutor, overwrite: bool, shown: bool) -> Outcome:
            with show_progress(len(sweep.rows), unit="run", shown=shown) as advance:
                sweeper.carry_out(place, folder, overwrite=overwrite, progress=advance)
            with store.locked(folder):
                store.save_plan(sweep, folder)
                store.save_table(sweep, folder)
            curves = []
            tasks: dict[str, str] = {}
            for index, row in enumerate(sweep.rows):
                if row.run is not None and row.status == "done":
                    run = sweep.run(index) if self.derived else row.run
                    variant = row.settings["variant"]
                    curves.append(self._curves(run).assign(variant=variant, seed=row.seed))
                    tasks.setdefault(variant, run.task["description"])
            failures = [row.failure for row in sweep.rows if row.failure]
            return Outcome(pd.concat(curves) if curves else pd.DataFrame(), tasks, failures)

        return Work(
            **self._facts(conditions, grid.points[0].experiment.training.steps),
            folder=self.name,
            runs=len(keys),
            is_parallel=True,
            kept=kept,
            carry_out=carry_out,
        )

    def _curves(self, run: Run) -> pd.DataFrame:
        # A constant answer correlates with a biased core, but not once the groups weigh equally.
        metrics = {"balanced_core": correlation(run.history["mean_group_accuracy"])}
        for derive in self.derived:
            metrics |= derive(run)
        return run.history.assign(**metrics)


@dataclass(frozen=True, kw_only=True, eq=False)
class OrdersStudy(_Training):
    """`orders`, whose variants are ``real``, ``trained on CLONE`` and ``tested on CLONE``."""

    def prepare(self, conditions: ReproduceOptions) -> Work:
        config = self._config(conditions, {"orders.seeds": self._seeds(conditions)})
        runner = OrdersRunner(config.check(), OrdersSettings.parse(config.table["orders"]))
        steps, seeds = runner.experiment.training.steps, range(runner.settings.seeds)
        names = [f"{name}.{seed}" for name in (REAL, *runner.settings.train_on) for seed in seeds]

        def kept(folder: Path) -> int:
            return sum(bool(store.find_run(folder / ORDERS_RUNS, name)) for name in names)

        def carry_out(folder: Path, _: SharedExecutor, overwrite: bool, shown: bool) -> Outcome:
            with show_progress(runner.steps, shown=shown) as advance:
                try:
                    result = runner.in_folder(folder, overwrite=overwrite, progress=advance)
                except InputError as error:
                    return Outcome(pd.DataFrame(), failures=[str(error)])
            trained, tested = result.curves["trained_on"], result.curves["tested_on"]
            variant = ("trained on " + trained).where(trained != REAL, "tested on " + tested)
            return Outcome(
                result.curves.assign(variant=variant.replace(f"tested on {REAL}", REAL)),
                {REAL: result.task["description"]},
                ["Training diverged." for run in result.runs if run["status"] == "diverged"],
            )

        return Work(
            **self._facts(conditions, steps),
            folder=f"{self.name}-{runner.fingerprint[:8]}",
            runs=len(names),
            kept=kept,
            carry_out=carry_out,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Calculation(Study):
    """A function from a seed to curves, too brief to be worth keeping. ``cost`` is its seconds."""

    function: Callable[[int], pd.DataFrame]
    cost: float

    def prepare(self, conditions: ReproduceOptions) -> Work:
        seeds = self._seeds(conditions)

        def carry_out(*_: object) -> Outcome:
            return Outcome(
                pd.concat(self.function(seed).assign(seed=seed) for seed in range(seeds))
            )

        setup = f"{self.setup} {seeds} seeds."
        return Work(setup=setup, folder=None, runs=seeds, seconds=self.cost, carry_out=carry_out)
