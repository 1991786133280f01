"""An MLP that is trained on a linear map of its inputs, and read as if it took them directly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.learners.base import Arrays, BackendLearner, Outputs, Passes, Target
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks.batches import Batch
from shortcutlab.tasks.examples import Inputs, decode

FIRST_LAYER = "hidden.0.weight"


class MappedLearner:
    """Gives ``inner`` the rows ``x @ matrix``. Its weights have the matrix folded in."""

    def __init__(self, inner: BackendLearner, matrix: Floats) -> None:
        self._inner, self._matrix = inner, matrix.astype(np.float32)
        self.backend, self.schedule = inner.backend, inner.schedule
        self.batch_size, self.stride = inner.batch_size, inner.stride
        self.head, self.set_head = inner.head, inner.set_head
        self.state, self.restore = inner.state, inner.restore

    def advance(self, batch: Batch) -> int:
        return self._inner.advance(replace(batch, x=self._map(batch.x)))

    def step(self, x: Inputs, target: Callable[[Floats], Target]) -> bool:
        return self._inner.step(self._map(x), target)

    def passes(self, x: Inputs, size: int) -> Passes:
        return self._inner.passes(self._map(x), size)

    def outputs(self, x: Inputs) -> Outputs:
        return self._inner.outputs(self._map(x))

    def hidden_weights(self) -> list[Floats]:
        first, *rest = self._inner.hidden_weights()
        return [first @ self._matrix.T, *rest]

    def weights(self) -> Arrays:
        return {**self._inner.weights(), FIRST_LAYER: self.hidden_weights()[0]}

    def keep_inputs(self, kept: NDArray[np.bool_]) -> None:
        raise InputError("A learner whose inputs are mixed cannot keep only some of them.")

    def _map(self, x: Inputs) -> Floats:
        return np.asarray(decode(x).reshape(len(x), -1) @ self._matrix).reshape(x.shape)
