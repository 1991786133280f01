"""See which feature a neural network learns and when, and repair one that took a shortcut.

Each name loads on first use, so importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shortcutlab._version import __version__
from shortcutlab.errors import InputError

if TYPE_CHECKING:
    from shortcutlab import moments, probes, tasks, theory
    from shortcutlab.api.running import run
    from shortcutlab.experiments.results import Run
    from shortcutlab.experiments.store import load_run
    from shortcutlab.learners.embedding import embed
    from shortcutlab.reports.kinds import report

_MODULES = ("moments", "probes", "tasks", "theory")
_HOMES = {
    "Run": "experiments.results",
    "embed": "learners.embedding",
    "load_run": "experiments.store",
    "report": "reports.kinds",
    "run": "api.running",
}

__all__ = [
    "InputError",
    "Run",
    "__version__",
    "embed",
    "load_run",
    "moments",
    "probes",
    "report",
    "run",
    "tasks",
    "theory",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
