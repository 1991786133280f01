"""The one training loop: it advances a learner, stops at probe steps, and can be resumed."""

import signal
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from shortcutlab._core import logs
from shortcutlab._core.storage import nest, section
from shortcutlab.learners.base import Arrays, Trainee
from shortcutlab.probes.base import Diverged, Recorder
from shortcutlab.tasks.batches import BatchSampler

_SECONDS_BETWEEN_CHECKPOINTS = 1.0
_WORK_PER_CHECKPOINT = 30  # Times the cost of saving, so that a large model saves less often.


class Loop:
    """Counts steps across the stages of a run, each a call to `train`.

    To resume, make the same calls on a loop that has been restored. Stages that had finished then
    only load their results, and the one that was under way goes on.

    Args:
        recorder: Observes whichever learner is in training.
        schedule: The steps at which it does, in order.
        save: Stores a checkpoint. Without it, none is made.
    """

    def __init__(
        self,
        recorder: Recorder,
        schedule: Sequence[int],
        *,
        save: Callable[[Arrays], None] | None = None,
    ) -> None:
        self.recorder = recorder
        self.step = 0
        self._schedule, self._save = schedule, save
        self._stages: list[Arrays] = []
        self._saved_stages: list[Arrays] = []
        self._saved_step = 0
        self._checkpoint_due = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS

    def restore(self, checkpoint: Arrays) -> None:
        self.recorder.restore(section(checkpoint, "recorder"))
        self._saved_step = int(checkpoint["step"])
        stages = range(int(checkpoint["stages"]))
        self._saved_stages = [section(checkpoint, f"stage{number}") for number in stages]

    def train(self, learner: Trainee, feed: BatchSampler, steps: int) -> None:
        """Train ``learner`` for ``steps`` on ``feed``. Raises `Diverged` if it blows up."""
        start, end = self.step, self.step + steps
        size, first_row = learner.batch_size, feed.position
        feed.position += steps * size
        if self._saved_stages:
            learner.restore(self._saved_stages.pop(0))
            self.step = min(end, self._saved_step)
        with _deferred_interrupt(self._save is not None) as interrupted:
            latest = self._observe(learner)
            while self.step < end:
                upcoming = self._schedule[bisect_right(self._schedule, self.step) :][:1]
                count = min(self.step + learner.stride, end, *upcoming) - self.step
                batch = feed.batch(first_row + (self.step - start) * size, count * size)
                taken = learner.advance(batch)
                self.step += taken
                if taken < count:
                    raise Diverged
                if self.step in upcoming:
                    latest = self._observe(learner)
                logs.progress(self.step, max(self._schedule[-1:], default=end), "step", latest)
                if interrupted.is_set() or time.monotonic() >= self._checkpoint_due:
                    self._checkpoint(learner)
                if interrupted.is_set():
                    raise KeyboardInterrupt
        if self._save is not None:
            self._stages.append(learner.state())

    def _observe(self, learner: Trainee) -> dict[str, float]:
        if self.step in self._schedule and self.step not in self.recorder.steps:
            self.recorder.observe(learner, self.step)
        return self.recorder.latest

    def _checkpoint(self, learner: Trainee) -> None:
        if self._save is None:
            return
        began = time.monotonic()
        states = [*self._stages, learner.state()]
        stages = {f"stage{number}": state for number, state in enumerate(states)}
        counts = {"step": np.array(self.step), "stages": np.array(len(states))}
        self._save(counts | nest(recorder=self.recorder.arrays(), **stages))
        now = time.monotonic()
        wait = max(_SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_CHECKPOINT * (now - began))
        self._checkpoint_due = now + wait


@contextmanager
def _deferred_interrupt(wanted: bool) -> Iterator[threading.Event]:
    """Turn a first Ctrl-C into a flag, so that the loop can stop between updates and save."""
    interrupted = threading.Event()
    if (
        not wanted
        or threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield interrupted
        return

    def defer(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second one stops at once.

    signal.signal(signal.SIGINT, defer)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
