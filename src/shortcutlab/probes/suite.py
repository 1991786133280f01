"""The ``[probes]`` table of an experiment: which probes run, and at which steps."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import stream
from shortcutlab._core.settings import Settings, given
from shortcutlab.learners.base import Network
from shortcutlab.probes.accuracy import AccuracyProbe, FitProbe
from shortcutlab.probes.base import Probe
from shortcutlab.probes.decoding import DecodingProbe
from shortcutlab.probes.fourier import FourierProbe
from shortcutlab.probes.margins import MarginProbe
from shortcutlab.probes.minority import MinorityProbe
from shortcutlab.probes.neurons import ResponseProbe, WeightProbe
from shortcutlab.stats.inference import true_minority
from shortcutlab.tasks import BooleanTask, Examples, Task

MAX_PROBE_STEPS = 10_000
_LOG_SPAN = 2500  # The last step over the first, by default: little happens before that.
_BY_DEFAULT = "decoding", "fourier", "neurons"
_FIT_ROWS, _MINORITY_ROWS = 1000, 5000
_MAX_STORED_WEIGHTS = 5_000_000


class ProbeSettings(Settings):
    count: int | None = Field(None, ge=1, le=MAX_PROBE_STEPS)
    spacing: Literal["log", "even"] | None = None
    first: int | None = Field(None, ge=1)
    every: int | None = Field(None, ge=1)
    threshold: float = Field(0.95, gt=0, le=1)
    include: list[Literal["decoding", "fourier", "neurons", "minority"]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_schedule(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and table.get("every") is None:
            return {"count": 40, "spacing": "log", **given(table)}
        return table

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.every is not None and (self.count or self.spacing):
            raise ValueError("count and spacing have no effect beside every. Remove one side.")
        if self.first is not None and self.spacing != "log":
            raise ValueError("first has no effect unless spacing is 'log'. Remove it.")
        return self

    def schedule(self, steps: int) -> list[int]:
        """Return the steps at which to probe, always with 0 and the last.

        >>> ProbeSettings(count=4).schedule(1000)
        [0, 1, 10, 100, 1000]
        """
        if self.every is not None:
            asked = -(-steps // self.every)
            check_count("training.steps / probes.every", asked, most=MAX_PROBE_STEPS)
            return [*range(0, steps, self.every), steps]
        count = min(self.count or 1, steps)
        if self.spacing == "even":
            return [steps * index // count for index in range(count + 1)]
        first = check_count("probes.first", self.first or steps // _LOG_SPAN or 1, most=steps)
        count = min(count, steps - first + 1)
        chosen = [0, first][:count]
        # Whole steps cannot be log-spaced at first, so the rest are spread anew after each one.
        for left in range(count - 1, 1, -1):
            chosen.append(
                max(chosen[-1] + 1, round(chosen[-1] * (steps / chosen[-1]) ** (1 / left)))
            )
        return [*chosen, steps]


def standard_probes(
    task: Task, network: Network, settings: ProbeSettings, *, observations: int
) -> list[Probe]:
    """Return the probes that ``settings`` ask for; by default, those that apply."""
    evaluation = task.evaluation
    probes: list[Probe] = [
        AccuracyProbe(evaluation, task.group_masses, task.reference_masses, task.aligned)
    ]
    if isinstance(task, BooleanTask):
        probes.append(MarginProbe(evaluation, task.group_masses))
    if task.train is not None:
        probes.append(FitProbe(_some_training_rows(task, _FIT_ROWS)))
    makers: dict[str, Callable[[], Probe | None]] = {
        "decoding": lambda: _decoding(task),
        "fourier": lambda: _fourier(task),
        "neurons": lambda: _neurons(task, network, observations),
        "minority": lambda: _minority(task),
    }
    for name, make in makers.items():
        if name in (_BY_DEFAULT if settings.include is None else settings.include):
            if probe := make():
                probes.append(probe)
            elif settings.include:
                raise InputError(f"probes.include has {name!r}, which does not apply to this task.")
    _check_memory(probes, task, network)
    return probes


def _check_memory(probes: list[Probe], task: Task, network: Network) -> None:
    """Refuse an MLP whose activations, held for every probed row at once, cannot fit."""
    if not (layers := network.hidden_weights()):
        return
    rows = len(task.evaluation)
    for probe in probes:
        if isinstance(probe, FourierProbe):
            rows += len(probe._x)
        elif isinstance(probe, FitProbe | MinorityProbe):
            rows += len(probe.examples)
    needed, there = rows * len(layers[-1]) * layers[-1].itemsize, _machine_memory()
    if needed > there:
        raise InputError(
            f"Probing {len(layers[-1]):,} units on {rows:,} rows needs over {needed / 1e9:,.1f} "
            f"GB of memory, and this machine has {there / 1e9:,.1f}. Lower model.width, or leave "
            "probes out with probes.include."
        )


def _machine_memory() -> float:
    try:
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else math.inf
    except (AttributeError, ValueError, OSError):  # Windows does not tell.
        return math.inf


def _some_training_rows(task: Task, most: int) -> Examples:
    rng = stream(task.seed, "fit rows")
    if task.train is None:
        return task.draw(most, rng)
    return task.train.take(rng.choice(len(task.train), min(most, len(task.train)), replace=False))


def _minority(task: Task) -> Probe | None:
    rows = _some_training_rows(task, _MINORITY_ROWS)
    minority = true_minority(rows.y, rows.attribute, task.group_masses, aligned=task.aligned)
    return MinorityProbe(rows, minority, task.seed) if len(task.attribute_names) > 1 else None


def _decoding(task: Task) -> Probe | None:
    fit, score = task.decoder_rows()
    return DecodingProbe(task.evaluation, fit, score) if len(fit) else None


def _fourier(task: Task) -> Probe | None:
    if not isinstance(task, BooleanTask):
        return None
    shifted = [[task.core.degree + j for j in term] for term in task.spurious.leading_terms()]
    return FourierProbe(task.inputs, [*task.core.leading_terms(), *shifted], seed=task.seed)


def _neurons(task: Task, network: Network, observations: int) -> Probe | None:
    layers, blocks = network.hidden_weights(), task.input_blocks
    if blocks is not None and layers and layers[0].shape[1] == len(blocks):
        small = layers[0].size * observations <= _MAX_STORED_WEIGHTS
        return WeightProbe(blocks, each_input=small and isinstance(task, BooleanTask))
    rows = np.concatenate(task.decoder_rows())
    varied = len(task.attribute_names) > 1 and len(rows)
    return ResponseProbe(task.evaluation, rows) if varied else None
