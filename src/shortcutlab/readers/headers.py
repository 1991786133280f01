"""Find the row of column names, and the columns that the user asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.readers.cells import INVISIBLE, is_number

Row = Sequence[str]
ROWS_SEARCHED = 200


class Header(NamedTuple):
    """The names of a table's columns, where its data starts, and how many wanted names it has."""

    names: list[str]
    first_row: int
    matches: int


def fold(name: str) -> str:
    """Return a name without what people vary: case, spaces, hyphens and underscores."""
    return re.sub(rf"[\s_{INVISIBLE}-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def reach(row: Row) -> int:
    """Return the number of cells up to the last one that is filled."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> Header:
    """Return the first row with the most wanted names, or else the first as wide as the data."""
    reaches = [reach(row) for row in rows]
    if not any(reaches):
        raise InputError("It is empty.")
    usual = Counter(filter(None, reversed(reaches))).most_common(1)[0][0]
    asked = {fold(name) for name in wanted}
    matches = [len(asked & set(map(fold, row))) if asked else 0 for row in rows]
    at = max(range(len(rows)), key=lambda at: (matches[at], reaches[at] >= usual))
    names = [name.strip().strip(INVISIBLE) for name in rows[at]]
    if not matches[at] and _is_data(names):
        return Header([f"column_{n + 1}" for n in range(len(names))], at, 0)
    return Header(names, at + 1, matches[at])


def _is_data(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    numbered = filled == [str(n) for n in range(len(filled))]  # As pandas names an array's columns.
    return all(map(is_number, filled)) and not numbered


def locate(name: str, names: Sequence[str]) -> int:
    """Return the position of the one column called ``name``."""
    found = [at for at, known in enumerate(names) if known == name] or [
        at for at, known in enumerate(names) if fold(known) == fold(name)
    ]
    if len(found) > 1:
        raise InputError(
            f"Columns {found[0] + 1} and {found[1] + 1} could both be {name!r}. Rename one of them."
        )
    if not found:
        headless = names[0] == "column_1" or any(is_number(known) for known in names)
        advice = " The first row should name the columns." if headless else ""
        raise InputError(
            f"There is no column {name!r}. {suggest(name, filter(None, names))}{advice}"
        )
    return found[0]


def distinct(names: Sequence[str]) -> list[str]:
    """Name nameless and repeated columns as pandas does."""
    taken: dict[str, None] = {}
    for at, name in enumerate(names):
        unique, repeat = name or f"Unnamed: {at}", 0
        while unique in taken:
            repeat += 1
            unique = f"{name}.{repeat}"
        taken[unique] = None
    return list(taken)
