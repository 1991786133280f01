"""`shortcutlab.sweep`."""

import numbers
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.progress import is_watched, notifier, show_progress
from shortcutlab._core.storage import check_overwrite
from shortcutlab.runs.loading import Source, read_config
from shortcutlab.sweeps import store
from shortcutlab.sweeps.grid import MAX_RUNS, Grid, expand
from shortcutlab.sweeps.results import Sweep
from shortcutlab.sweeps.sweeper import Sweeper
from shortcutlab.sweeps.workers import ExecutorConfig


def sweep(
    experiment: Source,
    *,
    over: Mapping[str, Any] | None = None,
    seeds: int | Iterable[int] | None = None,
    settings: Mapping[str, Any] | None = None,
    metric: str = "core_correlation",
    baseline: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Sweep:
    """Run an experiment for every combination of some settings and seeds.

    Every combination is checked first. A run that then fails is a row with its error.

    Args:
        experiment: A preset's name, a TOML file, or a dict of the same tables.
        over: Lists by dotted key, which join or replace those of the ``[sweep]`` table.
        seeds: The seeds, or how many of 0, 1, 2, ….
        settings: Replaces settings by dotted key, in every run.
        metric: What the leaderboard ranks by: ``"core_correlation"``,
            ``"worst_group_accuracy"`` or ``"mean_group_accuracy"``.
        baseline: The entry that the others are compared with. The default is ERM, or the first.
        jobs: The number of local processes. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use in their place.
        executor: Any `concurrent.futures.Executor`, to use in their place. It is left open.
        out: A folder for the runs, the table and the report. Runs that it already holds are not
            repeated. Without one, nothing is written.
        overwrite: Repeat the runs that ``out`` holds.
        progress: Show progress. By default it shows in a terminal or a notebook.

    >>> small = {"task.spurious": "parity:2", "training.steps": 2000}
    >>> result = sweep("parity", over={"task.strength": [0.5, 0.9]}, seeds=2, settings=small)
    >>> result.table.groupby("task.strength")["spurious_correlation"].min().loc[0.9].item()
    1.0
    """
    check_overwrite(out, overwrite)
    place = ExecutorConfig(jobs, scheduler, executor)
    grid = read_grid(experiment, settings or {}, over=over, seeds=seeds)
    return carry_out(
        Sweeper(grid, metric=metric, baseline=baseline),
        place,
        None if out is None else Path(out).expanduser(),
        overwrite=overwrite,
        shown=is_watched() if progress is None else progress,
    )


def read_grid(
    experiment: Source,
    settings: Mapping[str, Any],
    *,
    over: Mapping[str, Any] | None = None,
    seeds: int | Iterable[int] | None = None,
) -> Grid:
    if not isinstance(over, Mapping | None):
        raise InputError(f'over must be a dict, as in {{"task.noise": [0, 5]}}, not {over!r}.')
    changes = {**settings, **{f"sweep.{key}": values for key, values in (over or {}).items()}}
    if seeds is not None:
        if "sweep.seed" in changes:
            raise InputError("The seeds are given twice. Keep seeds, or the list sweep.seed.")
        if isinstance(seeds, numbers.Number | str):
            seeds = range(check_count("seeds", seeds, least=1, most=MAX_RUNS))
        changes["sweep.seed"] = list(seeds)  # type: ignore[arg-type]
    return expand(read_config(experiment), changes)


def carry_out(
    sweeper: Sweeper, place: ExecutorConfig, directory: Path | None, *, overwrite: bool, shown: bool
) -> Sweep:
    """Carry out a sweep, and write its table and report."""
    result = sweeper.sweep
    notify = notifier(shown)
    try:
        with show_progress(len(result.rows), unit="run", shown=shown) as advance:
            sweeper.carry_out(
                place, directory, overwrite=overwrite, progress=advance, notify=notify
            )
    except KeyboardInterrupt:
        if directory is not None:
            kept = sum(row.run is not None for row in result.rows)
            notify(
                f"Stopped with {kept:,} of {len(result.rows):,} runs in {directory}. "
                f"The same command{' without --overwrite' * overwrite} does the rest."
            )
        raise
    if directory is not None:
        from shortcutlab.sweeps.report import write_sweep_report

        with store.locked(directory):
            store.save_plan(result, directory)
            write_sweep_report(directory, result)
    return result
