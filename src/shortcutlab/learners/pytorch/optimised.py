"""A module with its optimiser, whose state can be saved as arrays."""

from collections import defaultdict

import torch
from torch import nn

from shortcutlab._core.errors import InputError
from shortcutlab._core.storage import nest, section
from shortcutlab.learners.base import Arrays
from shortcutlab.learners.pytorch.network import to_array
from shortcutlab.learners.settings import TrainingSettings


class Optimised:
    def __init__(self, module: nn.Module, training: TrainingSettings) -> None:
        self.module, self._optimizer = module, _optimizer(module, training)

    def zero_grad(self) -> None:
        self._optimizer.zero_grad()

    def has_finite_gradient(self) -> bool:
        gradients = (each.grad for each in self.module.parameters() if each.grad is not None)
        return all(each.isfinite().all() for each in gradients)

    def zero_where(self, parameter: torch.Tensor, mask: torch.Tensor) -> None:
        """Zero some weights, and the moments that would move them again."""
        for entry in (parameter.detach(), *self._optimizer.state.get(parameter, {}).values()):
            if entry is not None and entry.shape == parameter.shape:
                entry.masked_fill_(mask, 0)

    def step(self, rate: float) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()

    def weights(self) -> Arrays:
        entries = self.module.state_dict().items()
        return {
            name: to_array(each.contiguous()) for name, each in entries if torch.is_tensor(each)
        }

    def state(self) -> Arrays:
        optimizer = {
            f"{index}/{name}": to_array(value.contiguous())
            for index, entries in self._optimizer.state_dict()["state"].items()
            for name, value in entries.items()
            if value is not None
        }
        return nest(weights=self.weights(), optimizer=optimizer)

    def restore(self, state: Arrays) -> None:
        self.module.load_state_dict(self.module.state_dict() | tensors(state, "weights"))
        slots: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
        parameters = self._optimizer.param_groups[0]["params"]
        for key, value in tensors(state, "optimizer").items():
            index, name = key.split("/")
            # A fused step assumes that each moment has the memory layout of its weight.
            like = parameters[int(index)]
            is_moment = value.shape == like.shape and value.ndim > 1
            slots[int(index)][name] = torch.empty_like(like).copy_(value) if is_moment else value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": dict(slots)})


def tensors(state: Arrays, name: str) -> dict[str, torch.Tensor]:
    """Return one section of a saved state as tensors."""
    return {key: torch.tensor(array) for key, array in section(state, name).items()}


def _optimizer(module: nn.Module, training: TrainingSettings) -> torch.optim.Optimizer:
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if not parameters:
        raise InputError("The model has no weights to train: none has requires_grad set.")
    rate, momentum, decay = training.learning_rate, training.momentum, training.weight_decay
    if training.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=momentum, weight_decay=decay)
    adam = torch.optim.Adam if training.optimizer == "adam" else torch.optim.AdamW
    # A fused step is quicker but rounds differently, so it goes only with half precision.
    fused = training.precision == "bfloat16" or None
    return adam(parameters, rate, betas=(momentum, 0.999), weight_decay=decay, fused=fused)
