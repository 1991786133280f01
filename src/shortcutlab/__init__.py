"""See which feature a neural network learns and when, and repair one that took a shortcut.

Each name loads on first use, so importing the package is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shortcutlab._version import __version__
from shortcutlab.errors import InputError

if TYPE_CHECKING:
    from shortcutlab import methods, moments, probes, tasks, theory
    from shortcutlab.api.ordering import orders
    from shortcutlab.api.reproducing import reproduce
    from shortcutlab.api.running import run
    from shortcutlab.api.sweeping import sweep
    from shortcutlab.auditing.audit import Audit, audit
    from shortcutlab.auditing.estimator import LastLayerClassifier
    from shortcutlab.auditing.repair import repair
    from shortcutlab.auditing.repaired import Repair
    from shortcutlab.auditing.tracker import Tracker
    from shortcutlab.experiments.orders.results import Orders
    from shortcutlab.experiments.orders.store import load_orders
    from shortcutlab.experiments.reproduction import Finding, Findings, load_findings
    from shortcutlab.experiments.results import Run
    from shortcutlab.experiments.store import load_run
    from shortcutlab.experiments.sweeps.results import Sweep
    from shortcutlab.experiments.sweeps.store import load_sweep
    from shortcutlab.learners.embedding import embed
    from shortcutlab.reports.kinds import report

_MODULES = ("methods", "moments", "probes", "tasks", "theory")
_HOMES = {
    "Audit": "auditing.audit",
    "Finding": "experiments.reproduction",
    "Findings": "experiments.reproduction",
    "LastLayerClassifier": "auditing.estimator",
    "Orders": "experiments.orders.results",
    "Repair": "auditing.repaired",
    "Run": "experiments.results",
    "Sweep": "experiments.sweeps.results",
    "Tracker": "auditing.tracker",
    "audit": "auditing.audit",
    "embed": "learners.embedding",
    "load_findings": "experiments.reproduction",
    "load_orders": "experiments.orders.store",
    "load_run": "experiments.store",
    "load_sweep": "experiments.sweeps.store",
    "orders": "api.ordering",
    "repair": "auditing.repair",
    "report": "reports.kinds",
    "reproduce": "api.reproducing",
    "run": "api.running",
    "sweep": "api.sweeping",
}

__all__ = [
    "Audit",
    "Finding",
    "Findings",
    "InputError",
    "LastLayerClassifier",
    "Orders",
    "Repair",
    "Run",
    "Sweep",
    "Tracker",
    "__version__",
    "audit",
    "embed",
    "load_findings",
    "load_orders",
    "load_run",
    "load_sweep",
    "methods",
    "moments",
    "orders",
    "probes",
    "repair",
    "report",
    "reproduce",
    "run",
    "sweep",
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
