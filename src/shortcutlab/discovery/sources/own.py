"""A user's source: a function from the inputs to named columns, in which conditions are sought."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError
from shortcutlab.discovery.inputs import Inputs, Tables
from shortcutlab.discovery.reading import plain_column
from shortcutlab.discovery.sources import SOURCES
from shortcutlab.discovery.sources.base import Source
from shortcutlab.readers.containers import to_array

CandidateSource: TypeAlias = Callable[[Any], Any] | str
"""A function from all the inputs to ``{name: a value for each row}``, or its ``module:name``."""


def as_tuple(given: CandidateSource | Iterable[CandidateSource]) -> tuple[CandidateSource, ...]:
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def with_own(given: Iterable[CandidateSource]) -> dict[str, Source]:
    """Return the built-in sources and the user's, by name."""
    sources = dict(SOURCES)
    for each in given:
        function = plugins.resolve(each) if isinstance(each, str) else each
        if not callable(function):
            raise InputError(
                "Each of sources must be a function from the inputs to named columns, or its "
                f"module:name, not {type(function).__name__}."
            )
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        name += "()"
        if name in sources:
            raise InputError(f"Two sources are called {name}. Give each a name of its own.")
        sources[name] = Source(
            name, "own", f"measures of {name}", partial(_measure, function, name)
        )
    return sources


def measuring(sources: Mapping[str, Source]) -> dict[str, Callable[[Inputs], Tables]]:
    """Return what `Inputs.measures` holds."""
    return {name: each.measure for name, each in sources.items() if each.measure}


def _measure(function: Callable[[Any], Any], name: str, inputs: Inputs) -> Tables:
    if inputs.given is None:
        raise InputError(f"The source {name} reads the inputs, and there are none. Give inputs.")
    found = function(inputs.given)
    if not isinstance(found, Mapping | pd.DataFrame):
        found = {getattr(found, "name", None) or name.removesuffix("()"): found}
    columns = {}
    for key, values in found.items():
        what = f"The column {key!r} of {name}"
        if isinstance(values, pd.Series) and isinstance(inputs.given, pd.Series | pd.DataFrame):
            index = inputs.given.index
            is_shuffled = values.index.is_unique and values.index.symmetric_difference(index).empty
            is_reset = values.index.equals(pd.RangeIndex(len(values)))
            values = values.loc[index] if is_shuffled and not is_reset else values
        array = values if isinstance(values, pd.Series) else to_array(values, name=what)
        if array.shape != (inputs.rows,):
            raise InputError(
                f"{what} has shape {array.shape}. It must have one value for each of the "
                f"{inputs.rows:,} rows."
            )
        columns[str(key)] = plain_column(pd.Series(array))
    return {"": pd.DataFrame(columns)}
