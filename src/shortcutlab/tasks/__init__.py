"""Where examples come from. Every task also works alone, as arrays or as a PyTorch dataset."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
