"""Ways to train so that the shortcut is dropped, and the parts for writing another."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
