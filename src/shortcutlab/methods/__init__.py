"""Ways to train so that the shortcut is dropped, and the parts for writing another."""

from shortcutlab.learners.base import Learner, Target
from shortcutlab.methods.base import Method
from shortcutlab.methods.coach import Rule
from shortcutlab.methods.context import Workbench
from shortcutlab.methods.data import Data
from shortcutlab.tasks.batches import Batch

__all__ = ["Batch", "Data", "Learner", "Method", "Rule", "Target", "Workbench"]
