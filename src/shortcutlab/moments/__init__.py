"""The statistics of labelled data, order by order: measure them, clone them, graft them.

Arrays go in and come out, and nothing here needs PyTorch. The first axis counts rows, and the
others may have any shape. Statistics are float64. Samples are float64 for float64 input, and
float32 for any other.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
