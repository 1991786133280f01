"""Models of `transformers` and `sentence_transformers`."""

import os

from shortcutlab._core.errors import require
from shortcutlab.learners.adapters import Adapter, Layer, adapt


def adapt_name(name: str | os.PathLike[str], *, head: Layer | None = None) -> Adapter:
    """Return the adapter of the classifier that a folder or a name on the hub holds."""
    for module in ("torch", "transformers"):
        require(module, extra="pretrained", purpose="A Hugging Face model")
    from shortcutlab.learners.huggingface.loading import load_pipeline

    return adapt(load_pipeline(os.fspath(name)), head)
