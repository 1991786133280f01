"""The ``[probes]`` table of an experiment: which probes run, and at which steps."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError, check_choice, check_count, suggest
from shortcutlab._core.settings import Settings, folder_of, given
from shortcutlab.learners.base import Network
from shortcutlab.learners.memory import available_memory
from shortcutlab.probes import custom
from shortcutlab.probes.base import Probe
from shortcutlab.probes.fourier import before_rotation
from shortcutlab.probes.kinds import PROBE_KINDS
from shortcutlab.probes.setup import Setup
from shortcutlab.tasks import Task

MAX_PROBE_STEPS = 10_000
_LOG_SPAN = 2500  # The last step over the first, by default: little happens before that.
DEFAULT = "default"  # In `include`, stands for the probes that run when it is not set.


class ProbeSettings(Settings):
    count: int | None = Field(None, ge=1, le=MAX_PROBE_STEPS)
    spacing: Literal["log", "even"] | None = None
    first: int | None = Field(None, ge=1)
    every: int | None = Field(None, ge=1)
    threshold: float = Field(0.95, gt=0, le=1)
    training_rows: int | None = Field(None, ge=1)
    include: list[str] | None = None
    options: dict[str, dict[str, Any]] | None = None

    @field_validator("include", mode="before")
    @classmethod
    def _known_probes(cls, names: Any, info: ValidationInfo) -> Any:
        if not isinstance(names, list | tuple):
            return names
        optional = [name for name, kind in PROBE_KINDS.items() if kind.runs != "always"]
        found = []
        for name in names:
            if isinstance(name, str) and ":" in name:
                found.append(plugins.anchor(name, folder_of(name, info)))
            else:
                check_choice("an item", name, [*optional, DEFAULT, "module:name"])
                found.append(name)
        return found

    @field_validator("options", mode="before")
    @classmethod
    def _options_of_their_probes(cls, tables: Any, info: ValidationInfo) -> Any:
        """Check each table against its probe's parameters, which also makes its paths full."""
        if not isinstance(tables, Mapping) or "include" not in info.data:
            return tables
        references = _by_short_name(info.data["include"])
        checked = {}
        for name, table in given(tables).items():
            if name not in references:
                advice = suggest(name, references) if references else "Add it there."
                raise InputError(f"probes.include has no probe of yours called {name!r}. {advice}")
            options = custom.options_class(references[name])
            parsed = options.parse(table, within=name, context=info.context)
            checked[name] = parsed.model_dump(mode="json", exclude_unset=True)
        return checked

    @model_validator(mode="after")
    def _every_probe_has_its_options(self) -> Self:
        for name, reference in _by_short_name(self.include).items():
            table = (self.options or {}).get(name, {})
            custom.options_class(reference).parse(table, within=f"probes.options.{name}")
        return self

    @property
    def custom(self) -> list[str]:
        """The user's own probes, as ``module:name``."""
        return list(_by_short_name(self.include).values())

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


def _by_short_name(include: list[str] | None) -> dict[str, str]:
    references = [name for name in include or [] if ":" in name]
    found = {custom.short_name(reference): reference for reference in references}
    if len(found) < len(references):
        raise InputError("probes.include has two probes of one name. Remove or rename one.")
    return found


def standard_probes(
    task: Task, network: Network, settings: ProbeSettings, *, observations: int, seed: int = 0
) -> list[Probe]:
    """Return the probes that ``settings`` ask for; by default, the built-in ones that apply."""
    setup = Setup(task, network, observations, settings.training_rows)
    named = [DEFAULT] if settings.include is None else settings.include
    probes = []
    for name, kind in PROBE_KINDS.items():
        if (
            name in named
            or kind.runs == "always"
            or (kind.runs == "by default" and DEFAULT in named)
        ):
            if probe := kind.make(setup):
                probes.append(probe)
            elif name in named:
                raise InputError(
                    f"probes.include has {name!r}, which does not apply to this task: it needs "
                    f"{kind.needs}. Remove it."
                )
    _check_memory(probes, task, network)
    for reference in settings.custom:
        options = (settings.options or {}).get(custom.short_name(reference), {})
        probes.append(before_rotation(custom.make_probe(reference, options, task, seed), task))
    return probes


def _check_memory(probes: list[Probe], task: Task, network: Network) -> None:
    """Refuse an MLP whose activations, held for every probed row at once, cannot fit."""
    if not (layers := network.hidden_weights()):
        return
    rows = len(task.evaluation) + sum(getattr(probe, "extra_rows", 0) for probe in probes)
    needed, there = rows * len(layers[-1]) * layers[-1].itemsize, available_memory()
    if needed > there:
        raise InputError(
            f"Probing {len(layers[-1]):,} units on {rows:,} rows needs over {needed / 1e9:,.1f} "
            f"GB of memory, and {there / 1e9:,.1f} are available. Lower model.width, or leave "
            "probes out with probes.include."
        )
