"""Private use of PyTorch's global generators, from which layers such as dropout draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

CPU = torch.device("cpu")


def seeded_states(seed: int, device: torch.device = CPU) -> list[torch.Tensor]:
    """Return the states that the generators of the CPU and ``device`` would have after seeding."""
    return [torch.Generator(each).manual_seed(seed).get_state() for each in _devices(device)]


@contextmanager
def fork_rng(device: torch.device, states: list[torch.Tensor] | None = None) -> Iterator[None]:
    """Put the global generators back afterwards.

    With ``states``, run from those, and leave in the list where they got to.
    """
    theirs = _get(device)
    try:
        if states is not None:
            _set(device, states)
        yield
        if states is not None:
            states[:] = _get(device)
    finally:
        _set(device, theirs)


def _devices(device: torch.device) -> list[torch.device]:
    return [CPU] if device.type == "cpu" else [CPU, device]


def _owner(device: torch.device) -> tuple[Any, tuple[torch.device, ...]]:
    return (torch, ()) if device.type == "cpu" else (torch.get_device_module(device), (device,))


def _get(device: torch.device) -> list[torch.Tensor]:
    return [owner.get_rng_state(*which) for owner, which in map(_owner, _devices(device))]


def _set(device: torch.device, states: list[torch.Tensor]) -> None:
    for (owner, which), state in zip(map(_owner, _devices(device)), states, strict=True):
        owner.set_rng_state(state, *which)
