"""A user's PyTorch model, with its datasets, loaders and checkpoints."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.utils import parametrize

from shortcutlab._core.errors import InputError
from shortcutlab.learners.adapters import Adapter, Layer, ModelData, ModelPass
from shortcutlab.learners.base import Outputs
from shortcutlab.learners.pytorch import checkpoints, loaders
from shortcutlab.learners.pytorch.network import TorchNetwork
from shortcutlab.stats.linear import Head


class TorchAdapter(TorchNetwork, Adapter):
    """The `Adapter` of a ``torch.nn.Module``."""

    library = "torch"
    fork_rng = staticmethod(loaders.fork_global_rngs)
    find_checkpoints = staticmethod(checkpoints.find_checkpoints)

    def __init__(self, model: nn.Module, *, head: Layer | None = None) -> None:
        if isinstance(model, torch.jit.ScriptModule):
            raise InputError(
                "A TorchScript model hides its layers. Give the module it was made from."
            )
        if any(map(nn.parameter.is_lazy, model.parameters())):  # A pass would draw its weights.
            raise InputError(
                "The model has lazy layers with no weights yet. Run it on a batch first."
            )
        if head is not None and not isinstance(head, str):
            head = next((name for name, layer in model.named_modules() if layer is head), None)
            if head is None:
                raise InputError(
                    "With a model, head must be one of its layers, or that layer's name."
                )
        super().__init__(model, head=head)

    @property
    def model(self) -> nn.Module:
        return self.module

    def run(
        self, data: ModelData, y: Any, attribute: Any, *, repeatable: bool = False
    ) -> ModelPass:
        labels: list[Any] = []
        attributes: list[Any] = []

        def inputs() -> Iterator[Any]:
            for x, own_y, own_attribute in loader:
                labels.append(own_y)
                attributes.append(own_attribute)
                yield x

        with self.fork_rng():
            loader = loaders.OrderedLoader(data, repeatable=repeatable)
            outputs = self._outputs_of(inputs())
        y = loaders.joined(labels, "y") if y is None else y
        attribute = loaders.joined(attributes, "attribute") if attribute is None else attribute
        return ModelPass(outputs, y, attribute, partial(self._repeat, loader))

    def copy(self) -> Self:
        return type(self)(copy.deepcopy(self.module), head=self.head_name)

    def replace_head(self, head: Head) -> None:
        layer = self._linear_head()
        if parametrize.is_parametrized(layer) or not isinstance(layer.weight, nn.Parameter):
            raise InputError(
                "The last layer's weight is computed (weight normalisation, say), so it cannot be "
                "replaced. Remove that parametrisation first."
            )
        # Another layer may share the weight, so the head gets one of its own.
        layer.weight = nn.Parameter(layer.weight.detach().clone(), layer.weight.requires_grad)
        self.set_head(head)

    def load_weights(self, path: Path) -> None:
        checkpoints.load_weights(self.module, path)

    def _repeat(self, loader: loaders.OrderedLoader) -> Outputs:
        return self._outputs_of(x for x, _, _ in loader)

    def _outputs_of(self, batches: Iterable[Any]) -> Outputs:
        like = next(self.module.parameters(), None)
        with self.eval_mode():
            parts = [self.read_checked(loaders.moved(self._argument(x), like)) for x in batches]
        if not parts:
            raise InputError("data has no rows.")
        logits, embeddings = (np.concatenate(each) for each in zip(*parts, strict=True))
        layer = self.module.get_submodule(self.head_name or "")
        if getattr(layer, "weight", np.empty(0)).shape == (1, embeddings.shape[1]):
            own = self.head().logits(embeddings)
            if np.allclose(expit(own[:, 1]), logits[:, 1], atol=1e-2):  # It ends in a sigmoid.
                logits = own
        return Outputs(logits, embeddings)

    def _argument(self, x: Any) -> Any:
        """Unwrap a lone input, such as {"image": x}, if the model has no argument of that name."""
        if not isinstance(x, Mapping) or len(x) != 1:
            return x
        try:
            inspect.signature(self.module.forward).bind(**x)
        except TypeError:
            return next(iter(x.values()))
        return x
