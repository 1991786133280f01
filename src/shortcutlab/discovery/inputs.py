"""What a search can read of each row: texts, images, columns and embeddings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.auditing.edits.pixels import Pixels, ValueRange
from shortcutlab.discovery.corpus import Corpus
from shortcutlab.discovery.images import value_range
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Floats

_T = TypeVar("_T")
Tables = Mapping[str, pd.DataFrame]
"""Measures of every row, by the column of texts or images that they were taken of."""


@dataclass(eq=False)
class Inputs:
    """Rows in the order of their labels. What is computed from them is cached.

    Attributes:
        given: The inputs as the user gave them, for sources of the user's own.
        kinds: The kind of each column: text, image, column or unread.
        notes: Warnings about how they were read.
        cells: The columns of ``table`` as the model, or else the user, has them.
        places: For each column of the model's input, what tells an edit where it is: the keywords
            of a text's or an image's edit, or a table's key.
        measures: The function that takes each source's measures, by the source's name.
    """

    rows: int
    texts: dict[str, Sequence[str]] = field(default_factory=dict)
    images: dict[str, Sequence[Any]] = field(default_factory=dict)
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    embeddings: Floats | None = None
    given: Any = None
    kinds: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cells: dict[str, pd.Series] = field(default_factory=dict)
    places: dict[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Callable[["Inputs"], Tables]] = field(default_factory=dict)
    _cache: dict[Any, Any] = field(default_factory=dict)

    def cached(self, key: Any, make: Callable[[], _T]) -> _T:
        if key not in self._cache:
            self._cache[key] = make()
        found: _T = self._cache[key]
        return found

    def corpus(self, name: str) -> Corpus:
        return self.cached(("corpus", name), lambda: Corpus(_look_up(self.texts, name)))

    def value_range(self, name: str) -> ValueRange:
        """Return the values of black and of white in a column of images."""
        return self.cached(("range", name), lambda: value_range(self.images[name]))

    def image_bytes(self, name: str, row: int) -> Array:
        """Return an image from 0 to 255, on its column's scale, so that a dark one stays dark."""
        return Pixels(self.images[name][row], self.value_range(name)).as_bytes()

    def name(self, rule: Any, holds: bool = True) -> str:
        """Return a rule's name, with its column where there are several of texts or of images."""
        has_several = len(self.texts if rule.field in self.texts else self.images) > 1
        prefix = f"{rule.field}: " if rule.field and has_several else ""
        return f"{prefix}{rule.name(holds)}"

    def tables(self, source: str) -> Tables:
        if source not in self.measures:
            raise InputError(
                f"A candidate comes from your own source {source}. Give that function again, as "
                "sources=[...] (--source)."
            )
        return self.cached(("measures", source), lambda: self.measures[source](self))

    def column(self, source: str, field: str, measure: str) -> pd.Series:
        tables = self.tables(source)
        table = _look_up(tables, field) if field else tables.get(field, {})
        return _look_up(table, measure)


def _look_up(columns: Any, name: str) -> Any:
    if name not in columns:
        known = suggest(name, list(columns)) if len(list(columns)) else ""
        raise InputError(f"A candidate reads {name!r}, which these rows lack. {known}".strip())
    return columns[name]
