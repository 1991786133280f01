"""See which feature a neural network learns and when, and repair one that took a shortcut.

`__init__.pyi` lists the public names. Each loads on first use, so importing the package is instant.
"""

import lazy_loader

from shortcutlab import _moved

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_moved.install()
