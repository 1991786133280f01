"""See which feature a neural network learns and when, and repair one that took a shortcut."""

from shortcutlab._version import __version__

__all__ = ["__version__"]
