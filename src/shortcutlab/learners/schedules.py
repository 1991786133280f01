"""The learning rate at each step, under ``training.schedule`` and ``training.warmup``."""

from collections.abc import Callable

import numpy as np

from shortcutlab.learners.settings import TrainingSettings
from shortcutlab.stats.metrics import Codes, Floats

# The share of the full rate, by the share of the steps after the warm-up that have been taken.
_DECAYS: dict[str, Callable[[Floats], Floats]] = {
    "constant": np.ones_like,
    "cosine": lambda done: (1 + np.cos(np.pi * done)) / 2,
    "linear": lambda done: 1 - done,
    "step": lambda done: np.select([done < 0.5, done < 0.75], [1, 0.1], 0.01),
}
_AHEAD = 256


def learning_rates(training: TrainingSettings, steps: Codes, span: int) -> Floats:
    """Return the rates at ``steps``, counted from 0, of a schedule that lasts ``span`` steps.

    >>> training = TrainingSettings(steps=6, learning_rate=1, schedule="linear", warmup=2)
    >>> learning_rates(training, np.arange(6), 6).tolist()
    [0.5, 1.0, 1.0, 0.75, 0.5, 0.25]
    """
    warmup = training.warmup
    done = np.clip((steps - warmup) / max(span - warmup, 1), 0, 1)
    warmed = np.minimum((steps + 1) / max(warmup, 1), 1)
    return np.asarray(training.learning_rate * warmed * _DECAYS[training.schedule](done))


class Schedule:
    """One network's place in its schedule. It begins at step 0 of ``training.steps``."""

    def __init__(self, training: TrainingSettings) -> None:
        self._training, self.warmup = training, training.warmup
        self.seek(0, span=training.steps)

    def seek(self, step: int, *, span: int, pace: int = 1) -> None:
        """Go to ``step`` of a schedule of ``span`` steps, of which an update takes ``pace``.

        It never lasts longer than the network's own ``training.steps``.
        """
        self._step, self._span, self._pace = step, min(span, self._training.steps), pace
        self._ahead: list[float] = []

    def take(self, updates: int) -> Floats:
        """Return the rates of so many updates, and move past them."""
        rates = self._peek(updates)
        self.seek(self._step + updates * self._pace, span=self._span, pace=self._pace)
        return rates

    def next(self) -> float:
        """As `take`, for one update, and quick enough to call at each."""
        if not self._ahead:
            self._ahead = self._peek(_AHEAD)[::-1].tolist()
        self._step += self._pace
        return self._ahead.pop()

    def _peek(self, updates: int) -> Floats:
        steps = self._step + self._pace * np.arange(updates)
        return learning_rates(self._training, steps, self._span)
