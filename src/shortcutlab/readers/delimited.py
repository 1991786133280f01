"""Split delimited text into columns of cells, whatever its delimiter and preamble."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from shortcutlab._core.errors import InputError
from shortcutlab.readers.cells import holds
from shortcutlab.readers.columns import MAX_COLUMNS, TextColumns, check_cells, check_width, collect
from shortcutlab.readers.headers import ROWS_SEARCHED, Header, Row, find_header, reach


def read_delimited(data: bytes, wanted: Sequence[str], stored: int) -> TextColumns:
    """Return the columns below the header of UTF-8 text, from a file of ``stored`` bytes."""
    with _long_cells():
        delimiter, header = _sniff(data, wanted)
        lines = data.count(b"\n") or data.count(b"\r")
        check_cells(lines * len(header.names), stored)
        if columns := _split_quickly(data, delimiter, header):
            return TextColumns(header.names, columns, delimiter)
        try:
            columns = _split(data, delimiter, header, strict=True)
        except csv.Error:
            # Many programs write tab-separated text with quotation marks as they come.
            quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
            columns = _split(data, delimiter, header, strict=False, quoting=quoting)
        return TextColumns(header.names, columns, delimiter)


@contextmanager
def _long_cells() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(data: bytes, delimiter: str, **dialect: Any) -> Any:
    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=""):
            if len(line) >= MAX_COLUMNS:
                check_width(line.count(delimiter) + 1)
            yield line

    return csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, **dialect)


def _sniff(data: bytes, wanted: Sequence[str]) -> tuple[str, Header]:
    def fit(delimiter: str) -> tuple[tuple[float, ...], str, Header]:
        rows = list(islice(_records(data, delimiter), ROWS_SEARCHED))
        header = find_header(rows, wanted)
        if _has_row_names(data, delimiter, rows, header):
            header = Header(["", *map(str.strip, rows[0])], 1, header.matches)
        even = sum(len(row) == len(header.names) for row in rows) / len(rows)
        width = reach(header.names)
        return (header.matches, width > 1, even, width), delimiter, header

    present = [each for each in ",;\t|" if each == "," or each.encode() in data]
    score, delimiter, header = max(map(fit, present), key=lambda found: found[0])
    if score[:2] == (0, False):  # Spaces, as numpy.savetxt writes, are the last resort.
        spaced = fit(" ")
        if spaced[0][0] or spaced[0][2] > 0.9:
            return spaced[1:]
    return delimiter, header


def _has_row_names(data: bytes, delimiter: str, rows: list[Row], header: Header) -> bool:
    """Tell if each line starts with a name that the header lacks, as R's write.table has it."""
    top, body = rows[0], [row for row in rows[1:] if row]
    if len(body) < 2 or any(reach(row) != reach(top) + 1 for row in body):
        return False
    # An extra comma or space may as well lie within a cell. R puts its row names in quotes.
    if delimiter in ", " and not re.match(rb'"[^\r\n]*"[\r\n]+"', data):
        return False
    firsts = [row[0] for row in body]
    if not header.matches:
        return len(top) > 1 and firsts == [str(n + 1) for n in range(len(body))]
    return header.first_row == 1 and len(set(firsts)) == len(firsts)


def _split_quickly(data: bytes, delimiter: str, header: Header) -> list[pa.ChunkedArray] | None:
    """Let Arrow split a regular file. `_split` copes with any other, or names the line at fault."""
    quoted = b'"' in data
    # In a single column, an empty line is an empty cell, which Arrow would skip.
    if delimiter == " " or (quoted and delimiter == "\t") or len(header.names) == 1:
        return None
    records, start = _records(data, delimiter), 0
    for _ in range(header.first_row):
        next(records)
    for ending in islice(re.finditer(rb"\r\n?|\n|\Z", data), records.line_num):
        start = ending.end()
    names = [str(at) for at in range(len(header.names))]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**26, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    # Arrow lets an unpaired quotation mark swallow the lines below it.
    if quoted and any(holds(column, '"\r\n') for column in columns):
        return None
    return list(columns)


def _split(data: bytes, delimiter: str, header: Header, **dialect: Any) -> list[pa.ChunkedArray]:
    records, width = _records(data, delimiter, **dialect), len(header.names)
    short: list[int] = []

    def rows() -> Iterator[Row]:
        for _ in range(header.first_row):
            next(records)
        line = records.line_num + 1
        for row in records:
            if not dialect["strict"] and any("\n" in cell or "\r" in cell for cell in row):
                raise InputError(
                    f"The quotation marks do not pair up, in line {line:,} or later. "
                    'Close each quoted cell, and write a mark inside one as "".'
                )
            if len(row) != width and reach(row) > width:
                raise InputError(
                    f"Line {line:,} has {reach(row)} cells, and the header has {width}. "
                    f"Put quotation marks round any cell that holds {delimiter!r}."
                )
            if len(row) < reach(header.names) and reach(row):
                short.append(line)
            yield row
            line = records.line_num + 1

    columns = collect(rows(), width)
    if short:
        warnings.warn(
            f"Line {short[0]:,} has fewer cells than the header, so its last ones count as "
            f"missing ({len(short):,} such lines).",
            stacklevel=2,
        )
    return columns
