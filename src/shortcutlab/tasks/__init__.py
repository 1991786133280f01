"""Where examples come from. Every task also works alone, as arrays or as a PyTorch dataset."""

from shortcutlab.readers.images import ImageSet, read_images
from shortcutlab.tasks.arrays.task import ArrayTask
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.boolean.functions import (
    BooleanFunction,
    majority,
    parity,
    polynomial_threshold,
    random_polynomial,
    random_table,
    staircase,
    truth_table,
)
from shortcutlab.tasks.boolean.task import BooleanTask
from shortcutlab.tasks.examples import Examples
from shortcutlab.tasks.images.planted import ColouredTask, DominoTask
from shortcutlab.tasks.images.sources import ImageSource
from shortcutlab.tasks.table.task import TableTask

LabelledTask = ArrayTask
"""Another name for `ArrayTask`."""
ListedTask = TableTask
"""Another name for `TableTask`."""

__all__ = [
    "ArrayTask",
    "BooleanFunction",
    "BooleanTask",
    "ColouredTask",
    "DominoTask",
    "Examples",
    "ImageSet",
    "ImageSource",
    "LabelledTask",
    "ListedTask",
    "TableTask",
    "Task",
    "majority",
    "parity",
    "polynomial_threshold",
    "random_polynomial",
    "random_table",
    "read_images",
    "staircase",
    "truth_table",
]
