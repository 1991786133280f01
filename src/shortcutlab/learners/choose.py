"""Make the fastest learner that can train a model on a task."""

from typing import TYPE_CHECKING

import numpy as np

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.learners.base import Arrays, Learner, initial_mlp
from shortcutlab.learners.settings import ModelSettings, TrainingSettings
from shortcutlab.tasks import BooleanTask, Task
from shortcutlab.tasks.table.stores import Texts

if TYPE_CHECKING:
    from torch import nn

MAX_COMPILED_INPUTS = 256
_MAX_WEIGHTS = 10**9


def make_learner(
    task: Task,
    model: ModelSettings,
    training: TrainingSettings,
    *,
    seed: int,
    module: "nn.Module | None" = None,
    initial: Arrays | None = None,
) -> Learner:
    """Return a new learner: of a copy of ``module``, and from the weights ``initial``, if given."""
    inputs, classes = int(np.prod(task.input_shape)), len(task.class_names)
    if model.kind in ("mlp", "cnn") and isinstance(task.evaluation.x, Texts):
        raise InputError("This task's inputs are texts. Set model.kind to 'pretrained'.")
    if model.kind == "mlp" and initial is None:
        assert model.width is not None
        assert model.depth is not None
        weights = model.width * (inputs + (model.depth - 1) * model.width + classes)
        check_count("The number of weights of the MLP", weights, most=_MAX_WEIGHTS)
        initial = initial_mlp(inputs, classes, width=model.width, depth=model.depth, seed=seed)

    obstacle = _why_not_compiled(task, model, training)
    if obstacle and training.backend == "compiled":
        raise InputError(f"training.backend is 'compiled', which cannot train {obstacle}.")
    if not obstacle and training.backend != "torch":
        from shortcutlab.learners.compiled.learner import CompiledLearner

        assert initial is not None
        return CompiledLearner(initial, training)

    require("torch", extra="torch", purpose=f"Training {obstacle or 'with backend torch'}")
    from shortcutlab.learners.pytorch.building import make_module
    from shortcutlab.learners.pytorch.learner import TorchLearner

    built = make_module(model, task, seed=seed, module=module, initial=initial)
    return TorchLearner(built, training, task, seed=seed, head=model.head)


def _why_not_compiled(task: Task, model: ModelSettings, training: TrainingSettings) -> str | None:
    if not isinstance(task, BooleanTask):
        return "on a task that is not Boolean"
    if task.inputs > MAX_COMPILED_INPUTS:
        return f"on {task.inputs} inputs (the compiled limit is {MAX_COMPILED_INPUTS})"
    if model.kind != "mlp" or model.depth != 1:
        return "a model other than an MLP of depth 1"
    if training.optimizer != "sgd":
        return f"with {training.optimizer}"
    if training.device != "cpu":
        return f"on the device {training.device}"
    return None
