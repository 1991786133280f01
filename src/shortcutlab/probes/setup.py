"""How a built-in probe is made for a run, and what it reports and draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from shortcutlab._core.randomness import stream
from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Probe
from shortcutlab.probes.figures import Drawing, Recording
from shortcutlab.stats.metrics import Codes
from shortcutlab.tasks import Examples, Task


@dataclass(frozen=True)
class Setup:
    """A run's task, its untrained network, and the number of steps at which it is probed.

    ``most_rows`` limits the training rows that any probe looks at.
    """

    task: Task
    network: Network
    observations: int
    most_rows: int | None = None
    _drawn: dict[int, Examples] = field(default_factory=dict, init=False, compare=False)

    @property
    def shortcuts(self) -> tuple[Codes, ...]:
        """With several shortcuts, the value of each in every evaluation row."""
        task = self.task
        return task.shortcut_values(task.evaluation.attribute) if task.shortcut_names else ()

    def training_rows(self, most: int) -> Examples:
        """Return some training rows with their labels as given, which may be wrong.

        Probes that ask for equally many get the same object, which passes through a network once.
        """
        count = min(most, self.most_rows or most)
        if count not in self._drawn:
            self._drawn[count] = self._draw(count)
        return self._drawn[count]

    def _draw(self, most: int) -> Examples:
        rng, train = stream(self.task.seed, "fit rows"), self.task.train
        if train is None:
            return self.task.draw(most, rng)
        return train.take(rng.choice(len(train), min(most, len(train)), replace=False))


@dataclass(frozen=True)
class ProbeKind:
    """A built-in probe.

    The probe itself may have ``extra_rows``, the rows beyond the evaluation set that it passes
    through the network at once, and ``task_arrays``, which are stored with the run.

    Attributes:
        make: Returns the probe, or None if it does not apply.
        runs: Whether it always runs, runs unless ``probes.include`` omits it, or must be named.
        metrics: Its columns of the history.
        figures: Each is saved under its function's name, and is None if it has nothing to show.
        needs: What a task must have for the probe to apply.
    """

    make: Callable[[Setup], Probe | None]
    runs: Literal["always", "by default", "if named"]
    metrics: Sequence[str] = ()
    figures: Sequence[Callable[[Recording], Drawing | None]] = ()
    needs: str = ""
