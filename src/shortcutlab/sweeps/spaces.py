"""Search spaces: what a method and the ``[tune]`` table declare, and the settings drawn from it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, get_args

from pydantic import BaseModel, model_validator

from shortcutlab._core.errors import InputError, check_count, suggest
from shortcutlab._core.settings import Settings
from shortcutlab.learners.settings import TrainingSettings
from shortcutlab.methods.base import log_range
from shortcutlab.runs.specification import Experiment

MAX_TRIALS, MAX_TUNED = 10_000, 100
_TABLES = "method", "model", "training"
_NEVER_TUNED = {
    "training.steps": "every entry must have the same budget",
    "training.backend": "it is no hyper-parameter",
    "training.device": "it is no hyper-parameter",
    "model.kind": "it decides which settings there are",
    "method.name": "it decides which settings there are",
    "method.selection": "scores under different rules cannot be compared",
}


class Range(Settings):
    """Numbers from ``low`` to ``high``, drawn evenly, or with ``log`` evenly in their logarithm."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _has_numbers(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low must be below high, not {self.low:g} and {self.high:g}.")
        if self.log and self.low <= 0:
            raise ValueError("a range with log must have low above 0.")
        return self

    def at(self, share: float, *, whole: bool) -> float:
        """Return the number a share of the way along, to three digits of its place in the range.

        >>> Range(low=1, high=100, log=True).at(0.25, whole=False)
        3.16
        """
        low, high = (math.ceil(self.low), math.floor(self.high) + 1) if whole else self.ends
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        if whole:
            return math.floor(value)
        # Rounded values read well, and give the same keys on every machine.
        size = value * min(math.log(high / low), 1) if self.log else high - low
        return min(max(round(float(value), 2 - math.floor(math.log10(size))), low), high)

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high


Values = Range | list[Any]
Space = dict[str, Values]
Declared = dict[str, Values | None]
"""A space in which None holds a setting at its value."""


@dataclass(frozen=True)
class TuneTable:
    """The ``[tune]`` table: spaces for every method, and for some by name."""

    shared: Declared
    by_method: dict[str, Declared]

    @classmethod
    def parse(cls, table: Any) -> "TuneTable":
        if not isinstance(table, Mapping):
            raise InputError(f"tune should be a table of search spaces, not {table!r}.")
        found = cls({}, {})
        for key, values in _leaves(table):
            parts = key.split(".")
            start = next((at for at, part in enumerate(parts) if part in _TABLES), None)
            if start is None or parts[0] in set(Experiment.model_fields) - set(_TABLES):
                raise InputError(
                    f"tune.{key} cannot be tuned. Name a setting of method, model or training, "
                    "as in tune.training.batch_size or tune.jtt.method.upweight."
                )
            name, setting = ".".join(parts[:start]), ".".join(parts[start:])
            own = found.by_method.setdefault(name, {}) if name else found.shared
            own[setting] = _values(setting, values, f"tune.{key}")
        return found

    def of(self, experiment: Experiment) -> Iterator[tuple[str, str, Values | None]]:
        """Yield what applies to an experiment: the table's key, the setting, and its values."""
        method = experiment.method
        for key, values in self.shared.items():
            table, _, rest = key.partition(".")
            if table != "method" or rest.split(".")[0] in type(method).model_fields:
                yield key, key, values
        for name, declared in self.by_method.items():
            if name.rpartition(":")[2] == method.name.rpartition(":")[2]:
                yield from ((f"{name}.{key}", key, values) for key, values in declared.items())

    @property
    def keys(self) -> list[str]:
        named = (f"{name}.{key}" for name, own in self.by_method.items() for key in own)
        return [*self.shared, *named]


def default_space(experiment: Experiment) -> Declared:
    """Return the space of the learning rate and weight decay, with what the method declares."""
    method, space = experiment.method, _optimiser_space(experiment.training)
    owner = f"{type(method).__name__}.search_space"
    if not isinstance(method.search_space, Mapping):
        raise InputError(f'{owner} must be a dict, as in {{"penalty": [0.1, 1, 10]}}.')
    for key, values in _leaves(method.search_space):
        setting = key if key.partition(".")[0] in _TABLES and "." in key else f"method.{key}"
        space[setting] = _values(setting, values, f"{owner}.{key}")
    return space


def draw(space: Space, experiment: Experiment, count: int) -> list[dict[str, Any]]:
    """Return ``count`` settings: the experiment's own, and then a Sobol' sequence in the space.

    The sequence is not scrambled. So a larger count only adds to it, and the learning rates and
    weight decays, which come first in a space, are the same for every method.
    """
    from scipy.stats import qmc

    check_count("The number of tuned settings", len(space), most=MAX_TUNED)
    current = {key: _look_up(experiment, key) for key in space}
    points = qmc.Sobol(max(len(space), 1), scramble=False).random_base2(count.bit_length())
    drawn = [{key: value for key, (value, _) in current.items()}]
    # The first point is the corner of all the lowest values.
    for point in points[1 : count + 1].tolist():
        drawn.append({
            key: values[int(share * len(values))]
            if isinstance(values, list)
            else values.at(share, whole=_is_whole(current[key][1], values))
            for (key, values), share in zip(space.items(), point, strict=False)
        })  # fmt: skip
    if drawn[1] == drawn[0]:  # The centre of the space is often where the experiment began.
        del drawn[1]
    return drawn[:count]


def _optimiser_space(training: TrainingSettings) -> Declared:
    rate, decay = training.learning_rate, training.weight_decay
    # AdamW's decay acts on the weights directly, and its useful values are far larger.
    usual = (1e-3, 1) if training.optimizer == "adamw" else (1e-6, 1e-2)
    ends = {"learning_rate": rate, "weight_decay": decay}
    return {
        f"training.{key}": Range(**log_range(*(_around(value) if value else usual)))
        for key, value in ends.items()
    }


def _around(value: float) -> tuple[float, float]:
    return float(f"{value / 10:.12g}"), float(f"{value * 10:.12g}")


def _leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key without quotes as tables within tables."""
    for key, value in table.items():
        if isinstance(value, Mapping) and value and not value.keys() & {"low", "high"}:
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def _values(setting: str, values: Any, name: str) -> Values | None:
    if values is False:
        return None
    if setting in _NEVER_TUNED or setting in _TABLES:
        reason = _NEVER_TUNED.get(setting, "it is a whole table")
        raise InputError(f"{name} cannot be tuned: {reason}. To compare its values, sweep it.")
    if isinstance(values, Mapping):
        return Range.parse(values, within=name)
    if isinstance(values, list | tuple | range) and len(values):
        return list(values)
    raise InputError(
        f"{name} should be a list of values, a range such as {{ low = 0.1, high = 10, log = true "
        f"}}, or false to hold it; not {values!r}."
    )


def _look_up(experiment: Experiment, key: str) -> tuple[Any, Any]:
    """Return a setting's value and its type, which a free table such as model.options lacks."""
    value: Any = experiment
    annotation = None
    for part in key.split("."):
        if isinstance(value, BaseModel):
            fields = type(value).model_fields
            if part not in fields:
                raise InputError(f"Cannot tune {key}: it is no setting. {suggest(part, fields)}")
            value, annotation = getattr(value, part), fields[part].annotation
        else:
            value, annotation = value.get(part) if isinstance(value, Mapping) else None, None
    return value, annotation or type(value)


def _is_whole(annotation: Any, values: Range) -> bool:
    if annotation is type(None):  # Nothing says, so a range such as 16 to 256 is of whole numbers.
        return all(end == int(end) for end in values.ends) and values.high - values.low > 1
    kinds = {annotation, *get_args(annotation)}
    return int in kinds and float not in kinds
