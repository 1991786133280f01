"""Find the row of column names, and the columns that the user asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.readers.cells import INVISIBLE, is_number

Row = Sequence[str]
ROWS_SEARCHED = 200
UNNAMED = "Unnamed: "
_IGNORED = re.compile(rf"[\s_{INVISIBLE}-]+")


class Header(NamedTuple):
    """The names of a table's columns, where its data starts, and how many wanted names it has."""

    names: list[str]
    first_row: int
    matches: int


def fold(name: str) -> str:
    """Return a name without what people vary: case, spaces, hyphens and underscores."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name)).casefold()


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
    at, best = 0, (-1, False)
    for number, row in enumerate(rows):
        folded = fold("\0".join(filter(None, row))).split("\0") if asked else ()
        if (score := (len(asked.intersection(folded)), reaches[number] >= usual)) > best:
            at, best = number, score
        if best == (len(asked), True):
            break
    names = [name.strip().strip(INVISIBLE) for name in rows[at]]
    if not best[0] and _is_data(names):
        return Header([f"column_{n + 1}" for n in range(len(names))], at, 0)
    return Header(names, at + 1, best[0])


def _is_data(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    numbered = filled == [str(n) for n in range(len(filled))]  # As pandas names an array's columns.
    return all(map(is_number, filled)) and not numbered


def locate(name: str, names: Sequence[str], columns: Sequence[Any] = ()) -> int:
    """Return the position of the column called ``name``. Equal ``columns`` count as one."""
    found = [at for at, known in enumerate(names) if known == name] or [
        at for at, known in enumerate(names) if fold(known) == fold(name)
    ]
    if columns and len(found) > 1:
        first = pd.Series(columns[found[0]])
        found[1:] = [at for at in found[1:] if not first.equals(pd.Series(columns[at]))]
    if len(found) > 1:
        raise InputError(
            f"Columns {found[0] + 1} and {found[1] + 1} could both be {name!r}, and they differ. "
            "Rename one of them."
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
    repeats: Counter[str] = Counter()
    for at, name in enumerate(names):
        unique = name or f"{UNNAMED}{at}"
        while unique in taken:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        taken[unique] = None
    return list(taken)
