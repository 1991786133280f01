"""Read JSON Lines, or a table in one JSON document, as columns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shortcutlab._core.errors import InputError
from shortcutlab._core.storage import MAX_DEPTH, depth_of
from shortcutlab.readers import cells
from shortcutlab.readers.columns import Columns, check_cells, check_width
from shortcutlab.readers.headers import fold

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_TOO_DEEP = f"It is nested more than {MAX_DEPTH} levels deep. Save a flat record for each row."


def read_json(data: bytes, wanted: Sequence[str], stored: int) -> Columns:
    """Return the columns of UTF-8 text, which came from a file of ``stored`` bytes."""
    values: dict[str, list[Any]] = {}
    rows = 0
    for record in _records(data.decode(), wanted):
        if not isinstance(record, dict):
            raise InputError(f'Record {rows + 1:,} should be an object, as in {{"label": 1}}.')
        for key, value in record.items():
            column = values.setdefault(key, [])
            column.extend([None] * (rows - len(column)))
            column.append(_nested(value) if isinstance(value, list | dict) else value)
        rows += 1
        check_width(len(values))
        check_cells(rows * len(values), stored)
    columns = [_column(v + [None] * (rows - len(v)), key) for key, v in values.items()]
    return [key.strip() for key in values], columns


def _nested(value: list[Any] | dict[str, Any]) -> Any:
    if isinstance(value, list) and all(type(x) is float for x in value):
        return np.array(value)  # A quarter of the memory.
    if depth_of(value) >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    return value


def _records(text: str, wanted: Sequence[str]) -> Iterator[Any]:
    decoder, start, is_first = json.JSONDecoder(), _NOT_SPACE.search(text), True
    while start:
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno:,} is not valid JSON: {error.msg}.") from None
        except ValueError:
            raise InputError("A number has thousands of digits. Save it as text.") from None
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        start = _NOT_SPACE.search(text, end)
        if is_first and not start and isinstance(value, dict):
            yield from _rows_of_document(value, wanted)
        else:
            yield from value if isinstance(value, list) else [value]
        is_first = False


def _rows_of_document(document: dict[str, Any], wanted: Sequence[str]) -> Iterable[Any]:
    """Return the records of one object, in any of the layouts of ``DataFrame.to_json``."""
    parts, names, rows = list(document.values()), document.get("columns"), document.get("data")
    if isinstance(rows, list) and "schema" in document:
        return rows
    if isinstance(rows, list) and isinstance(names, list) and depth_of(names) == 1:
        if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
            raise InputError("Each row of its 'data' should have a value for each of 'columns'.")
        return (dict(zip(map(str, names), row, strict=True)) for row in rows)
    if len(parts) > 1 and all(isinstance(p, list) and len(p) == len(parts[0]) for p in parts):
        return (dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True))
    if not parts or not all(isinstance(part, dict) for part in parts):
        return [document]
    if _likeness_to_names(parts[0], wanted) > _likeness_to_names(document, wanted):
        return parts
    by_index: dict[str, dict[str, Any]] = {}
    for name, column in document.items():
        for index, value in column.items():
            by_index.setdefault(index, {})[name] = value
    return by_index.values()


def _likeness_to_names(keys: Iterable[str], wanted: Sequence[str]) -> tuple[int, bool]:
    return len({*map(fold, keys)} & {*map(fold, wanted)}), not all(map(str.isdigit, keys))


def _column(values: list[Any], name: str) -> Any:
    kinds = set(map(type, values)) - {type(None)}
    is_mixed = str in kinds and len(kinds) > 1  # 1 beside "1".
    is_long = int in kinds and any(type(x) is int and abs(x) >= 2**64 for x in values)
    if (is_mixed or is_long) and kinds <= {str, int, float, bool}:
        text = pa.chunked_array([["" if value is None else str(value) for value in values]])
        return cells.convert(cells.tidy(text), name=name, mark=".", needed=False)
    return pd.Series(values, dtype=object if is_long else None)
