"""Find the layer that gives a model's logits, and read what goes into it."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shortcutlab._core.errors import InputError

Forward = Callable[[], Tensor]  # Runs the model on one batch, and returns what it calls logits.

_RECENT_CALLS = 8  # A model may call other layers, such as a second head, after its head.
_TRIAL_ROWS = 16
_ENDINGS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda z: z,
    lambda z: z.softmax(1),
    lambda z: z.log_softmax(1),
    torch.sigmoid,
    torch.tanh,
)
_REMEDY = (
    "Name the layer whose input is the embedding with head=, or give arrays by name: "
    "predictions=, embeddings=."
)


class FoundHead(NamedTuple):
    name: str
    is_pooled: bool  # It scores every token or position, and the model then picks or averages.
    gives_logits: bool = True


class _Call(NamedTuple):
    name: str
    input: Tensor
    output: Any


def find_head(forward: Forward, layers: Mapping[str, nn.Module], *, named: bool) -> FoundHead:
    """Return the last of ``layers`` that gives the logits. One that the user ``named`` need not."""
    logits, calls = _watch(forward, layers)
    if not calls:
        raise InputError(
            f"The model's forward pass never calls its head, {next(iter(layers))!r}."
            if named
            else "Found no last layer in the model's forward pass. Name it with `head`."
        )
    outputs = [(name, output) for name, _, output in reversed(calls) if torch.is_tensor(output)]
    alike = [(name, output) for name, output in outputs if output.numel() == logits.numel()]
    for name, output in alike:
        if any(_is_close(end(output.reshape(logits.shape).float()), logits) for end in _ENDINGS):
            return FoundHead(name, is_pooled=False)
    for name, output in outputs:
        if output.numel() == logits.numel():
            if _decides(forward, layers[name], output):
                return FoundHead(name, is_pooled=False)
        elif _is_pooled(forward, layers[name], output, logits):
            return FoundHead(name, is_pooled=True)
    if not named:
        raise InputError(
            f"The model's logits are not those of its last layer, {calls[-1].name!r}, nor of one "
            f"shortly before it, so its embeddings cannot be told. {_REMEDY}"
        )
    return FoundHead(calls[-1].name, is_pooled=False, gives_logits=False)


def feeds(forward: Forward, layer: nn.Module) -> bool:
    """Tell whether the logits depend on a layer's output."""

    def moved(_: nn.Module, args: Any, output: Any) -> Any:
        return 1 - 2 * output if torch.is_tensor(output) else output

    before = forward()
    with layer.register_forward_hook(moved):
        return not _is_close(forward(), before)


def widths(returned: Any) -> dict[int, int]:
    """Return the width of each item of a model's tuple that could be logits, by its position.

    The first item's softmax or sigmoid is no other answer, so it is left out.
    """
    if not isinstance(returned, tuple | list) or hasattr(returned, "logits"):
        return {}
    found = {
        position: each.float()
        for position, each in enumerate(returned)
        if torch.is_tensor(each) and each.is_floating_point() and each.ndim in (1, 2) and len(each)
    }
    first = found[0].reshape(len(found[0]), -1) if 0 in found else None
    forms = [] if first is None else [end(first).reshape(found[0].shape) for end in _ENDINGS]
    return {
        position: each[0].numel()
        for position, each in found.items()
        if not (position and any(_is_close(form, each) for form in forms))
    }


def read_head(forward: Forward, layer: nn.Module, head: FoundHead) -> tuple[Tensor, Tensor]:
    """Return the logits and embeddings of a batch, each with a row for each of its rows."""
    if head.is_pooled:
        return _read_pooled(forward, layer)
    logits, calls = _watch(forward, {head.name: layer})
    if not calls:
        raise InputError(f"The model's forward pass does not always call its head, {head.name!r}.")
    embeddings = calls[-1].input
    if len(embeddings) != len(logits):
        raise InputError(
            f"The model gives logits for {len(logits):,} rows, but its layer {head.name!r} reads "
            f"a batch of shape {tuple(embeddings.shape)}. {_REMEDY}"
        )
    return logits, embeddings.reshape(len(logits), -1)


def _watch(forward: Forward, layers: Mapping[str, nn.Module]) -> tuple[Tensor, deque[_Call]]:
    calls: deque[_Call] = deque(maxlen=_RECENT_CALLS)
    with ExitStack() as hooks:
        for name, layer in layers.items():

            def note(_: nn.Module, args: Any, kwargs: Any, output: Any, name: str = name) -> None:
                calls.append(_Call(name, [*args, *kwargs.values()][0], output))

            hooks.enter_context(layer.register_forward_hook(note, with_kwargs=True))
        return forward(), calls


def _decides(forward: Forward, layer: nn.Module, output: Tensor) -> bool:
    """Tell whether the layer alone sets the logits, but for a scale, offsets and a softmax.

    Its output is exchanged for noise, since a second head would resemble the true one.
    """
    rng, size = torch.Generator().manual_seed(0), float(output.float().square().mean().sqrt()) or 1
    given: list[Tensor] = []
    found: list[Tensor] = []
    while sum(map(len, found)) < _TRIAL_ROWS:
        noise = (size * torch.randn(output.shape, generator=rng)).to(output)
        with layer.register_forward_hook(partial(_give, noise)):
            found.append(forward().float().cpu())
        given.append(noise.float().cpu().reshape(found[-1].shape))
    scores = torch.cat(found)
    if scores.min() >= 0 and _is_close(scores.sum(1), torch.ones(len(scores))):
        scores = scores.clamp(min=1e-30).log()
    elif scores.min() >= 0 and scores.max() <= 1 and scores.shape[1] == 1:
        scores = scores.logit(1e-7)
    likeness = torch.cosine_similarity(_centred(torch.cat(given)), _centred(scores), 0, 1e-30)
    return bool(likeness > 0.99)


def _give(output: Tensor, *_: object) -> Tensor:
    return output.clone()


def _centred(scores: Tensor) -> Tensor:
    scores = scores - scores.mean(0)
    return (scores - scores.mean(1, keepdim=True) if scores.shape[1] > 1 else scores).flatten()


def _is_close(found: Tensor, expected: Tensor) -> bool:
    """Compare as loosely as half precision needs, for numbers of any size."""
    slack = 0.02 * float(expected.nan_to_num(0, 0, 0).abs().max())
    return found.shape == expected.shape and torch.allclose(
        found.float().cpu(), expected.float().cpu(), rtol=0, atol=slack, equal_nan=True
    )


def _is_pooled(forward: Forward, layer: nn.Module, output: Tensor, logits: Tensor) -> bool:
    is_linear = isinstance(layer, nn.Linear)
    if not is_linear and set(getattr(layer, "kernel_size", ())) != {1}:
        return False
    if output.ndim < 3 or output.shape[-1 if is_linear else 1] != logits.shape[1]:
        return False
    try:
        same, embeddings = _read_pooled(forward, layer)
        shape = (len(logits), -1) if is_linear else (len(logits), -1, *[1] * (output.ndim - 2))
        again = layer(embeddings.to(output.dtype).reshape(shape)).flatten(1)
    except RuntimeError:  # What follows the layer depends on its width, so it is no pooling.
        return False
    return _is_close(same, logits) and _is_close(again, logits)


def _read_pooled(forward: Forward, layer: Any) -> tuple[Tensor, Tensor]:
    """Append the layer's input to its output, so that the model pools both in the same way."""
    axis = -1 if isinstance(layer, nn.Linear) else 1

    def widen(_: nn.Module, args: Any, kwargs: Any, output: Tensor) -> Tensor:
        return torch.cat([output, [*args, *kwargs.values()][0]], axis)

    with layer.register_forward_hook(widen, with_kwargs=True):
        both = forward()
    classes = layer.out_features if axis == -1 else layer.out_channels
    return both[:, :classes], both[:, classes:]
