"""The trainers that the benchmarks compare, each as a function that trains for some steps.

All train one hidden layer of ReLUs with two logits, mean cross-entropy and SGD with momentum, in
float32. Only ours pays for sampling: the others get their batches ready-made.
"""

import os
import time
from collections.abc import Callable

BATCH, RATE, MOMENTUM = 64, 0.05, 0.5
_READY_STEPS = 2000

Trainer = Callable[[int], None]


def use_one_core() -> None:
    """Keep this process and its children on one core. Call it before importing any library."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def _task(inputs: int):
    from shortcutlab.tasks import BooleanTask

    return BooleanTask("parity:10", "parity:4", noise=inputs - 14)


def _ready_batches(inputs: int):
    examples = _task(inputs).sample(_READY_STEPS * BATCH)
    return examples.x.reshape(-1, BATCH, inputs), examples.y.reshape(-1, BATCH)


def ours(inputs: int, width: int) -> Trainer:
    from shortcutlab.learners.choose import make_learner
    from shortcutlab.learners.settings import ModelSettings, TrainingSettings
    from shortcutlab.methods.loop import Loop
    from shortcutlab.probes.base import Recorder
    from shortcutlab.tasks.batches import default_sampler

    task = _task(inputs)
    training = TrainingSettings(steps=1, learning_rate=RATE, momentum=MOMENTUM, backend="compiled")

    def train(steps: int) -> None:
        learner = make_learner(task, ModelSettings(width=width), training, seed=0)
        Loop(Recorder([]), []).train(learner, default_sampler(task, seed=0), steps)

    return train


def pytorch(inputs: int, width: int) -> Trainer:
    import torch
    from torch import nn

    x, y = map(torch.from_numpy, _ready_batches(inputs))
    model = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 2))
    optimizer = torch.optim.SGD(model.parameters(), RATE, momentum=MOMENTUM)

    def train(steps: int) -> None:
        for step in range(steps):
            optimizer.zero_grad()
            logits = model(x[step % _READY_STEPS])
            nn.functional.cross_entropy(logits, y[step % _READY_STEPS]).backward()
            optimizer.step()

    return train


def jax_scan(inputs: int, width: int) -> Trainer:
    """Steps must be a multiple of the ready-made batches, which one compiled scan covers."""
    import jax
    import jax.numpy as jnp

    from shortcutlab.learners.base import initial_mlp

    batches = tuple(map(jnp.asarray, _ready_batches(inputs)))
    initial = initial_mlp(inputs, 2, width=width, depth=1, seed=0)
    start = [jnp.asarray(array.T) for array in initial.values()]

    def loss(weights, x, y):
        w1, b1, w2, b2 = weights
        logits = jax.nn.relu(x @ w1 + b1) @ w2 + b2
        return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, 2), axis=1))

    def step(state, batch):
        weights, velocity = state
        gradient = jax.grad(loss)(weights, *batch)
        velocity = [MOMENTUM * v + g for v, g in zip(velocity, gradient, strict=True)]
        return ([w - RATE * v for w, v in zip(weights, velocity, strict=True)], velocity), None

    scan = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)[0])

    def train(steps: int) -> None:
        assert steps % _READY_STEPS == 0
        state = start, [jnp.zeros_like(array) for array in start]
        for _ in range(steps // _READY_STEPS):
            state = scan(state, batches)
        jax.block_until_ready(state)

    return train
