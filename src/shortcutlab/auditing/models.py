"""Read arrays from a user's PyTorch model, and put a head into a copy. PyTorch loads on use."""

import copy
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from shortcutlab._core.errors import InputError
from shortcutlab.auditing.inputs import output_columns
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Floats

if TYPE_CHECKING:
    from shortcutlab.auditing.batches import Batches
    from shortcutlab.learners.pytorch.network import TorchNetwork

_NEVER = -1e4  # The logit of a class that the repair never saw. Half precision can hold it.


class ModelPass(NamedTuple):
    y: Any
    attribute: Any
    logits: Floats
    embeddings: Floats
    network: "TorchNetwork"
    data: "Batches"


def refuse_arrays(**arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None:
            raise InputError(f"Give either a model and its data, or {name}, not both.")


def view(model: Any, head: Any) -> "TorchNetwork":
    """Return a view of ``model``, whose last layer ``head`` is a name, the layer or None."""
    torch = sys.modules.get("torch")  # Whoever holds a module has imported it.
    if torch is None or not isinstance(model, torch.nn.Module):
        raise InputError(
            f"model must be a torch.nn.Module, not {type(model).__name__}. For any other model, "
            "give arrays by name: y=, attribute=, predictions=, embeddings=."
        )
    from shortcutlab.learners.pytorch.network import TorchNetwork

    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("A TorchScript model hides its layers. Give the module it was made from.")
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):  # A pass would draw its weights.
        raise InputError("The model has lazy layers with no weights yet. Run it on a batch first.")
    if head is not None and not isinstance(head, str):
        head = next((name for name, layer in model.named_modules() if layer is head), None)
        if head is None:
            raise InputError("With a model, head must be one of its layers, or that layer's name.")
    return TorchNetwork(model, head=head)


def read(
    model: Any, data: Any, y: Any, attribute: Any, head: Any, *, repeatable: bool = False
) -> ModelPass:
    """Run ``model`` over ``data`` once. A given ``y`` or ``attribute`` replaces the data's."""
    network = view(model, head)
    if data is None:
        raise InputError("A model needs data: a dataset, a loader or an array of inputs.")
    from shortcutlab.auditing.batches import Batches, generators_kept, joined

    labels: list[Any] = []
    attributes: list[Any] = []

    def inputs() -> Iterable[Any]:
        for batch in source:
            labels.append(batch.y)
            attributes.append(batch.attribute)
            yield batch.x

    with generators_kept():
        source = Batches(data, repeatable=repeatable)
        logits, embeddings = outputs(network, inputs())
    y = joined(labels, "y") if y is None else y
    attribute = joined(attributes, "attribute") if attribute is None else attribute
    return ModelPass(y, attribute, logits, embeddings, network, source)


def outputs(network: "TorchNetwork", inputs: Iterable[Any]) -> tuple[Floats, Floats]:
    """Return the logits and embeddings of batches of inputs."""
    from shortcutlab.auditing.batches import moved

    like = next(network.module.parameters(), None)
    with network.eval_mode():
        parts = [network.read_checked(moved(_argument(network, x), like)) for x in inputs]
    if not parts:
        raise InputError("data has no rows.")
    logits, embeddings = (np.concatenate(each) for each in zip(*parts, strict=True))
    layer = network.module.get_submodule(network.head_name or "")
    if getattr(layer, "weight", np.empty(0)).shape == (1, embeddings.shape[1]):
        own = network.head().logits(embeddings)
        if np.allclose(expit(own[:, 1]), logits[:, 1], atol=1e-2):  # The model ends in a sigmoid.
            logits = own
    return logits, embeddings


def _argument(network: "TorchNetwork", x: Any) -> Any:
    """Unwrap a lone input, such as {"image": x}, for a model that has no argument of that name."""
    if not isinstance(x, Mapping) or len(x) != 1:
        return x
    try:
        inspect.signature(network.module.forward).bind(**x)
    except TypeError:
        return next(iter(x.values()))
    return x


def last_layer(reading: ModelPass) -> Head:
    """Return the model's head, having checked that the model's predictions are the head's."""
    head = reading.network.head()
    fits = head.weight.shape == (reading.logits.shape[1], reading.embeddings.shape[1])
    if not fits or np.mean(head.predict(reading.embeddings) == reading.logits.argmax(axis=1)) < 0.9:
        raise InputError(
            f"The model's predictions are not those of its layer {reading.network.head_name!r}, so "
            "replacing that would not repair it. Name the last linear layer with head=."
        )
    return head


def with_head(
    model: Any,
    head: Head,
    name: str | None,
    labels: NDArray[Any],
    columns: list[int] | None,
    classes: Any,
) -> Any:
    """Return a copy of ``model`` whose output ``columns[k]`` is row k of ``head``."""
    name = view(model, name).head_name
    network = view(copy.deepcopy(model), name)
    old = network.head()
    if old.weight.shape[1] != head.weight.shape[1]:
        raise InputError(
            f"The repaired layer reads {head.weight.shape[1]:,} units, but the model's last layer "
            f"reads {old.weight.shape[1]:,}. Name the right layer with head=."
        )
    if columns is None or max(columns) >= len(old.bias):
        columns = output_columns(labels, len(old.bias), classes).tolist()
    new = Head(np.zeros(old.weight.shape), np.full(len(old.bias), _NEVER))
    new.weight[columns], new.bias[columns] = head.weight, head.bias
    _untie(network)
    network.set_head(new)
    return network.module


def _untie(network: "TorchNetwork") -> None:
    """Give the head a weight of its own, lest replacing it change a layer that shares it."""
    import torch
    from torch.nn.utils import parametrize

    linear = [m for m in network.module.modules() if isinstance(m, torch.nn.Linear)]
    layer = (
        linear[-1] if network.head_name is None else network.module.get_submodule(network.head_name)
    )
    if parametrize.is_parametrized(layer) or not isinstance(layer.weight, torch.nn.Parameter):
        raise InputError(
            "The last layer's weight is computed (weight normalisation, say), so it cannot be "
            "replaced. Remove that parametrisation first."
        )
    layer.weight = torch.nn.Parameter(layer.weight.detach().clone(), layer.weight.requires_grad)
