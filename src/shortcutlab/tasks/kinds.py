"""Every ``kind`` that a ``[task]`` table can have."""

from shortcutlab.tasks.arrays.settings import ArraySettings
from shortcutlab.tasks.settings import (
    BooleanSettings,
    ColouredSettings,
    DominoSettings,
    TaskSettings,
)
from shortcutlab.tasks.table.settings import BenchmarkSettings, TableSettings

TASK_KINDS: dict[str, type[TaskSettings]] = {
    "boolean": BooleanSettings,
    "domino": DominoSettings,
    "coloured": ColouredSettings,
    "benchmark": BenchmarkSettings,
    "table": TableSettings,
    "labelled": ArraySettings,
}
