"""Make the module that a ``[model]`` table describes."""

import copy
import inspect
from typing import Any

import torch
from torch import nn

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError
from shortcutlab._core.randomness import child_seed
from shortcutlab.learners.base import Arrays
from shortcutlab.learners.pytorch.generators import CPU, fork_rng, seeded_states
from shortcutlab.learners.settings import MODEL_KINDS, OBJECT, ModelSettings
from shortcutlab.tasks import Task


def make_module(
    model: ModelSettings,
    task: Task,
    *,
    seed: int,
    module: nn.Module | None = None,
    initial: Arrays | None = None,
) -> nn.Module:
    """Return a copy of ``module``, or else a new one, with the weights ``initial`` if given."""
    if model.kind == OBJECT:
        if not isinstance(module, nn.Module):
            raise InputError(f"model must be a torch.nn.Module, not {type(module).__name__}.")
        return copy.deepcopy(module)
    if kind := MODEL_KINDS.get(model.kind):
        reference, options = kind.factory, model.model_dump(include={*kind.defaults, "activation"})
    else:
        reference, options = model.kind, model.options or {}
    with fork_rng(CPU, seeded_states(child_seed(seed, "weights"))):
        built = _call(reference, task, options)
    if model.init_scale != 1:
        for parameter in built.parameters():
            parameter.detach().mul_(model.init_scale)
    if initial is not None:
        built.load_state_dict({name: torch.from_numpy(array) for name, array in initial.items()})
    return built


def to_channels_last(module: nn.Module) -> None:
    """Lay out the weights of convolutions as the kernels for half precision read them."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


def _call(reference: str, task: Task, options: dict[str, Any]) -> nn.Module:
    """Call a factory with its options, and with the task's sizes if it asks for them by name."""
    factory = plugins.resolve(reference)
    if isinstance(factory, nn.Module):
        raise InputError(f"{reference} is a module. Name the function or class that makes it.")
    classes = len(task.class_names)
    offered = {"input_shape": task.input_shape, "classes": classes, "num_classes": classes}
    try:
        asked = inspect.signature(factory).parameters
        built = factory(**{key: offered[key] for key in offered if key in asked} | options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{reference} failed: {type(error).__name__}: {error}") from error
    if not isinstance(built, nn.Module):
        raise InputError(f"{reference} must return a torch.nn.Module, not {type(built).__name__}.")
    return built
