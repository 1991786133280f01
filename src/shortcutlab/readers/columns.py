"""What the reader of each table format returns, and the limits that they share."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from shortcutlab._core.errors import InputError
from shortcutlab._core.sizes import unpacked_limit

MAX_COLUMNS = 1_000_000
CELL_BYTES = 8
_ROWS_AT_A_TIME = 500

Columns = tuple[list[str], list[Any]]  # Names, and an array or a Series for each.


class TextColumns(NamedTuple):
    """Columns of text with their names, and the delimiter between them if they had one."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    delimiter: str = ""


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"It has more than {MAX_COLUMNS:,} columns, the limit. Save so wide a matrix as NPY."
        )


def check_cells(count: int, stored: int) -> None:
    """Refuse a table with too many cells, empty ones included, for a file of ``stored`` bytes."""
    if count > (limit := unpacked_limit(stored) // CELL_BYTES):
        raise InputError(
            f"It expands to more than {limit:,} cells, the limit for a file of {stored:,} bytes. "
            "Remove its empty rows and columns, or save it as uncompressed CSV."
        )


def collect(rows: Iterable[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Turn rows into ``width`` columns, a block at a time, as Python's strings are large."""
    even = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    blocks: list[list[pa.Array]] = [[] for _ in range(width)]
    while block := list(islice(even, _ROWS_AT_A_TIME)):
        for column, cells in zip(blocks, zip(*block, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in blocks]
