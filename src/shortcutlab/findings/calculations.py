"""Studies that need no sweep: one step of a real network, and one neuron's gradient flow."""

from typing import Any

import numpy as np
import pandas as pd

from shortcutlab import moments, theory
from shortcutlab._core.randomness import stream
from shortcutlab.learners.choose import make_learner
from shortcutlab.learners.settings import ModelSettings, TrainingSettings
from shortcutlab.tasks import BooleanTask
from shortcutlab.tasks.batches import Batch

GAP_DEGREES = (6, 8, 10, 12)
GAP_SHORTCUT: dict[str, Any] = {"spurious_degree": 4, "strength": 0.9}

_GAP_BATCH, _GAP_BATCHES = 2**16, 128
_FLOW_ROWS = 20_000
_FLOW_TIMES = np.geomspace(1e-2, 1e6, 65)


def gradient_gaps(seed: int) -> pd.DataFrame:
    """For each core degree, the gaps that the trainer's first step shows, and the predicted."""
    rows = []
    for degree in GAP_DEGREES:
        functions = f"parity:{degree}", f"parity:{GAP_SHORTCUT['spurious_degree']}"
        task = BooleanTask(*functions, noise=1, strength=GAP_SHORTCUT["strength"], seed=seed)
        gradient = _first_gradient(task)
        gaps = gradient - gradient[-1]
        predicted = theory.fourier_gaps(core_degree=degree, noise=1, **GAP_SHORTCUT)
        rows.append({
            "variant": f"degree {degree}",
            "step": 0,
            "core_gap": gaps[:degree].mean(),
            "spurious_gap": gaps[degree:-1].mean(),
            "predicted_core_gap": predicted.core,
            "predicted_spurious_gap": predicted.spurious,
        })  # fmt: skip
    return pd.DataFrame(rows)


def _first_gradient(task: BooleanTask) -> np.ndarray:
    """Read a neuron's gradient from SGD's step. Its twin of opposite sign makes the output 0."""
    start = {
        "hidden.0.weight": np.ones((2, task.inputs), np.float32),
        "hidden.0.bias": np.zeros(2, np.float32),
        "head.weight": np.array([[0, 0], [1, -1]], np.float32),
        "head.bias": np.zeros(2, np.float32),
    }
    plain_step = {"steps": 1, "batch_size": _GAP_BATCH, "learning_rate": 1, "momentum": 0}
    model, training = ModelSettings.parse({"width": 2}), TrainingSettings.parse(plain_step)
    learner = make_learner(task, model, training, seed=task.seed, initial=start)
    untrained, rng, moves = learner.state(), stream(task.seed, "gradient"), []
    for _ in range(_GAP_BATCHES):
        rows = task.draw(_GAP_BATCH, rng)
        learner.restore(untrained)
        learner.advance(Batch(rows.x, rows.y))
        moves.append(learner.hidden_weights()[0][0] - 1)
    return np.asarray(-2 * np.mean(moves, axis=0, dtype=float))  # The paper's loss is twice ours.


def perceptron_angles(seed: int) -> pd.DataFrame:
    """The boundary's angle in degrees over time, on rectangles and on their Gaussian clone."""
    x, y = theory.Rectangles().sample(_FLOW_ROWS, seed=seed)
    samples = {
        "rectangles": (x, y),
        "Gaussian clone": moments.clone(x, y, kind="gaussian", seed=seed),
    }
    curves = []
    for variant, (rows, labels) in samples.items():
        directions = theory.reference_classifiers(rows, labels)
        directions["angle"] = theory.perceptron_flow(rows, labels, _FLOW_TIMES).w.T
        angles = {name: np.degrees(np.arctan2(w[1], w[0])) for name, w in directions.items()}
        curves.append(pd.DataFrame({"variant": variant, "step": _FLOW_TIMES, **angles}))
    return pd.concat(curves)
