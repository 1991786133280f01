"""Progress on standard error: a live bar for a person, and an occasional line for a log."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

Progress = Callable[[int, Mapping[str, float]], None]

_SECONDS_BETWEEN_LINES = 10
_SHOWN = {"core_correlation": "core", "spurious_correlation": "spurious", "loss": "loss"}


def is_watched() -> bool:
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def notifier(shown: bool) -> Callable[[str], None]:
    """Return a function that tells the user one line, or says nothing if progress is hidden."""

    def notify(message: str) -> None:
        if shown:
            print(message, file=sys.stderr)

    return notify


@contextmanager
def show_progress(total: int, *, unit: str = "step", shown: bool = True) -> Iterator[Progress]:
    """Yield a function to call with the count so far and the latest metrics."""
    console = Console(stderr=True)
    if not shown:
        yield lambda *_: None
    elif is_watched():
        columns = (
            bars.BarColumn(bar_width=16),
            bars.TextColumn("{task.description}", markup=False),
            bars.TimeRemainingColumn(compact=True),
        )
        with bars.Progress(*columns, console=console, transient=True) as bar:
            row = bar.add_task("starting", total=total)
            yield lambda done, metrics: bar.update(
                row, completed=done, description=_line(unit, done, total, metrics)
            )
    else:
        due = time.monotonic() + _SECONDS_BETWEEN_LINES

        def log(done: int, metrics: Mapping[str, float]) -> None:
            nonlocal due
            if time.monotonic() >= due:
                console.out(_line(unit, done, total, metrics), highlight=False)
                due = time.monotonic() + _SECONDS_BETWEEN_LINES

        yield log


def _line(unit: str, done: int, total: int, metrics: Mapping[str, float]) -> str:
    values = (f"  {name} {metrics[key]:z.2f}" for key, name in _SHOWN.items() if key in metrics)
    return f"{unit} {done:,}/{total:,}{''.join(values)}"
