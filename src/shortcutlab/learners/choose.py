"""Make the fastest learner that can train a model on a task."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.learners.augmentation import check_augmentation
from shortcutlab.learners.base import Arrays, BackendLearner, Learner, initial_mlp
from shortcutlab.learners.mapped import MappedLearner
from shortcutlab.learners.memory import available_memory
from shortcutlab.learners.settings import MODEL_KINDS, ModelSettings, TrainingSettings
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks import Task
from shortcutlab.tasks.table.stores import Texts

if TYPE_CHECKING:
    from torch import nn

MAX_COMPILED_INPUTS = 256
# Weights × batch size. About here PyTorch on four cores would overtake the dense kernel on one.
MAX_DENSE_WORK = 25_000_000
_LEAST_ROWS = 16  # A smaller batch takes about as long.
_MAX_WEIGHTS = 10**9


@dataclass(frozen=True)
class _Request:
    task: Task
    model: ModelSettings
    training: TrainingSettings
    seed: int
    module: "nn.Module | None"
    initial: Arrays | None
    is_mapped: bool


@dataclass(frozen=True)
class Backend:
    """A way to train.

    Attributes:
        obstacle: Names what it cannot train about a request, or returns None.
        make: Makes the learner.
        extra: The extra, and module, that it needs.
    """

    obstacle: Callable[[_Request], str | None]
    make: Callable[[_Request], BackendLearner]
    extra: str | None = None


def make_learner(
    task: Task,
    model: ModelSettings,
    training: TrainingSettings,
    *,
    seed: int,
    module: "nn.Module | None" = None,
    initial: Arrays | None = None,
    input_map: Floats | None = None,
) -> Learner:
    """Return a new learner: of a copy of ``module``, and from the weights ``initial``, if given.

    With an ``input_map``, the model must be an MLP, and is trained on the rows ``x @ input_map``.
    """
    if model.kind in ("mlp", "cnn", "transformer") and isinstance(task.evaluation.x, Texts):
        raise InputError("This task's inputs are texts. Set model.kind to 'pretrained'.")
    check_augmentation(training, task.input_shape)
    request = _Request(task, model, training, seed, module, initial, input_map is not None)
    obstacle = None
    for name in BACKENDS if training.backend == "auto" else [training.backend]:
        backend, purpose = BACKENDS[name], obstacle or f"with backend {name}"
        if not (obstacle := backend.obstacle(request)):
            if backend.extra:
                require(backend.extra, extra=backend.extra, purpose=f"Training {purpose}")
            learner = backend.make(request)
            return learner if input_map is None else MappedLearner(learner, input_map)
    raise InputError(f"training.backend is {training.backend!r}, which cannot train {obstacle}.")


def _initial_weights(request: _Request) -> Arrays | None:
    """Return the weights to start from, unless the model draws its own."""
    task, model = request.task, request.model
    if model.kind != "mlp" or request.initial is not None:
        return request.initial
    assert model.width is not None
    assert model.depth is not None
    inputs, classes = math.prod(task.input_shape), len(task.class_names)
    weights = _count_weights(request)
    check_count("The number of weights of the MLP", weights, most=_MAX_WEIGHTS)
    _check_memory(weights, request.training)
    return initial_mlp(
        inputs,
        classes,
        width=model.width,
        depth=model.depth,
        seed=request.seed,
        scale=model.init_scale,
    )


def _count_weights(request: _Request) -> int:
    task, width, depth = request.task, request.model.width, request.model.depth
    assert width is not None
    assert depth is not None
    return width * (math.prod(task.input_shape) + (depth - 1) * width + len(task.class_names))


def _check_memory(weights: int, training: TrainingSettings) -> None:
    copies = 3  # The weights, their gradients, and the copy that starts or ends a run.
    if training.device == "cpu":
        copies += 2 if training.optimizer != "sgd" else 1 if training.momentum else 0
    needed, there = 4 * copies * weights, available_memory()
    if needed > there:
        raise InputError(
            f"Training an MLP of {weights:,} weights needs over {needed / 1e9:,.1f} GB of memory, "
            f"and {there / 1e9:,.1f} are available. Lower model.width or model.depth."
        )


def _why_not_compiled(request: _Request) -> str | None:
    if request.model.kind != "mlp":
        return "a model other than an MLP"
    if request.training.device != "cpu":
        return f"on the device {request.training.device}"
    if request.training.precision != "float32":
        return f"in {request.training.precision}"
    if request.training.freeze_batch_norm:
        return "with frozen batch normalisation"
    work = _count_weights(request) * max(request.training.batch_size, _LEAST_ROWS)
    if request.training.backend == "auto" and work > MAX_DENSE_WORK and not _suits_bits(request):
        return "an MLP and batch of this size (unless training.backend is 'compiled')"
    return None


def _suits_bits(request: _Request) -> bool:
    """Tell whether the bit kernel, which is quicker than the dense one, can train this MLP."""
    task, model = request.task, request.model
    return (
        task.sign_inputs
        and not request.is_mapped
        and len(task.class_names) == 2
        and task.input_shape[0] <= MAX_COMPILED_INPUTS
        and (model.depth, model.activation, request.training.optimizer) == (1, "relu", "sgd")
    )


def _compiled_learner(request: _Request) -> BackendLearner:
    initial = _initial_weights(request)
    assert initial is not None
    if _suits_bits(request):
        from shortcutlab.learners.compiled.learner import CompiledLearner

        return CompiledLearner(initial, request.training)
    from shortcutlab.learners.compiled.dense import DenseLearner

    rows, units = request.training.batch_size, sum(len(initial[k]) for k in initial if "bias" in k)
    needed = 4 * rows * (2 * math.prod(request.task.input_shape) + 3 * units)
    if needed > (there := available_memory()):
        raise InputError(
            f"A batch of {rows:,} rows needs over {needed / 1e9:,.1f} GB of memory, and "
            f"{there / 1e9:,.1f} are available. Lower training.batch_size."
        )
    return DenseLearner(initial, request.training, request.model.activation)


def _torch_learner(request: _Request) -> BackendLearner:
    from shortcutlab.learners.pytorch.building import make_module, to_channels_last
    from shortcutlab.learners.pytorch.learner import TorchLearner

    task, model, seed = request.task, request.model, request.seed
    initial = _initial_weights(request)
    built = make_module(model, task, seed=seed, module=request.module, initial=initial)
    if request.training.precision == "bfloat16" and model.kind in MODEL_KINDS:
        to_channels_last(built)  # A user's module may call `view`, which needs the usual layout.
    return TorchLearner(built, request.training, task, seed=seed, head=model.head)


# The fastest first: "auto" takes the first that has no obstacle.
BACKENDS = {
    "compiled": Backend(_why_not_compiled, _compiled_learner),
    "torch": Backend(lambda _: None, _torch_learner, extra="torch"),
}
