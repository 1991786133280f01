"""A user's PyTorch model, with its datasets, loaders and checkpoints."""

import copy
import inspect
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import nn
from torch.nn.utils import parametrize

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError
from shortcutlab.learners.adapters import Adapter, Layer, ModelData, ModelPass, is_instance
from shortcutlab.learners.base import Outputs
from shortcutlab.learners.pytorch import checkpoints, heads, loaders, wrappers
from shortcutlab.learners.pytorch.network import TorchNetwork, as_logits, to_array
from shortcutlab.stats.linear import Head

_QUIET_SECONDS = 1  # A shorter pass shows no progress.


class _NotByRow(InputError):
    """An output has scores for each token or pixel."""


class TorchAdapter(TorchNetwork, Adapter):
    """The `Adapter` of a ``torch.nn.Module``. It refuses one whose embeddings it cannot tell."""

    library = "torch"
    fork_rng = staticmethod(loaders.fork_global_rngs)
    find_checkpoints = staticmethod(checkpoints.find_checkpoints)

    def __init__(self, model: nn.Module, *, head: Layer | None = None) -> None:
        layers = wrappers.named_layers(model)
        self.unwrapped: Any = layers[""]
        if isinstance(self.unwrapped, torch.jit.ScriptModule):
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
        self._found: heads.FoundHead | None = None

    @property
    def model(self) -> Any:
        return self.module

    @property
    def takes_bias(self) -> bool:
        return True

    @property
    def classes(self) -> list[Any] | None:
        """The labels of the Hugging Face model that the head is part of, in whatever wrapper."""
        owner = self.unwrapped if self.head_name is None else self._owner_of_head()
        if not _is_transformer(owner) or not (candidates := self._head_candidates()):
            return None
        from shortcutlab.learners.huggingface.loading import stated_classes

        stated = stated_classes(owner.config)
        outputs = max(2, len(getattr(candidates[-1][1], "weight", stated)))
        if outputs == len(stated):
            return stated
        # The head was exchanged and the configuration was not, or the head is yet to be found.
        return None if self.head_name is None else [f"LABEL_{k}" for k in range(outputs)]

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
            outputs = self._join(map(self._read_batch, inputs()), loader.rows)
        y = loaders.joined(labels, "y") if y is None else y
        attribute = loaders.joined(attributes, "attribute") if attribute is None else attribute
        return ModelPass(outputs, y, attribute, partial(self._repeat, loader))

    def read(self, x: Any) -> Outputs:
        widths: dict[int, int] = {}

        def forward() -> torch.Tensor:
            returned = self._forward(loaders.moved(x, next(self.module.parameters(), None)))
            if self._found is None:
                widths.update(heads.widths(returned))
            output = self._logits_in(returned)
            if sum(size > 1 for size in output.shape[1:]) > 1:
                hint = " If a later output is the logits, name their layer with head=."
                raise _NotByRow(
                    f"The model's output has shape {tuple(output.shape)}, as for tokens or pixels. "
                    "Only a classifier with one label a row can be read." + (hint if widths else "")
                )
            return output.flatten(1) if output.ndim > 1 else output.reshape(-1, 1)

        if self._found is None:
            self._found = self._find_head(forward, widths)
            self.head_name = self._found.name
        logits, embeddings = heads.read_head(forward, self._head_candidates()[0][1], self._found)
        return Outputs(to_array(as_logits(logits)), to_array(embeddings))

    def copy(self) -> Self:
        return type(self)(copy.deepcopy(self.module), head=self.head_name)

    def replace_head(self, head: Head) -> None:
        layer = self._linear_head()
        if parametrize.is_parametrized(layer) or not isinstance(layer.weight, nn.Parameter):
            raise InputError(
                "The last layer's weight is computed (weight normalisation, say), so it cannot be "
                "replaced. Remove that parametrisation first."
            )
        weights = self.module.named_parameters(remove_duplicate=False)
        if sum(weight is layer.weight for _, weight in weights) > 1:  # Another layer shares it.
            layer.weight = nn.Parameter(layer.weight.detach().clone(), layer.weight.requires_grad)
        self.set_head(head)

    def load_weights(self, path: Path) -> None:
        weights = checkpoints.match_names(checkpoints.read_weights(path), self.unwrapped)
        checkpoints.load_weights(self.unwrapped, weights, path)

    def _find_head(self, forward: heads.Forward, widths: Mapping[int, int]) -> heads.FoundHead:
        """Also settle which item of a tuple is the logits. ``forward`` fills in ``widths``."""
        layers, named = dict(self._head_candidates()), self.head_name is not None

        def among_the_later() -> heads.FoundHead | None:
            for self._position in [position for position in widths if position]:
                if (found := heads.find_head(forward, layers, named=True)).gives_logits:
                    return found
            self._position = 0
            return None

        try:
            first = heads.find_head(forward, layers, named=named)
        except _NotByRow:
            if named and (later := among_the_later()):
                return later
            raise
        others = [position for position in widths if position]
        is_doubted = bool(others) and not first.gives_logits
        is_apart = is_doubted and not heads.feeds(forward, layers[first.name])
        if is_apart and (later := among_the_later()):
            return later
        # A wider item is taken for the embeddings.
        if not named and any(widths[each] <= widths.get(0, 0) for each in others):
            warnings.warn(
                f"The model returns several outputs, and the first was read as its logits: that "
                f"of the layer {first.name!r}. If another layer gives them, name it with head=.",
                stacklevel=2,
            )
        return first

    def _repeat(self, loader: loaders.OrderedLoader) -> Outputs:
        return self._join((self._read_batch(x) for x, _, _ in loader), loader.rows)

    def _read_batch(self, x: Any) -> Outputs:
        return self.read_checked(self._argument(x))

    def _join(self, batches: Iterable[Outputs], total: int | None) -> Outputs:
        """Compute ``batches``, which must be lazy, in eval mode. ``total`` counts their rows."""
        parts, done, began = [], 0, time.monotonic()
        with self.eval_mode():
            for part in batches:
                parts.append(part)
                done += len(part.logits)
                if total and time.monotonic() - began >= _QUIET_SECONDS:
                    logs.progress(done, total, "row")
        if not parts:
            raise InputError("data has no rows.")
        if len({part.embeddings.shape[1] for part in parts}) > 1:
            raise InputError(
                f"The input of the layer {self.head_name!r} changes its size from batch to batch, "
                "so it is no embedding. Name a layer after the pooling with head=."
            )
        logits, embeddings = (np.concatenate(each) for each in zip(*parts, strict=True))
        layer = self._head_candidates()[0][1]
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
            inspect.signature(self.unwrapped.forward).bind(**x)
        except TypeError:
            return next(iter(x.values()))
        return x

    def _owner_of_head(self) -> Any:
        layers = wrappers.named_layers(self.module).items()
        above = (part for name, part in layers if f".{self.head_name}".startswith(_dotted(name)))
        return next(filter(_is_transformer, above), None)


def _dotted(name: str) -> str:
    return f".{name}." if name else "."


def _is_transformer(module: object) -> bool:
    return is_instance(module, "transformers.modeling_utils", "PreTrainedModel")
