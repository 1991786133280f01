"""Train any PyTorch module."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.utils.hooks import RemovableHandle

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import child_seed
from shortcutlab._core.storage import nest
from shortcutlab.learners.base import Arrays, Passes, Target, input_mask, within_range
from shortcutlab.learners.pytorch import wrappers
from shortcutlab.learners.pytorch.generators import CPU, fork_rng, seeded_states
from shortcutlab.learners.pytorch.network import TorchNetwork, to_array, usable_device
from shortcutlab.learners.pytorch.optimised import Optimised, tensors
from shortcutlab.learners.schedules import Schedule
from shortcutlab.learners.settings import Loss, TrainingSettings
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks import Task
from shortcutlab.tasks.batches import Batch
from shortcutlab.tasks.examples import Inputs

_MAX_WORK_A_CALL = 2**24  # Rows × weights.
_MAX_STEPS_A_CALL = 100
_MAX_BATCH_ENTRIES = 2**31


class TorchLearner(TorchNetwork):
    backend = "torch"

    def __init__(
        self,
        module: nn.Module,
        training: TrainingSettings,
        task: Task,
        *,
        seed: int,
        head: str | None = None,
    ) -> None:
        most = _MAX_BATCH_ENTRIES // int(np.prod(task.input_shape))
        check_count("For inputs of this size, training.batch_size", training.batch_size, most=most)
        device = usable_device(training.device, setting="training.device")
        super().__init__(module.to(device).train(), head=head)
        self._generators = seeded_states(child_seed(seed, "dropout"), device)
        self._training = training
        self._check_fit(task)
        if training.freeze_batch_norm:
            _freeze_batch_norm(module)
        self._optimised = Optimised(module, training)
        self.schedule = Schedule(training)
        self._cut: RemovableHandle | None = None
        self.batch_size = training.batch_size
        work = self.batch_size * sum(parameter.numel() for parameter in module.parameters())
        self.stride = int(np.clip(_MAX_WORK_A_CALL // work, 1, _MAX_STEPS_A_CALL))

    def logits(self, x: Any) -> torch.Tensor:
        if self._training.precision == "float32":
            return super().logits(x)
        with torch.autocast(self.device.type, torch.bfloat16):
            return super().logits(x).float()

    def logits_and_embeddings(self, x: Any) -> tuple[torch.Tensor, torch.Tensor]:
        logits, embeddings = super().logits_and_embeddings(x)
        return logits, embeddings if self._training.precision == "float32" else embeddings.float()

    def advance(self, batch: Batch) -> int:
        x, size = self.to_tensor(batch.x), self.batch_size
        with fork_rng(x.device, self._generators):
            for step in range(len(x) // size):
                rows = slice(step * size, (step + 1) * size)
                weight = None if batch.weight is None else batch.weight[rows]
                if not self._descend(x[rows], Target(batch.y[rows], weight)):
                    return step
        return len(x) // size

    def step(self, x: Inputs, target: Callable[[Floats], Target]) -> bool:
        with fork_rng(self.device, self._generators):
            return self._descend(self.to_tensor(x), target)

    def passes(self, x: Inputs, size: int) -> Passes:
        inputs = self.to_tensor(x)
        latest: list[torch.Tensor] = []

        @torch.enable_grad()
        def forward(step: int) -> Floats | None:
            with fork_rng(inputs.device, self._generators):
                latest[:] = [self.logits(inputs[step * size : (step + 1) * size])]
            logits = np.ascontiguousarray(to_array(latest[0]), np.float32)
            return logits if within_range(logits) else None

        @torch.enable_grad()
        def backward(gradient: Floats) -> None:
            logits = latest.pop()
            with fork_rng(inputs.device, self._generators):
                self._update((logits * logits.new_tensor(gradient)).sum())

        return Passes(forward, backward)

    def keep_inputs(self, kept: NDArray[np.bool_]) -> None:
        x = self._two_rows
        mask = torch.tensor(input_mask(kept, x[0].numel()), device=x.device)
        first = next((part for part in self.module.modules() if isinstance(part, nn.Linear)), None)
        if first is not None and first.in_features == len(mask):
            self._optimised.zero_where(first.weight, ~mask)
            if self._cut is not None:
                self._cut.remove()
            self._cut = first.weight.register_hook(lambda gradient: gradient.where(mask, 0))
            with self.eval_mode():
                if self.logits(x).equal(self.logits(x + ~mask.reshape(x.shape[1:]))):
                    return
        raise InputError("keep_inputs needs an MLP: a model whose first layer is linear.")

    @torch.enable_grad()
    def _descend(self, x: torch.Tensor, target: Target | Callable[[Floats], Target]) -> bool:
        logits = self.logits(x)
        seen = to_array(logits)
        if not within_range(seen):
            return False
        y, weight, offset = target(seen) if callable(target) else target
        if offset is not None:
            logits = logits + logits.new_tensor(offset)
        labels = torch.tensor(y, dtype=torch.int64, device=logits.device)
        losses = row_losses(self._training.loss, logits, labels)
        self._update((losses if weight is None else losses * losses.new_tensor(weight)).mean())
        return True

    @torch.enable_grad()
    def minimise(
        self,
        x: Inputs,
        objective: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        extra: Optimised | None = None,
    ) -> bool:
        """Take a step, with ``extra`` too, on a loss of the logits and the embeddings.

        Return False if the network has diverged. Raise `FloatingPointError` if it has not, but the
        loss or its gradient is not finite.
        """
        with fork_rng(self.device, self._generators):
            with wrappers.bypassed(self.module):
                logits, embeddings = self.logits_and_embeddings(self.to_tensor(x))
            if not within_range(to_array(logits)):
                return False
            loss, parts = objective(logits, embeddings), [self._optimised, *filter(None, [extra])]
            for part in parts:
                part.zero_grad()
            torch.autograd.backward(loss)
            if not (loss.isfinite() and all(part.has_finite_gradient() for part in parts)):
                raise FloatingPointError
            rate = self.schedule.next()
            for part in parts:
                part.step(rate)
        return True

    def extra_module(self, factory: Callable[[int], nn.Module], *, seed: int) -> Optimised:
        """Call ``factory`` with the size of an embedding, and optimise its module as this one."""
        if isinstance(factory, nn.Module):
            raise InputError(
                "module must be a function that makes the module, so that the seed decides its "
                "weights: for example, lambda units: nn.Linear(units, 2)."
            )
        with fork_rng(CPU, seeded_states(seed)):
            module = factory(self._units)
        if not isinstance(module, nn.Module):
            raise InputError(f"module must make a torch.nn.Module, not {type(module).__name__}.")
        return Optimised(module.to(self.device).train(), self._training)

    def _update(self, loss: torch.Tensor) -> None:
        self._optimised.zero_grad()
        torch.autograd.backward(loss)
        self._optimised.step(self.schedule.next())

    def weights(self) -> Arrays:
        return self._optimised.weights()

    def state(self) -> Arrays:
        generators = {str(index): to_array(state) for index, state in enumerate(self._generators)}
        return {**self._optimised.state(), **nest(generators=generators)}

    def restore(self, state: Arrays) -> None:
        self._optimised.restore(state)
        self._generators = list(tensors(state, "generators").values())

    def _check_fit(self, task: Task) -> None:
        """Try the model on two rows, which also finds its head and sizes any lazy layer."""
        x = self._two_rows = self.to_tensor(task.evaluation.x[:2])
        with self.eval_mode(), fork_rng(x.device, self._generators), ExitStack() as hooks:
            if self._training.precision == "bfloat16" and x.device == CPU:
                for layer in self.module.modules():
                    if isinstance(layer, nn.Conv2d):
                        hooks.enter_context(layer.register_forward_pre_hook(_check_wide_enough))
            logits, embeddings = self.read_checked(x)
        self._units = embeddings.shape[1]
        if logits.shape != (2, len(task.class_names)):
            raise InputError(
                f"The task has {len(task.class_names)} classes, but for 2 rows the model gives "
                f"logits of shape {logits.shape}. A factory may need model.options.num_classes."
            )


def _freeze_batch_norm(module: nn.Module) -> None:
    layers = [each for each in module.modules() if getattr(each, "track_running_stats", False)]
    if not layers:
        raise InputError("The model has no batch normalisation. Remove training.freeze_batch_norm.")
    for layer in layers:
        layer.eval()


def _check_wide_enough(layer: Any, inputs: Any) -> None:
    """Refuse a shape for which PyTorch 2.13 leaves part of a bfloat16 gradient uninitialised."""
    if max(layer.stride) > 1:
        sides = zip(inputs[0].shape[-2:], layer.kernel_size, layer.padding, strict=True)
        if any(side + padding < kernel for side, kernel, padding in sides):
            raise InputError(
                "These images shrink to less than a convolution's kernel, where the CPU's bfloat16 "
                "gradients are wrong. Remove training.precision, or use larger images."
            )


def row_losses(name: Loss, logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return each row's loss, as `learners.losses` defines it."""
    if name == "cross_entropy":
        return nn.functional.cross_entropy(logits, y, reduction="none")
    own = nn.functional.one_hot(y, logits.shape[1]).to(logits.dtype)
    if name == "hinge":
        return ((1 + logits - logits.gather(1, y[:, None])).relu() * (1 - own)).sum(dim=1)
    residuals = logits - own
    return (residuals - residuals.mean(dim=1, keepdim=True)).square().sum(dim=1)
