"""Ways to train so that the shortcut is dropped, and the parts for writing another."""

from shortcutlab.learners.base import Learner, Target
from shortcutlab.methods.base import Method
from shortcutlab.methods.context import TrainingContext
from shortcutlab.methods.data import Data
from shortcutlab.methods.updates import UpdateRule
from shortcutlab.tasks.batches import Batch

Rule = UpdateRule
"""Another name for `UpdateRule`."""
Workbench = TrainingContext
"""Another name for `TrainingContext`."""

__all__ = [
    "Batch",
    "Data",
    "Learner",
    "Method",
    "Rule",
    "Target",
    "TrainingContext",
    "UpdateRule",
    "Workbench",
]
