"""The Python side of the compiled learner: check and convert, then call the kernel."""

import numpy as np

from shortcutlab.errors import InputError
from shortcutlab.learners.base import LARGEST_LOGIT, Arrays, Outputs
from shortcutlab.learners.compiled import kernel
from shortcutlab.learners.compiled.lanes import LANES
from shortcutlab.learners.settings import TrainingSettings
from shortcutlab.linear import Head
from shortcutlab.metrics import Floats
from shortcutlab.tasks.boolean.bits import PackedSigns
from shortcutlab.tasks.examples import Inputs, decode
from shortcutlab.tasks.feeds import Batch

_MOST_ROWS_A_CALL = 2**16
_MOST_WORK_A_CALL = 2**29  # Rows × inputs × width: some tens of milliseconds.


class CompiledLearner:
    """One hidden layer and two logits, trained by SGD exactly as PyTorch would."""

    backend = "compiled"

    def __init__(self, weights: Arrays, training: TrainingSettings) -> None:
        self._width, self._inputs = weights["hidden.0.weight"].shape
        self._state, self._scratch = kernel.allocate(self._inputs, self._width)
        rule = training.learning_rate, training.momentum, training.weight_decay
        self._rule = tuple(map(np.float32, rule))
        self.batch_size = training.batch_size
        rows = min(_MOST_ROWS_A_CALL, _MOST_WORK_A_CALL // (self._inputs * self._width))
        self.stride = max(rows // self.batch_size, 1)
        self._write(slice(self._inputs), weights["hidden.0.weight"].T)
        self._write(slice(kernel.BIAS, kernel.HEAD_0), weights["hidden.0.bias"][None])
        self.set_head(Head(weights["head.weight"], weights["head.bias"]))

    def advance(self, batch: Batch) -> int:
        x = batch.x if isinstance(batch.x, PackedSigns) else self._pack(batch.x)
        weight = np.ones(len(x), np.float32) if batch.weight is None else batch.weight
        # The kernel checks no bounds.
        if x.inputs != self._inputs or not len(x) == len(batch.y) == len(weight):
            raise InputError(f"A batch needs {self._inputs} inputs, a label and a weight a row.")
        taken: int = kernel.train(
            self._state,
            self._scratch,
            np.ascontiguousarray(x.words),
            np.ascontiguousarray(batch.y, np.int64),
            np.ascontiguousarray(weight, np.float32),
            self.batch_size,
            self._inputs,
            self._rule,
            LARGEST_LOGIT,
        )
        return taken

    def outputs(self, x: Inputs) -> Outputs:
        rows = self._read(slice(None))
        with np.errstate(over="ignore", invalid="ignore"):  # The caller reports divergence.
            embeddings = decode(x) @ rows[: self._inputs]
            embeddings += rows[kernel.BIAS]
            np.maximum(embeddings, 0, out=embeddings)
            return Outputs(self.head().logits(embeddings), embeddings)

    def head(self) -> Head:
        return Head(self._read(slice(kernel.HEAD_0, None)), self._state.head_bias.copy())

    def set_head(self, head: Head) -> None:
        self._write(slice(kernel.HEAD_0, None), head.weight)
        self._state.head_bias[:] = head.bias

    def hidden_weights(self) -> list[Floats]:
        return [self._read(slice(self._inputs)).T]

    def weights(self) -> Arrays:
        head = self.head()
        return {
            "hidden.0.weight": self.hidden_weights()[0],
            "hidden.0.bias": self._read(slice(None))[kernel.BIAS],
            "head.weight": head.weight,
            "head.bias": head.bias,
        }

    def state(self) -> Arrays:
        return {name: array.copy() for name, array in self._state._asdict().items()}

    def restore(self, state: Arrays) -> None:
        for name, array in self._state._asdict().items():
            array[...] = state[name]

    def _read(self, rows: slice) -> Floats:
        """Return a copy of some rows of the parameters, with one column for each neuron."""
        blocks = self._state.parameters[:, rows]
        return np.array(blocks.transpose(1, 0, 2).reshape(blocks.shape[1], -1)[:, : self._width])

    def _write(self, rows: slice, values: Floats) -> None:
        padded = np.pad(values, [(0, 0), (0, -self._width % LANES)])
        self._state.parameters[:, rows] = padded.reshape(len(values), -1, LANES).transpose(1, 0, 2)

    @staticmethod
    def _pack(x: Inputs) -> PackedSigns:
        signs = np.asarray(x)
        if not (np.abs(signs) == 1).all():
            raise InputError("The compiled learner takes only ±1. Set training.backend to 'torch'.")
        return PackedSigns.pack(signs)
