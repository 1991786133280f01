"""Update rules, for a method whose loss depends on the logits of the same step."""

import json
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.storage import nest, section
from shortcutlab.learners.base import Arrays, Learner
from shortcutlab.tasks.batches import Batch


class UpdateRule(ABC):
    """An update whose weights, labels or offsets depend on the logits of the same step.

    Checkpoints save ``helpers``, ``memory`` and ``rng``, so a rule must remember nothing else.

    Attributes:
        helpers: Other learners that it trains. Each costs one more step for every update.
        memory: Arrays that it changes in place.
    """

    def __init__(self, rng: np.random.Generator, *helpers: Learner, **memory: NDArray[Any]) -> None:
        self.rng, self.helpers, self.memory = rng, helpers, memory

    @abstractmethod
    def update(self, learner: Learner, batch: Batch) -> bool:
        """Call `Learner.step` once on each learner. Return False if one of them diverged."""


Rule = UpdateRule
"""Another name for `UpdateRule`."""


class RuleTrainee:
    """Train a learner by an update rule. An update costs a step for each learner that it trains."""

    def __init__(self, learner: Learner, rule: UpdateRule) -> None:
        self._learner, self._rule, self._step = learner, rule, 0
        self.batch_size, self.stride = learner.batch_size, learner.stride
        self.outputs, self.head = learner.outputs, learner.head
        self.hidden_weights = learner.hidden_weights

    def advance(self, batch: Batch) -> int:
        size, cost = self.batch_size, 1 + len(self._rule.helpers)
        taken = len(batch.y) // size
        for step in range(-(self._step + 1) % cost, taken, cost):
            rows = batch.take(slice(step * size, (step + 1) * size))
            if not self._rule.update(self._learner, rows):
                taken = step
                break
        self._step += taken
        return taken

    def state(self) -> Arrays:
        helpers = {f"helper{i}": helper.state() for i, helper in enumerate(self._rule.helpers)}
        parts = nest(learner=self._learner.state(), memory=self._rule.memory, **helpers)
        own = {"counts": [self._step, 0], "rng": json.dumps(self._rule.rng.bit_generator.state)}
        return {name: np.array(value) for name, value in {**own, **parts}.items()}

    def restore(self, state: Arrays) -> None:
        self._step = int(state["counts"][0])
        self._learner.restore(section(state, "learner"))
        for i, helper in enumerate(self._rule.helpers):
            helper.restore(section(state, f"helper{i}"))
        for name, array in self._rule.memory.items():
            array[...] = state[f"memory/{name}"]
        self._rule.rng.bit_generator.state = json.loads(state["rng"].item())
