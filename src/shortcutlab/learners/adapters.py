"""A user's model, of whichever library, as a `Network`. A library loads only if it is used."""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeAlias

from numpy.typing import ArrayLike

from shortcutlab._core.errors import InputError
from shortcutlab.learners.base import Network, Outputs
from shortcutlab.stats.linear import Head
from shortcutlab.tasks.examples import Examples

if TYPE_CHECKING:
    from torch import nn

    Model: TypeAlias = nn.Module
else:
    Model = Any

# The base class of each library's models, and its adapter.
_ADAPTERS = {("torch.nn", "Module"): "shortcutlab.learners.pytorch.adapter:TorchAdapter"}


class Dataset(Protocol):
    """Items by row number, as a PyTorch dataset gives them."""

    def __getitem__(self, row: int, /) -> Any: ...


Layer: TypeAlias = str | Model
"""A layer of a model, or its name."""
ModelData: TypeAlias = Dataset | Iterable[Any] | Examples | ArrayLike
"""A dataset or loader of (input, label) or (input, label, attribute), or the inputs alone."""
Checkpoints: TypeAlias = str | os.PathLike[str] | Mapping[int, str | os.PathLike[str]]
"""A folder of weights with their steps in their names, or ``{step: file}``."""


class ModelPass(NamedTuple):
    """A model's outputs on a user's data, with each row's label and attribute, if known."""

    outputs: Outputs
    y: Any
    attribute: Any
    repeat: Callable[[], Outputs]  # Runs the model over the data again, with its present weights.
    inputs: Sequence[Any] | None = None  # Each row's raw text, image path or image.


class Adapter(Network, Protocol):
    """A user's model as a `Network` that can also read its library's data and checkpoints."""

    library: str
    head_name: str | None  # Known at the latest after a pass.
    classes: Sequence[Any] | None = None  # The label of each output, if the model states it.

    @property
    def model(self) -> Model:
        """The user's own object."""

    def run(
        self, data: ModelData, y: Any, attribute: Any, *, repeatable: bool = False
    ) -> ModelPass:
        """Pass ``data`` through the model. A given ``y`` or ``attribute`` replaces the data's.

        If ``repeatable``, each repeat has the same rows in the same order.
        """

    def fork_rng(self) -> AbstractContextManager[None]:
        """Put every global random generator back afterwards."""

    def copy(self) -> Self:
        """Return the adapter of a copy of the model. Only a copy is ever changed."""

    def replace_head(self, head: Head) -> None:
        """Replace the last layer, and change no other."""

    def find_checkpoints(self, source: Checkpoints, /) -> dict[int, Path]:
        """Return files of weights in the order of their steps."""

    def load_weights(self, path: Path) -> None: ...


def adapt(model: Model, head: Layer | None = None) -> Adapter:
    """Return the adapter of ``model``. ``head`` is its last layer, if that is not found unaided."""
    for (library, base), name in _ADAPTERS.items():
        # Whoever holds a library's model has imported that library.
        if library in sys.modules and isinstance(model, getattr(sys.modules[library], base)):
            adapter: Adapter = pkgutil.resolve_name(name)(model, head=head)
            return adapter
    kinds = " or a ".join(map(".".join, _ADAPTERS))
    raise InputError(
        f"model must be a {kinds}, not {type(model).__name__}. For any other model, "
        "give arrays by name: y=, attribute=, predictions=, embeddings=."
    )
