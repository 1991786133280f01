"""What the callbacks share: a tracker that follows a trainer's count of steps."""

import inspect
from typing import Any

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.auditing.tracker import Tracker
from shortcutlab.learners.adapters import Model, ModelData
from shortcutlab.runs.results import Run

SHARDED = (
    "A tracker reads the model in one process, so it cannot follow one whose weights are spread "
    "over several. Save checkpoints, and use Tracker.replay."
)


class Tracking:
    """Tracks one training at a time, and does nothing in a process where none was begun."""

    def __init__(self, data: ModelData, options: dict[str, Any]) -> None:
        known = inspect.signature(Tracker).parameters.keys() - {"model", "data", "start"}
        for name in options.keys() - known:
            raise InputError(f"The callback has no option {name!r}. {suggest(name, sorted(known))}")
        self._data, self._options = data, options
        self._tracker: Tracker | None = None
        self._step = self._probed = 0
        self.run: Run | None = None

    def begin(self, model: Model, step: int) -> None:
        self._tracker = Tracker(model, self._data, start=step, **self._options)
        self._step = self._probed = step

    def advance(self, step: int) -> dict[str, float]:
        """Count up to ``step``, and return the metrics for a logger if the model was probed."""
        metrics: dict[str, float] = {}
        while self._tracker is not None and self._step < step:
            self._step += 1
            if found := self._tracker.step():
                metrics, self._probed = found, self._step
        return {f"shortcutlab/{name}": value for name, value in metrics.items()}

    def probe(self) -> None:
        """Probe the present step, unless that has been done."""
        if self._tracker is not None and self._probed != self._step:
            self._tracker.observe()
            self._probed = self._step

    def end(self, error: BaseException | None = None) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker is not None:
            tracker.__exit__(None if error is None else type(error), error, None)
            self.run = tracker.finish()
