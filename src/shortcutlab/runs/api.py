"""`shortcutlab.run`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shortcutlab._core.errors import InputError
from shortcutlab._core.progress import is_watched, notifier, show_progress
from shortcutlab._core.settings import given
from shortcutlab._core.storage import check_overwrite
from shortcutlab.learners.settings import OBJECT
from shortcutlab.methods import Method
from shortcutlab.probes import Probe
from shortcutlab.probes.base import check_probes
from shortcutlab.runs.loading import RawConfig, Source, read_config
from shortcutlab.runs.results import Run
from shortcutlab.runs.runner import Runner
from shortcutlab.runs.specification import Experiment, with_defaults
from shortcutlab.tasks import BooleanTask, ColouredTask, DominoTask, Task
from shortcutlab.tasks.settings import BooleanSettings, DominoSettings

if TYPE_CHECKING:
    from torch import nn


def run(
    experiment: Source | None = None,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    task: Task | None = None,
    model: "nn.Module | None" = None,
    method: Method | str | None = None,
    probes: Sequence[Probe] = (),
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Run:
    """Train a network on a task, and watch it learn each feature.

    Args:
        experiment: A preset's name, a TOML file, or a dict of the same tables.
        seed: Replaces the experiment's seed.
        settings: Replaces settings by dotted key, as in ``{"task.strength": 0.95}``. None restores
            a default.
        task: A task object, in place of the ``[task]`` table.
        model: A PyTorch module, in place of the ``[model]`` table. A copy of it is trained.
        method: A method's name or a method object, in place of the ``[method]`` table.
        probes: More probes: functions from a network to a dict of numbers.
        out: A folder for results, checkpoints and the report. Calling again with the same folder
            resumes the run, or loads it if it had finished. Without one, nothing is written.
        overwrite: Replace whatever run is in ``out``.
        progress: Show progress. By default it shows in a terminal or a notebook.

    >>> result = run("parity", settings={"task.spurious": "parity:2", "training.steps": 2000})
    >>> result.final["spurious_correlation"]
    1.0
    """
    check_overwrite(out, overwrite)
    if experiment is None and task is None:
        raise InputError('Give an experiment, such as "parity", or a task.')
    check_probes(probes)
    table = {"name": method} if isinstance(method, str) else method
    changes = {**given({"method": table}), **(settings or {}), **given({"seed": seed})}
    checked = check_run({} if experiment is None else experiment, changes, task, model)
    runner = Runner(checked, task=task, module=model, probes=probes)
    shown = is_watched() if progress is None else progress
    if out is not None:
        return run_in_folder(runner, Path(out).expanduser(), overwrite=overwrite, shown=shown)
    with show_progress(checked.training.steps, shown=shown) as advance:
        return runner.in_memory(advance)


def run_in_folder(runner: Runner, directory: Path, *, overwrite: bool, shown: bool) -> Run:
    """Carry out or resume a run, and write its report."""
    notify = notifier(shown)
    with show_progress(runner.experiment.training.steps, shown=shown) as advance:
        result = runner.in_folder(directory, overwrite=overwrite, progress=advance, notify=notify)
    from shortcutlab.runs.report import write_run_report

    write_run_report(directory, result)
    return result


def default_directory(name: str, fingerprint: str) -> Path:
    """Return a folder that the same command finds again, and a changed one does not."""
    plain = re.sub(r"[^\w]+", "-", name).strip("-")[:40] or "experiment"
    return Path("runs") / f"{plain}-{fingerprint[:8]}"


def check_run(
    source: Source, changes: Mapping[str, Any], task: Task | None = None, model: object = None
) -> Experiment:
    """Check the experiment of one run. A file may hold other commands' tables; changes may not."""
    for key in given(changes):
        if (table := key.partition(".")[0]) in ("sweep", "orders"):
            raise InputError(f"{key} has no effect on a run. Remove it, or use `{table}`.")
    return check_config(read_config(source), changes, task, model)


def check_config(
    config: RawConfig, changes: Mapping[str, Any], task: Task | None, model: object
) -> Experiment:
    """Check an experiment in which Python objects may stand in for tables."""
    table = dict(config.table)
    if task is not None:
        if not isinstance(task, Task):
            raise InputError(f"task must be a shortcutlab.tasks.Task, not {type(task).__name__}.")
        table["task"] = {"kind": OBJECT}
    if model is not None:
        table["model"] = {"kind": OBJECT}
    config = RawConfig(table, config.folder).changed(changes)
    if isinstance(task, BooleanTask | DominoTask | ColouredTask):
        kind = BooleanSettings if isinstance(task, BooleanTask) else DominoSettings
        config = RawConfig(with_defaults(config.table, kind), config.folder)
    return config.check()
