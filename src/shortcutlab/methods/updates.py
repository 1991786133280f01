"""What goes on within a stage besides plain steps: a method's own update rule, and selection."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.storage import nest, section
from shortcutlab.learners.base import Arrays, Learner, Network
from shortcutlab.tasks.batches import Batch

CHECKS = 20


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


class Coach:
    """Stands in for a learner in the loop: applies a rule, and keeps the best of 20 checkpoints."""

    def __init__(
        self,
        learner: Learner,
        steps: int,
        *,
        rule: UpdateRule | None = None,
        score: Callable[[Network], float] | None = None,
    ) -> None:
        self._learner, self._rule, self._score = learner, rule, score
        self._checks: Sequence[int] = sorted(
            {-(-steps * i // CHECKS) for i in range(1, CHECKS + 1)}
        )
        self._step = self.best_step = 0
        self._best_score = -np.inf
        self.best: Arrays = {}
        self.batch_size, self.stride = learner.batch_size, learner.stride
        self.outputs, self.head = learner.outputs, learner.head
        self.hidden_weights = learner.hidden_weights

    def advance(self, batch: Batch) -> int:
        began, size = self._step, self.batch_size
        end = began + len(batch.y) // size
        for stop in [*(check for check in self._checks if began < check < end), end]:
            piece = batch.take(slice((self._step - began) * size, (stop - began) * size))
            self._step += self._advance(piece)
            if self._step < stop:
                break
            if self._score is not None and stop in self._checks:
                score = self._score(self._learner)
                if score >= self._best_score:  # Of equals, the later has had more training.
                    self._best_score, self.best_step, self.best = score, stop, self._learner.state()
        return self._step - began

    def state(self) -> Arrays:
        counts = {"counts": np.array([self._step, self.best_step]), "score": self._best_score}
        parts = {"learner": self._learner.state(), "best": self.best}
        if self._rule is not None:
            parts |= {f"helper{i}": helper.state() for i, helper in enumerate(self._rule.helpers)}
            parts["memory"] = self._rule.memory
            counts["rng"] = json.dumps(self._rule.rng.bit_generator.state)
        return {name: np.array(value) for name, value in (counts | nest(**parts)).items()}

    def restore(self, state: Arrays) -> None:
        self._step, self.best_step = state["counts"].tolist()
        self._best_score, self.best = float(state["score"]), section(state, "best")
        self._learner.restore(section(state, "learner"))
        if self._rule is not None:
            for i, helper in enumerate(self._rule.helpers):
                helper.restore(section(state, f"helper{i}"))
            for name, array in self._rule.memory.items():
                array[...] = state[f"memory/{name}"]
            self._rule.rng.bit_generator.state = json.loads(state["rng"].item())

    def _advance(self, batch: Batch) -> int:
        if self._rule is None:
            return self._learner.advance(batch)
        size, cost = self.batch_size, 1 + len(self._rule.helpers)
        steps = len(batch.y) // size
        for step in range(-(self._step + 1) % cost, steps, cost):
            if not self._rule.update(
                self._learner, batch.take(slice(step * size, (step + 1) * size))
            ):
                return step
        return steps
