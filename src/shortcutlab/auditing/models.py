"""Run a user's model over their data, and put a new last layer into a copy of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.auditing.inputs import output_columns
from shortcutlab.learners.adapters import Adapter, Layer, Model, ModelData, ModelPass, adapt
from shortcutlab.learners.base import Outputs
from shortcutlab.stats.linear import Head

_NEVER = -1e4  # The logit of a class that the repair never saw. Half precision can hold it.


def refuse_arrays(**arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None:
            raise InputError(f"Give either a model and its data, or {name}, not both.")


def run(
    model: Any,
    data: ModelData | None,
    y: Any,
    attribute: Any,
    head: Any,
    *,
    repeatable: bool = False,
) -> tuple[Adapter, ModelPass]:
    """Return ``model`` as a network, and its pass over ``data``."""
    network = adapt(model, head)
    if data is None:
        raise InputError("A model needs data: a dataset, a loader or an array of inputs.")
    return network, network.run(data, y, attribute, repeatable=repeatable)


def last_layer(network: Adapter, outputs: Outputs) -> Head:
    """Return the model's head, having checked that the model's predictions are the head's."""
    head, (logits, embeddings) = network.head(), outputs
    fits = head.weight.shape == (logits.shape[1], embeddings.shape[1])
    if not fits or np.mean(head.predict(embeddings) == logits.argmax(axis=1)) < 0.9:
        raise InputError(
            f"The model's predictions are not those of its layer {network.head_name!r}, so "
            "replacing that would not repair it. Name the last linear layer with head=."
        )
    return head


def with_head(
    model: Model,
    head: Head,
    name: Layer | None,
    labels: NDArray[Any],
    columns: list[int] | None,
    classes: Any,
) -> Model:
    """Return a copy of ``model`` whose output ``columns[k]`` is row k of ``head``."""
    network = adapt(model, name).copy()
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
    network.replace_head(new)
    return network.model
