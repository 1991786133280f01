"""Yes-or-no properties of a row, in a form that can be stored and computed on new rows."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from shortcutlab._core.errors import InputError
from shortcutlab._core.text import encodable
from shortcutlab.discovery.inputs import Inputs
from shortcutlab.readers.containers import match_levels
from shortcutlab.stats.intervals import Array

_LISTED = 4  # Words or values that a name spells out.
_LONGEST = 80  # Characters of each.


class _Rule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    source: str
    field: str = ""  # The column of texts or images that it reads.


class Words(_Rule):
    """A text holds any of these words or phrases, in any case."""

    type: Literal["words"] = "words"
    phrases: tuple[str, ...] = Field(min_length=1)
    title: str | None = None

    def holds(self, inputs: Inputs) -> Array:
        return inputs.corpus(self.field).has_any(self.phrases)

    def name(self, holds: bool = True) -> str:
        verb = "has" if holds else "lacks"
        if self.title is None:
            return f"{verb} “{_cut(self.phrases[0])}”"
        return f"{verb} {self.title} ({', '.join(self.phrases[:_LISTED])}, …)"


class Condition(_Rule):
    """A measure is one of ``values``, or lies above ``low`` and up to ``high``, or is missing."""

    type: Literal["condition"] = "condition"
    measure: str
    values: tuple[str, ...] | None = None
    low: float | None = None
    high: float | None = None
    is_time: bool = False  # The limits are then seconds since 1970, in UTC.

    def holds(self, inputs: Inputs) -> Array:
        return self.holds_for(inputs.column(self.source, self.field, self.measure))

    def holds_for(self, column: pd.Series) -> Array:
        if self.values is not None:
            codes, levels = as_levels(column)
            marked = np.zeros(len(levels) + 2, bool)  # The last two are for no match, and for gaps.
            matches = match_levels(np.array(self.values, dtype=object), levels)
            marked[np.where(matches < 0, -2, matches)] = True
            return marked[codes]
        if self.low is None and self.high is None:
            return np.asarray(column.isna())
        numbers = as_numbers(column, is_time=self.is_time)
        above = True if self.low is None else numbers > self.low
        return np.asarray(above & (True if self.high is None else numbers <= self.high))

    def sides(self, column: pd.Series) -> tuple[Array, Array]:
        """Return where it holds, and where it fails on a value that is given."""
        holds = self.holds_for(column)
        return holds, ~holds & column.notna().to_numpy()

    def name(self, holds: bool = True) -> str:
        measure = _cut(self.measure)
        if self.values == ("True",):
            return measure if holds else f"not ({measure})"
        if self.values is not None:
            words = ("≠", "=") if len(self.values) == 1 else ("not in", "in")
            listed = _listed(self.values)
            return f"{measure} {words[holds]} {listed if len(self.values) == 1 else f'({listed})'}"
        low, high = (None if x is None else self._shown(x) for x in (self.low, self.high))
        if low and high:
            return f"{low} < {measure} ≤ {high}" if holds else f"not ({self.name()})"
        if low or high:
            return f"{measure} {'>' if bool(low) == holds else '≤'} {low or high}"
        return f"{measure} is {'missing' if holds else 'given'}"

    def _shown(self, limit: float) -> str:
        if self.is_time:
            return str(np.datetime64(int(limit), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return f"{limit:z.15g}".replace("-", "−")


class Pair(_Rule):
    """Two conditions each have a ``wanted`` outcome or, if that is None, just one of them holds."""

    type: Literal["pair"] = "pair"
    parts: tuple[Condition, Condition]
    wanted: tuple[bool, bool] | None

    def holds(self, inputs: Inputs) -> Array:
        columns = (inputs.column(part.source, part.field, part.measure) for part in self.parts)
        return self.combine(*map(Condition.sides, self.parts, columns))

    def combine(self, *sides: tuple[Array, Array]) -> Array:
        """Join where each part holds, and where it fails."""
        (first, not_first), (second, not_second) = sides
        if self.wanted is None:
            return np.asarray(first & not_second | not_first & second)
        return np.asarray(sides[0][not self.wanted[0]] & sides[1][not self.wanted[1]])

    def name(self, holds: bool = True) -> str:
        if not holds:
            return f"not ({self.name()})"
        if self.wanted is None:
            return "either {} or {}, not both".format(*(part.name() for part in self.parts))
        return " and ".join(map(Condition.name, self.parts, self.wanted))


class Direction(_Rule):
    """An embedding's product with ``weights`` is above ``threshold``."""

    type: Literal["direction"] = "direction"
    weights: tuple[float, ...] = Field(repr=False)
    threshold: float

    def project(self, inputs: Inputs) -> Array:
        embeddings = inputs.embeddings
        if embeddings is None or embeddings.shape[1] != len(self.weights):
            raise InputError(
                f"A candidate is a direction among {len(self.weights):,} units of the model. Give "
                "the same layer's embeddings of these rows."
            )
        return np.asarray(embeddings @ np.array(self.weights, embeddings.dtype) - self.threshold)

    def holds(self, inputs: Inputs) -> Array:
        return self.project(inputs) > 0

    def name(self, holds: bool = True) -> str:
        return "embedding direction" if holds else "not (embedding direction)"


Rule: TypeAlias = Annotated[Words | Condition | Pair | Direction, Field(discriminator="type")]


def measures_of(rule: Rule) -> list[str]:
    parts = rule.parts if isinstance(rule, Pair) else [rule]
    return [part.measure for part in parts if isinstance(part, Condition)]


def as_levels(column: pd.Series) -> tuple[Array, Array]:
    """Return codes, with −1 for a gap, and values as text. A gap elsewhere makes 1.0 of 1."""
    codes, levels = pd.factorize(column)
    texts = [str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in levels.tolist()]
    merged, distinct = pd.factorize(np.array(list(map(encodable, texts)), dtype=object), sort=True)
    return np.append(merged, -1)[codes], distinct


def as_numbers(column: pd.Series, *, is_time: bool = False) -> Array:
    try:
        if is_time:
            moments = pd.to_datetime(column, utc=True, format="ISO8601")
            counts = moments.dt.tz_localize(None).to_numpy("datetime64[ms]")
            return np.asarray((counts - np.datetime64(0, "ms")) / np.timedelta64(1, "s"))
        if column.dtype.kind == "O":
            column = pd.to_numeric(column.astype(object), errors="coerce")
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        wanted = "dates" if is_time else "numbers"
        raise InputError(f"{column.name} must hold {wanted}, as it did in the search.") from error


def _listed(texts: tuple[str, ...]) -> str:
    if len(texts) <= _LISTED + 1:
        return ", ".join(map(_cut, texts))
    return f"{', '.join(map(_cut, texts[:_LISTED]))}, and {len(texts) - _LISTED} more"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
