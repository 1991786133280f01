"""Public types that lower layers define. An export stub can only import from its own package."""

from shortcutlab.learners.base import Network as Network
from shortcutlab.learners.base import Outputs as Outputs
from shortcutlab.stats.linear import Head as Head
