"""Turn columns of text into the numbers, truth values or categories that they spell."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shortcutlab._core.errors import InputError

INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_SPACES = " \t\r\n\u00a0\u2009\u202f\u3000" + INVISIBLE
# These mean "missing" among numbers. Among words they may be Namibia, or no medication.
_GAP_WORDS = ("na", "n/a", "nan", "<na>", "null", "none", "?", "\\n")
_SPREADSHEET_ERRORS = ("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?", "#NULL!")


def _number(point: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}' \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"(?i)^[-+−]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_WITH_POINT, _WITH_COMMA = _number(".", ","), _number(",", ".")
_CODE = r"^(0\d+|[-+]?\d{19,})$"  # Such as 007, which is not a quantity.
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell))


def holds(column: pa.ChunkedArray, characters: str) -> bool:
    """Tell quickly if a cell may hold one of ``characters``, from the bytes behind the column."""
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(each.encode() in data for data in buffers for each in characters)


def tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim each cell; an empty one, or a spreadsheet's error value, is missing."""
    trimmed = pc.utf8_trim(column, _SPACES)
    return _blank(trimmed, pc.is_in(trimmed, pa.array(["", *_SPREADSHEET_ERRORS])))


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim(column, _SPACES), "")


def decimal_mark(columns: Sequence[pa.ChunkedArray], *, delimiter: str) -> str | None:
    """Return the decimal mark, if some column or the delimiter leaves no doubt of it."""
    marks = set()
    if not any(holds(column, ",") for column in columns):
        return "."
    for column in columns:
        head = _without_gaps(column[:1000])
        if (point := _all_match(head, _WITH_POINT)) != _all_match(head, _WITH_COMMA):
            marks.add("." if point else ",")
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def convert(column: pa.ChunkedArray, *, name: str, mark: str | None, needed: bool) -> pd.Series:
    """Return a tidy column as numbers or truth values if every cell is one, or else as text.

    Numbers that can be read two ways are an error if the column is ``needed``, and else text.
    """
    if mark != "," and (plain := _plain_numbers(column)) is not None:
        return plain
    cells = _without_gaps(column)
    if cells.null_count == len(cells):
        return column.to_pandas()
    if _all_match(cells, "(?i)^(true|false)$"):
        return pc.equal(pc.utf8_lower(cells), "true").to_pandas()
    point, comma = _all_match(cells, _WITH_POINT), _all_match(cells, _WITH_COMMA)
    if (point or comma) and _any_match(cells, _CODE):
        return column.to_pandas()
    if point and comma and _any_match(cells, "[.,]"):
        if mark is None and not _any_match(cells, ","):
            mark = "."  # Nothing in the file speaks against the usual reading of 1.234.
        if mark is None and needed:
            example = pc.filter(cells, pc.match_substring(cells, ","))[0].as_py()
            raise InputError(
                f"In column {name!r}, the comma of {example} may mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
        point, comma = mark == ".", mark == ","
    if not point and not comma:
        return column.to_pandas()
    return _numbers(cells, "." if point else ",")


def _plain_numbers(column: pa.ChunkedArray) -> pd.Series | None:
    """Read numbers as programs write them, which needs no pattern matched to each cell."""
    try:
        pc.cast(column[:20], pa.float64())  # A failing cast goes on to the end of its input.
        numbers = pc.cast(column, pa.float64()).to_pandas()
    except pa.ArrowInvalid:
        return None
    values = numbers.to_numpy()
    if (values > np.floor(values)).any():
        return numbers
    zero_first = pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))
    if _any_match(column.filter(zero_first), _CODE) or (np.abs(values) >= 2**53).any():
        return None
    return whole_if_possible(numbers)


def _numbers(cells: pa.ChunkedArray, mark: str) -> pd.Series:
    if mark == "," or _any_match(cells, r"[^-\d.eE]"):
        cells = pc.replace_substring(cells, "−", "-")
        cells = pc.replace_substring_regex(cells, rf"[^-\w{mark}]", "")
        cells = pc.replace_substring(cells, mark, ".")
    if not cells.null_count and _all_match(cells, r"^-?\d+$"):
        return pc.cast(cells, pa.int64()).to_pandas()
    return whole_if_possible(pc.cast(cells, pa.float64()).to_pandas())


def whole_if_possible(column: pd.Series) -> pd.Series:
    """Read 1.0 as 1, so that a label is the same whichever program wrote it."""
    values = column.to_numpy()
    whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return column.astype(np.int64) if whole else column


def unify_spellings(column: pd.Series, *, name: str) -> pd.Series:
    """Give a category its commonest spelling, where spellings differ in case, spaces or a stop."""
    counts = column.value_counts()
    spellings = defaultdict(list)
    for text in sorted(counts.index.tolist()):
        plain = " ".join(unicodedata.normalize("NFKC", text).split())
        spellings[plain.casefold().removesuffix(".")].append(text)
    if word := next((spellings[gap][0] for gap in _GAP_WORDS if gap in spellings), None):
        _warn(f"{word!r} in column {name!r} counts as a value. If it means missing, empty it.")
    changes = {}
    for folded, texts in spellings.items():
        if (
            len(texts) > 1 and len(folded) == 1 and folded.isalpha()
        ):  # Both may be classes, as in handwriting.
            _warn(f"Column {name!r} has single letters in both cases, which count as different.")
        elif len(texts) > 1:
            usual = max(texts, key=counts.get)
            changes.update({text: usual for text in texts if text != usual})
    if not changes:
        return column
    rare, usual = next(iter(changes.items()))
    more = f", and {len(changes) - 1:,} more likewise" if len(changes) > 1 else ""
    _warn(f"In column {name!r}, {rare!r} is read as {usual!r}{more}.")
    return column.map(changes).fillna(column).astype(column.dtype)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _without_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return _blank(column, pc.is_in(pc.ascii_lower(column), pa.array(_GAP_WORDS)))


def _blank(column: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(where).as_py():
        return column
    return pc.if_else(where, pa.scalar(None, column.type), column)


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    # Most columns fail on their first cells, which spares a pass over the rest.
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (cells[:20], cells[20:])
    )


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
