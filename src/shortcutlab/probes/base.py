"""A probe maps a network to named numbers; a recorder keeps them through training."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab._core.threads import one_blas_thread
from shortcutlab.learners.base import LARGEST_LOGIT, Arrays, Network, Outputs, within_range
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Floats
from shortcutlab.tasks.examples import Inputs

Reading = Mapping[str, float | NDArray[Any]]
"""What a probe returns: numbers and arrays by name."""


class Probe(Protocol):
    """Anything that can be called on a network and changes nothing.

    Each single number becomes a column of the history, and each array a trace. A probe that also
    has a method ``draw_figure(run, figure)`` brings its own figure, whose caption is that method's
    docstring. ``run`` is a `Recording`, and ``figure`` an empty Matplotlib figure.
    """

    def __call__(self, network: Network, /) -> Reading: ...


def check_probes(probes: Iterable[Probe]) -> None:
    if callable(probes) or not all(map(callable, probes)):
        raise InputError("probes must be a list of functions that each take a network.")


class Diverged(ArithmeticError):
    """The network's logits are no longer finite, or are absurdly large."""


class Recorder:
    """Calls probes, and keeps one value of each name for each step observed."""

    def __init__(self, probes: Iterable[Probe]) -> None:
        self._probes = list(probes)
        self.steps: list[int] = []
        self._series: dict[str, dict[int, NDArray[Any]]] = {}

    def observe(self, network: Network, step: int) -> dict[str, float]:
        """Record a step, replacing an earlier record of it, and return its single numbers."""
        snapshot = _Snapshot(network)
        values = {"step": np.array(step)}
        with one_blas_thread():
            readings = [_checked(probe(snapshot)) for probe in self._probes]
        for reading in readings:
            for name, value in reading.items():
                if name in values:
                    raise InputError(f"Two probes both report {name!r}. Rename one.")
                values[name] = value
        if step not in self.steps[-1:]:
            self.steps.append(step)
        for name, value in values.items():
            self._series.setdefault(name, {})[step] = value
        return self.latest

    @property
    def latest(self) -> dict[str, float]:
        last = {name: series.get(self.steps[-1]) for name, series in self._series.items()}
        return {name: v.item() for name, v in last.items() if v is not None and v.ndim == 0}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return each name's values stacked by step, with NaN where a probe left it out."""
        stacked = {}
        for name, series in self._series.items():
            if len({value.shape for value in series.values()}) > 1:
                raise InputError(f"A probe reports {name!r} with a different shape at each step.")
            gap = np.full(next(iter(series.values())).shape, np.nan)
            stacked[name] = np.stack([series.get(step, gap) for step in self.steps])
        return stacked

    def restore(self, arrays: Arrays) -> None:
        """Go on from what `arrays` returned."""
        self.steps = arrays["step"].tolist() if arrays else []
        self._series = {
            name: {step: np.asarray(value) for step, value in zip(self.steps, values, strict=True)}
            for name, values in arrays.items()
        }


def _checked(reading: object) -> dict[str, NDArray[Any]]:
    if not isinstance(reading, Mapping):
        raise InputError(f"A probe must return a dict of numbers, not {type(reading).__name__}.")
    arrays = {str(name): np.asarray(value).copy() for name, value in reading.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise InputError(f"A probe must report numbers, but {name!r} is {reading[name]!r}.")
    return arrays


class _Snapshot:
    """A network at one step, which runs once on inputs that several probes hold."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._seen: list[tuple[Inputs, Outputs]] = []

    def outputs(self, x: Inputs) -> Outputs:
        for known, outputs in self._seen:
            if known is x:
                return outputs
        outputs = self._network.outputs(x)
        if not within_range(outputs.logits):
            raise Diverged(f"The network's logits are not finite, or exceed {LARGEST_LOGIT:,.0f}.")
        self._seen.append((x, outputs))
        return outputs

    def head(self) -> Head:
        return self._network.head()

    def hidden_weights(self) -> list[Floats]:
        return self._network.hidden_weights()
