"""Public types that lower layers define. An export stub can only import from its own package."""

from shortcutlab.readers.images import ImageSet as ImageSet
from shortcutlab.readers.images import read_images as read_images
from shortcutlab.stats.metrics import Codes as Codes
from shortcutlab.stats.metrics import Floats as Floats
