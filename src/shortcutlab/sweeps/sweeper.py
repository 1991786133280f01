"""Carry out a grid: skip what is finished, hand out the rest, and store each run as it ends."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from shortcutlab._core.errors import InputError, check_choice
from shortcutlab._core.progress import Progress
from shortcutlab._core.storage import to_json
from shortcutlab.runs.results import Run
from shortcutlab.runs.specification import Experiment
from shortcutlab.sweeps import store
from shortcutlab.sweeps.dispatch import Dispatcher, Job
from shortcutlab.sweeps.files import FileHashes, key_of
from shortcutlab.sweeps.grid import Grid
from shortcutlab.sweeps.results import METRICS, OWN_COLUMNS, Row, Sweep
from shortcutlab.sweeps.workers import ExecutorConfig, SharedExecutor


class Sweeper:
    """One sweep, to be carried out once. Bad input is refused before anything is written."""

    def __init__(
        self, grid: Grid, *, metric: str = METRICS[0], baseline: str | None = None
    ) -> None:
        check_choice("metric", metric, METRICS)
        keys = [axis.key for axis in grid.axes]
        if taken := set(keys) & {*OWN_COLUMNS, *METRICS}:
            raise InputError(f"The table has a column {min(taken)!r} of its own. Rename the list.")
        self._library = FileHashes()
        self._jobs: dict[str, Job] = {}
        self._rows: dict[str, list[Row]] = {}  # Two combinations may come to the same run.
        self._ended = 0
        rows = [self._row(point.settings, point.experiment) for point in grid.points]
        if not self._jobs:
            raise InputError(str(rows[0].error))
        self.sweep = Sweep(
            name=grid.points[0].experiment.name,
            keys=keys,
            difficulty_keys=[axis.key for axis in grid.axes if axis.sets_difficulty],
            metric=metric,
            baseline="",
            rows=rows,
        )
        self.sweep.baseline = self._plainest_entry(grid) if baseline is None else baseline
        check_choice("baseline", self.sweep.baseline, self.sweep.entries)

    def carry_out(
        self,
        place: ExecutorConfig | SharedExecutor,
        directory: Path | None,
        *,
        overwrite: bool = False,
        progress: Progress = lambda *_: None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        """Fill in `sweep`. Without a ``directory``, its runs stay in memory."""

        def is_wanted(job: Job) -> bool:
            if directory is None or overwrite:
                return True
            if run := store.find_run(directory / store.RUNS, job.key):
                self._record(job, run, progress, cached=True)
            return run is None

        if directory is not None:
            store.check_folder(directory, overwrite=overwrite)
        jobs = list(filter(is_wanted, self._jobs.values()))
        if found := sum(row.cached for row in self.sweep.rows):
            notify(f"{found:,} of {len(self.sweep.rows):,} runs are already in {directory}.")
        if not jobs:
            return
        with place.opened(len(jobs), notify) as workers:
            if directory is not None:
                store.save_plan(self.sweep, directory)
            with closing(Dispatcher(workers, self._library).results(jobs, is_wanted)) as results:
                for job, result in results:
                    if directory is not None and isinstance(result, Run):
                        result = store.keep_run(directory, job.key, result, overwrite=overwrite)
                    self._record(job, result, progress)

    def _row(self, settings: dict[str, object], experiment: Experiment) -> Row:
        table = experiment.as_table()
        settings = json.loads(to_json(settings))  # As they will be when read back.
        try:
            key, files = self._library.identify(table)
        except (InputError, OSError) as error:
            self._ended += 1
            return Row(settings=settings, seed=experiment.seed, key=key_of(table), error=str(error))
        row = Row(settings=settings, seed=experiment.seed, key=key)
        self._jobs.setdefault(key, Job(key, table, files))
        self._rows.setdefault(key, []).append(row)
        return row

    def _record(
        self, job: Job, result: Run | str, progress: Progress, *, cached: bool = False
    ) -> None:
        for row in self._rows[job.key]:
            row.run, row.error = (result, None) if isinstance(result, Run) else (None, result)
            row.cached = cached
            self._ended += 1
        progress(self._ended, {})

    def _plainest_entry(self, grid: Grid) -> str:
        """Return the first entry that is ERM on the task that most share, or else the first."""
        entries = next(iter(self.sweep.cells.values()))
        experiments = dict(zip(self.sweep.rows, (p.experiment for p in grid.points), strict=True))
        first = {entry: experiments[rows[0]] for entry, rows in entries.items()}
        tasks = {entry: repr(experiment.task) for entry, experiment in first.items()}
        shared = Counter(tasks.values())
        return min(first, key=lambda e: (first[e].method.name != "erm", -shared[tasks[e]]))
