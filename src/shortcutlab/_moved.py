"""Earlier paths of the modules that define public classes, so that imports and pickles work."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each earlier module, and the one that now has its names. A package is listed for its modules.
_MOVED = {
    "errors": "_core.errors",
    "experiments": "runs",
    "experiments.orders": "ordering",
    "experiments.orders.results": "ordering.results",
    "experiments.reproduction": "findings.results",
    "experiments.results": "runs.results",
    "experiments.sweeps": "sweeps",
    "experiments.sweeps.results": "sweeps.results",
    "linear": "stats.linear",
    "methods.coach": "methods",
    "methods.workbench": "methods",
    "tasks.feeds": "tasks.batches",
    "tasks.labelled": "tasks.arrays",
    "tasks.labelled.task": "tasks",
    "tasks.listed": "tasks.table",
    "tasks.listed.stores": "tasks.table.stores",
    "tasks.listed.task": "tasks",
}
_RENAMED = {"Feed": "BatchSampler"}


class _Importer:
    """Imports an earlier path as an empty module that takes each name from the present one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, rest = name.partition(".")
        if package != "shortcutlab" or rest not in _MOVED:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        rest = module.__name__.partition(".")[2]
        present = importlib.import_module(f"shortcutlab.{_MOVED[rest]}")

        def attribute(name: str) -> object:
            return getattr(present, _RENAMED.get(name, name))

        vars(module)["__getattr__"] = attribute


def install() -> None:
    sys.meta_path.append(_Importer())
