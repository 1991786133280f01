"""`shortcutlab.orders`."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from shortcutlab._core.errors import InputError
from shortcutlab._core.progress import is_watched, notifier, show_progress
from shortcutlab._core.storage import check_overwrite
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.runner import OrdersRunner
from shortcutlab.ordering.settings import OrdersSettings
from shortcutlab.runs.api import check_config
from shortcutlab.runs.loading import Source, read_config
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
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Orders:
    """Find out which orders of the data's statistics a model uses, and when.

    Trains on clones and tests on real data (Refinetti et al., 2023), and trains on real data and
    tests on clones and grafts (Belrose et al., 2024). The experiment's ``[orders]`` table chooses
    them. The arguments are those of `shortcutlab.run`.

    >>> brief = {"training.steps": 50, "orders.seeds": 1, "orders.profile": False}
    >>> result = orders("digits", settings={**brief, "orders.test_on": ["isotropic"]})
    >>> list(result.departures), list(result.peaks)
    (['isotropic', 'gaussian'], ['isotropic'])
    """
    check_overwrite(out, overwrite)
    if experiment is None and task is None:
        raise InputError('Give an experiment, such as "digits", or a task.')
    changes = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    runner = plan({} if experiment is None else experiment, changes, task=task, model=model)
    shown = is_watched() if progress is None else progress
    if out is not None:
        return orders_in_folder(runner, Path(out).expanduser(), overwrite=overwrite, shown=shown)
    with TemporaryDirectory() as scratch, show_progress(runner.steps, shown=shown) as advance:
        result = runner.in_folder(Path(scratch), progress=advance)
    result.directory = None
    return result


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


def orders_in_folder(
    runner: OrdersRunner, directory: Path, *, overwrite: bool, shown: bool
) -> Orders:
    """Carry out or resume `orders`, and write its report."""
    from shortcutlab.ordering.report import write_orders_report

    notify = notifier(shown)
    with show_progress(runner.steps, shown=shown) as advance:
        result = runner.in_folder(directory, overwrite=overwrite, progress=advance, notify=notify)
    write_orders_report(directory, result)
    return result
