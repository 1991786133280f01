"""Run a grid: skip what is finished, hand out the rest, and store each run as it ends."""

import json
import logging
import os
from collections import Counter
from contextlib import closing
from functools import cache
from pathlib import Path

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError, check_choice
from shortcutlab._core.folders import ResultFolder
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.storage import to_json
from shortcutlab.probes.kinds import custom_metrics
from shortcutlab.runs import reuse
from shortcutlab.runs.inputs import FileHashes
from shortcutlab.runs.key import run_key
from shortcutlab.runs.results import Run
from shortcutlab.runs.specification import Experiment
from shortcutlab.sweeps import store
from shortcutlab.sweeps.dispatch import Dispatcher, Job
from shortcutlab.sweeps.grid import Grid
from shortcutlab.sweeps.results import METRICS, OWN_COLUMNS, Row, Sweep
from shortcutlab.sweeps.workers import ExecutorConfig, SharedExecutor

log = logging.getLogger(__name__)


class Sweeper:
    """One sweep, to be run once. Bad input is refused before anything is written."""

    def __init__(
        self,
        grid: Grid,
        *,
        metric: str = METRICS[0],
        baseline: str | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> None:
        has_probes = all(point.experiment.probes.custom for point in grid.points)
        if not (has_probes and custom_metrics([metric]) and metric not in OWN_COLUMNS):
            check_choice("metric", metric, METRICS)
        keys = [axis.key for axis in grid.axes]
        if taken := set(keys) & {*OWN_COLUMNS, *METRICS}:
            raise InputError(f"The table has a column {min(taken)!r} of its own. Rename the list.")
        self._hashes = FileHashes(out)
        self._hub_names: dict[str, str | None] = {}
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

    def run(
        self, executor: ExecutorConfig | SharedExecutor, out: Path | None, *, overwrite: bool
    ) -> None:
        """Fill in `sweep`, skipping the runs that ``out`` has. Without it, runs stay in memory."""
        if out is None:
            self._run(list(self._jobs.values()), executor, None)
            return
        folder = self.folder(out, overwrite=overwrite)
        store.check_folder(folder, overwrite=overwrite)
        again = [name for name, job in self._jobs.items() if overwrite or job.key.unknown]
        if again and folder.path.exists():
            store.begin_replacing(folder, again)
        jobs = [job for job in self._jobs.values() if not self._is_stored(job, folder)]
        self._tell_of_reuse(out)
        if jobs:
            self._run(jobs, executor, folder)
        store.end_replacing(self.sweep, folder)

    def _run(
        self,
        jobs: list[Job],
        executor: ExecutorConfig | SharedExecutor,
        folder: ResultFolder | None,
    ) -> None:
        with executor.opened(len(jobs)) as workers:
            if folder is not None:
                store.save_plan(self.sweep, folder)
            # Another sweep may finish a job before its turn comes.
            wanted = (job for job in jobs if folder is None or not self._is_stored(job, folder))
            with closing(Dispatcher(workers, self._hashes).results(wanted)) as results:
                for job, result in results:
                    if folder is not None and isinstance(result, Run):
                        result = store.keep_run(folder, job.key.name, result)
                    self._record(job, result)

    def _is_stored(self, job: Job, folder: ResultFolder) -> bool:
        if run := store.find_run(folder.path, job.key.name):
            self._record(job, run, cached=True)
        return run is not None

    def count_stored(self, out: Path) -> int:
        """Return how many rows have their run in ``out``."""
        return sum(bool(row.run or store.find_run(out, row.key)) for row in self.sweep.rows)

    def folder(self, out: Path, *, overwrite: bool) -> ResultFolder:
        sets = {files for job in self._jobs.values() for files in job.key.file_sets}
        inputs = (path for files in sets for path in files.stamps)
        return ResultFolder(out, store.FORMAT, overwrite=overwrite, inputs=inputs, wait=True)

    def _tell_of_reuse(self, out: Path) -> None:
        reused = [(row.key, row.run) for row in self.sweep.rows if row.cached and row.run]
        if not reused:
            return
        counts = f"{len(reused):,} of {len(self.sweep.rows):,}"
        log.info("%s runs are already in %s.", counts, out)
        changes, versions = [], cache(reuse.current_versions)
        for name, run in reused:
            libraries = frozenset(self._jobs[name].key.libraries)
            current = versions(run.backend, self._hub_names[name], libraries)
            changes += reuse.differences(run.versions, current)
        has_code = any(self._jobs[name].key.has_users_code for name, _ in reused)
        reuse.warn_of_reuse(out, changes, has_users_code=has_code)

    def _row(self, settings: dict[str, object], experiment: Experiment) -> Row:
        table = experiment.as_table()
        settings = json.loads(to_json(settings))  # As they will be when read back.
        try:
            key = run_key(experiment, hashes=self._hashes)
        except (InputError, OSError) as error:
            self._ended += 1
            name = digest_of(json.dumps(table, sort_keys=True))[:16]
            return Row(settings=settings, seed=experiment.seed, key=name, error=str(error))
        row = Row(settings=settings, seed=experiment.seed, key=key.name)
        self._jobs.setdefault(key.name, Job(table, key, key.digest))
        self._hub_names[key.name] = experiment.model.hub_name
        self._rows.setdefault(key.name, []).append(row)
        return row

    def _record(self, job: Job, result: Run | str, *, cached: bool = False) -> None:
        if isinstance(result, Run) and result.status == "done":
            # Only a run can tell what a user's probe reports. It is stored by now.
            check_choice("metric", self.sweep.metric, [*METRICS, *custom_metrics(result.final)])
        for row in self._rows[job.key.name]:
            row.run, row.error = (result, None) if isinstance(result, Run) else (None, result)
            row.cached = cached
            self._ended += 1
        logs.progress(self._ended, len(self.sweep.rows), "run")

    def _plainest_entry(self, grid: Grid) -> str:
        """Return the first entry that is ERM on the task that most share, or else the first."""
        entries = next(iter(self.sweep.cells.values()))
        experiments = dict(zip(self.sweep.rows, (p.experiment for p in grid.points), strict=True))
        first = {entry: experiments[rows[0]] for entry, rows in entries.items()}
        tasks = {entry: repr(experiment.task) for entry, experiment in first.items()}
        shared = Counter(tasks.values())
        return min(first, key=lambda e: (first[e].method.name != "erm", -shared[tasks[e]]))
