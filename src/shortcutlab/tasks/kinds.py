"""Every ``kind`` that a ``[task]`` table can have."""

from shortcutlab.tasks.labelled.settings import LabelledSettings
from shortcutlab.tasks.listed.settings import BenchmarkSettings, TableSettings
from shortcutlab.tasks.settings import (
    BooleanSettings,
    ColouredSettings,
    DominoSettings,
    TaskSettings,
)

TASK_KINDS: dict[str, type[TaskSettings]] = {
    "boolean": BooleanSettings,
    "domino": DominoSettings,
    "coloured": ColouredSettings,
    "benchmark": BenchmarkSettings,
    "table": TableSettings,
    "labelled": LabelledSettings,
}
