"""Turn columns of text into the numbers, truth values or categories that they spell."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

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
_CELLS_AT_A_TIME = 2**13
_BLANKS = pa.array(["", *_SPREADSHEET_ERRORS])


def _number(point: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}' \x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"(?i)^[-+−]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_WITH_POINT, _WITH_COMMA = _number(".", ","), _number(",", ".")
_CODE = r"^(0\d+|[-+]?\d{19,})$"  # Such as 007, which is not a quantity.
_BELOW_A_MILLION = r"^-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"
_PLAIN = re.compile(r"[-+]?(\d++[.,]?\d*+|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell))


def is_written_number(cell: str) -> bool:
    """Tell if a cell is a number, with either decimal mark and perhaps thousands marked."""
    return _all_match(pa.chunked_array([[cell]]), f"{_WITH_POINT}|{_WITH_COMMA}")


def is_word_above_numbers(column: pa.ChunkedArray) -> bool:
    """Tell if the first cell of a tidy column is the only one that is not a number."""
    first = column[0].as_py() if len(column) > 4 else None
    if first is None or first.lower() in _GAP_WORDS or is_written_number(first):
        return False
    below = column[1:]
    return below.null_count < len(below) and _all_match(below, f"{_WITH_POINT}|{_WITH_COMMA}")


def holds(column: pa.ChunkedArray, characters: str) -> bool:
    """Tell quickly if a cell may hold one of ``characters``, from the bytes behind the column."""
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(each.encode() in data for data in buffers for each in characters)


def tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trim each cell; an empty one, or a spreadsheet's error value, is missing."""
    trimmed = pc.utf8_trim(column, _SPACES)
    return _blank(trimmed, pc.is_in(trimmed, _BLANKS))


def tidy_all(columns: Sequence[pa.ChunkedArray]) -> Iterator[pa.ChunkedArray]:
    """Yield each column as `tidy` returns it."""
    for block, joined in _blocks(columns):
        is_tidy = len(block) > 1 and tidy(joined).equals(joined)
        yield from block if is_tidy else map(tidy, block)


def plain_columns(columns: Sequence[pa.ChunkedArray], *, points: bool) -> Iterator[Any]:
    """Yield each tidy column as `convert` would, where that is quick to tell, or else None.

    ``points`` says that a point can only mark decimals.
    """
    for block, joined in _blocks(columns):
        is_clear = len(block) > 1 and (points or not holds(joined, "."))
        if is_clear and (values := _plain_numbers(joined, every_cell=True)) is not None:
            yield from map(whole_if_possible, values.reshape(len(block), -1))
        else:
            yield from [None] * len(block)


def _blocks(columns: Sequence[pa.ChunkedArray]) -> Iterator[tuple[Any, pa.ChunkedArray]]:
    """Join short columns end to end, since a call to Arrow costs as much as a thousand cells."""
    step = max(1, _CELLS_AT_A_TIME // max(1, len(columns[0])))
    for start in range(0, len(columns), step):
        block = columns[start : start + step]
        joined = pa.chunked_array([part for each in block for part in each.chunks], pa.string())
        yield block, pa.chunked_array([joined.combine_chunks()]) if step > 1 else joined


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


def refuse_thousands_points(column: pa.ChunkedArray, name: str) -> None:
    """Refuse a column such as 795 and 1.137, whose points may mark thousands."""
    if _may_mark_thousands(column):
        example = pc.filter(column, pc.match_substring(column, "."))[0].as_py()
        raise InputError(
            f"In column {name!r}, the point of {example} may mark decimals or thousands. "
            "Save the values as numbers, with no thousands separator."
        )


def _may_mark_thousands(column: pa.ChunkedArray) -> bool:
    if not holds(column, ".") or not _all_match(column, _BELOW_A_MILLION):
        return False
    return _any_match(column, r"\.") and _any_match(column, r"^-?\d+$")


def convert(
    column: pa.ChunkedArray, *, name: str, mark: str | None, needed: bool, doubt: bool = False
) -> Any:
    """Return a tidy column as numbers or truth values if every cell is one, or else as text.

    Numbers that can be read two ways are an error if the column is ``needed``, and else text.
    With ``doubt``, that includes 1.137 beside 795. The result is an array or a Series.
    """
    if doubt and mark != "," and _may_mark_thousands(column):
        if needed:
            refuse_thousands_points(column, name)
        return column.to_pandas()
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


def _plain_numbers(column: pa.ChunkedArray, *, every_cell: bool = False) -> Any:
    """Read numbers as programs write them, which needs no pattern matched to each cell.

    One fraction shows that a column holds no codes, unless ``every_cell`` must be checked.
    """
    try:
        column[:20].cast(pa.float64())  # A failing cast goes on to the end of its input.
        values = np.require(column.cast(pa.float64()).to_numpy(), requirements="W")
    except pa.ArrowInvalid:
        return None
    if not every_cell and (values > np.floor(values)).any():
        return values
    if (np.abs(values) >= 2**53).any():
        return None
    zero_first = pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))
    if pc.any(zero_first).as_py() and _any_match(column.filter(zero_first), _CODE):
        return None
    return whole_if_possible(values)


def _numbers(cells: pa.ChunkedArray, mark: str) -> pd.Series:
    if mark == "," or _any_match(cells, r"[^-\d.eE]"):
        cells = pc.replace_substring(cells, "−", "-")
        cells = pc.replace_substring_regex(cells, rf"[^-\w{mark}]", "")
        cells = pc.replace_substring(cells, mark, ".")
    if not cells.null_count and _all_match(cells, r"^-?\d+$"):
        return pc.cast(cells, pa.int64()).to_pandas()
    return whole_if_possible(pc.cast(cells, pa.float64()).to_pandas())


def whole_if_possible(column: Any) -> Any:
    """Read 1.0 as 1, so that a label is the same whichever program wrote it."""
    values = np.asarray(column)
    whole = (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return column.astype(np.int64) if whole else column


def unify_spellings(column: pd.Series, *, name: str, merge: bool) -> pd.Series:
    """Warn of spellings that differ in case, spaces or a stop. ``merge`` keeps the commonest."""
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
    if not merge:
        _warn(f"In column {name!r}, {rare!r} and {usual!r} count as different values.")
        return column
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
