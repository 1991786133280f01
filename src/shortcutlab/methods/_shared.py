"""Public types that lower layers define. An export stub can only import from its own package."""

from shortcutlab.learners.base import Arrays as Arrays
from shortcutlab.learners.base import Learner as Learner
from shortcutlab.learners.base import Target as Target
from shortcutlab.tasks.batches import Batch as Batch
from shortcutlab.tasks.batches import BatchSampler as BatchSampler
