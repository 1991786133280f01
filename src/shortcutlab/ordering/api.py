"""`shortcutlab.orders`."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError
from shortcutlab._core.folders import DefaultFolder
from shortcutlab._core.storage import check_overwrite
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.runner import OrdersRunner
from shortcutlab.ordering.settings import OrdersSettings
from shortcutlab.runs.api import check_config
from shortcutlab.runs.loading import Source, read_config
from shortcutlab.sweeps.workers import ExecutorConfig
from shortcutlab.tasks import Task

if TYPE_CHECKING:
    from torch import nn


def orders(
    experiment: Source | None = None,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    task: Task | None = None,
    model: "nn.Module | None" = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Orders:
    """Find out which orders of the data's statistics a model uses, and when.

    Trains on clones and tests on real data (Refinetti et al., 2023), and trains on real data and
    tests on clones and grafts (Belrose et al., 2024). The experiment's ``[orders]`` table chooses
    them.

    The runs take turns in this process, unless ``jobs``, ``scheduler`` or ``executor`` names
    workers as for `shortcutlab.sweep`. The other arguments are those of `shortcutlab.run`.

    >>> brief = {"training.steps": 50, "orders.seeds": 1, "orders.profile": False}
    >>> result = orders("digits", settings={**brief, "orders.test_on": ["isotropic"]})
    >>> list(result.departures), list(result.peaks)
    (['isotropic', 'gaussian'], ['isotropic'])
    """
    check_overwrite(out, overwrite)
    if experiment is None and task is None:
        raise InputError('Give an experiment, such as "digits", or a task.')
    changes = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    config = ExecutorConfig(jobs, scheduler, executor)
    workers = config if config.is_chosen else None
    with logs.show(progress):
        runner = plan({} if experiment is None else experiment, changes, task=task, model=model)
        if out is None:
            return runner.in_memory(workers)
        if isinstance(out, DefaultFolder):
            out = runner.identity.default_folder(Path(out), f"orders-{runner.experiment.name}")
        return runner.in_folder(workers, Path(out), overwrite=overwrite)


def plan(
    experiment: Source,
    changes: Mapping[str, Any],
    *,
    task: Task | None = None,
    model: "nn.Module | None" = None,
) -> OrdersRunner:
    config = read_config(experiment)
    table = config.changed(changes).table.get("orders") or {}
    settings = OrdersSettings.parse(table, within="orders", context=config.folder)
    return OrdersRunner(
        check_config(config, changes, task, model), settings, task=task, module=model
    )
