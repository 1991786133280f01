"""See through `torch.compile`, `DataParallel` and `DistributedDataParallel`, at any depth."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

_PARALLEL = nn.DataParallel, nn.parallel.DistributedDataParallel
_COMPILED = "_orig_mod"  # What torch.compile puts into the names of a state dict.


def plain_names(module: nn.Module) -> dict[str, str]:
    """Map the name of each submodule to the name that it would have without any wrapper."""
    layers, plain = dict(module.named_modules(remove_duplicate=False)), {"": ""}
    for name in list(layers)[1:]:
        parent, _, last = name.rpartition(".")
        is_wrapped = last == _COMPILED or isinstance(layers[parent], _PARALLEL)
        plain[name] = plain[parent] if is_wrapped else f"{plain[parent]}.{last}".lstrip(".")
    return plain


def named_layers(module: nn.Module) -> dict[str, nn.Module]:
    """Return the submodules by their plain names. The name "" is the unwrapped module itself."""
    return {plain: module.get_submodule(name) for name, plain in plain_names(module).items()}


@contextmanager
def bypassed(module: nn.Module) -> Iterator[None]:
    """Run wrapped modules as plain ones.

    Compiled code ignores new hooks, the replicas of `DataParallel` each call them with a part of
    the batch, and a distributed module waits for the other processes.
    """
    with ExitStack() as stack:
        if "torch._dynamo" in sys.modules:  # Otherwise nothing is compiled, and it loads slowly.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        for part in module.modules():
            if isinstance(part, _PARALLEL):
                if "forward" in vars(part):
                    stack.callback(vars(part).update, forward=part.forward)
                else:
                    stack.callback(vars(part).pop, "forward")
                vars(part)["forward"] = part.module
        yield
