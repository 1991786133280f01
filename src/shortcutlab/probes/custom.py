"""A user's own probe, named as ``module:name``, and the figure that it may bring."""

import copy
import inspect
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError
from shortcutlab._core.settings import Settings
from shortcutlab._core.storage import nest, section
from shortcutlab.learners.base import Arrays, Network
from shortcutlab.probes.base import Probe, Reading
from shortcutlab.probes.figures import Recording
from shortcutlab.reports.style import new_figure, style
from shortcutlab.tasks import Task
from shortcutlab.tasks.signatures import arguments, blamed_on, name_of, parameters_of, settings_for

_OFFERED = "task", "seed"
_DRAWING = threading.Lock()  # Matplotlib's settings are global, and a worker may have threads.

log = logging.getLogger(__name__)


def short_name(reference: str) -> str:
    """Return the name under which ``probes.options`` has a probe's options."""
    return re.split(r"[:.]", reference)[-1]


def options_class(reference: str) -> type[Settings]:
    """Return the options of a user's probe: its parameters, but for those that a run gives it."""
    found = plugins.resolve(reference)
    if not callable(found):
        raise InputError(f"{reference} must be a function or a class, not {type(found).__name__}.")
    return settings_for(found, Settings, but=[*_OFFERED, _network_parameter(found) or ""])


def make_probe(reference: str, options: Mapping[str, Any], task: Task, seed: int) -> Probe:
    """Return the probe of a function of the network, or of a class or function that makes one."""
    found, name = plugins.resolve(reference), short_name(reference)
    given = arguments(found, options_class(reference).parse(options), {"task": task, "seed": seed})
    with blamed_on(name):
        if parameter := _network_parameter(found):
            # An object may keep a state, which must not pass from one run to the next.
            return _Bound(copy.deepcopy(found), parameter, given)
        probe: Probe = found(**given)
    if not callable(probe):
        raise InputError(
            f"{name} must take a network, or make something that does. A class needs a method "
            "__call__(self, network)."
        )
    return probe


def _network_parameter(found: Any) -> str | None:
    """Return the parameter that takes the network, or None for something that makes a probe."""
    if isinstance(found, type):
        return None
    parameters = parameters_of(found)
    if "network" in parameters:
        return "network"
    first = next(iter(parameters.values()), None)
    if first is None or first.name in _OFFERED or first.kind == first.KEYWORD_ONLY:
        return None
    return first.name if first.default is first.empty else None


class _Bound:
    """A function of the network, with its other arguments filled in."""

    def __init__(self, function: Any, parameter: str, given: Mapping[str, Any]) -> None:
        self._call, self._parameter = partial(function, **given), parameter
        self._is_first = next(iter(parameters_of(function))) == parameter
        self.__name__ = name_of(function)
        self.draw_figure = getattr(function, "draw_figure", None)

    def __call__(self, network: Network) -> Reading:
        reading: Reading = (
            self._call(network) if self._is_first else self._call(**{self._parameter: network})
        )
        return reading


@dataclass(frozen=True)
class StoredFigure:
    """A user's figure as a run keeps it, so that no report needs the code that drew it."""

    name: str
    caption: str
    files: dict[str, bytes]


def draw_figures(probes: Iterable[Probe], run: Recording) -> dict[str, NDArray[Any]]:
    """Return, as arrays to store, the figure of each probe that has a ``draw_figure``."""
    drawn: dict[str, Arrays] = {}
    for probe in probes:
        if not (draw := getattr(probe, "draw_figure", None)):
            continue
        from shortcutlab.reports.pages import render

        name = _file_name(name_of(probe))
        while name.lower() in map(str.lower, drawn):
            name += "_"
        caption, files = inspect.getdoc(draw) or "", {}
        try:
            with _DRAWING, style(), blamed_on(f"The figure of {name}"):
                figure = new_figure(height=2.6)
                draw(copy.deepcopy(run), figure)
                if not figure.axes:
                    raise InputError(f"The figure of {name} is empty. Draw on the one it is given.")
                files = render(figure)
        except InputError as error:
            log.warning("%s", caption := str(error))
        arrays = {suffix: np.frombuffer(content, np.uint8) for suffix, content in files.items()}
        drawn[name] = {"caption": np.array(caption), **arrays}
    return dict(nest(**drawn))


def stored_figures(arrays: Arrays) -> Iterator[StoredFigure]:
    """Yield what `draw_figures` returned. A figure that failed has its error, and no files."""
    for name in dict.fromkeys(key.partition("/")[0] for key in arrays):
        parts = section(arrays, name)
        is_whole = {"png", "pdf"} <= parts.keys()
        files = {suffix: parts[suffix].tobytes() for suffix in ("png", "pdf") if is_whole}
        yield StoredFigure(_file_name(name), str(parts.get("caption", "")), files)


def _file_name(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)[:60]
