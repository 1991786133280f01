"""Split delimited text into columns of cells, whatever its encoding, delimiter and preamble."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from shortcutlab._core.errors import InputError
from shortcutlab.readers.cells import holds
from shortcutlab.readers.faults import read_unzipped
from shortcutlab.readers.headers import ROWS_SEARCHED, Header, Row, find_header, reach

_ROWS_AT_A_TIME = 500


class TextColumns(NamedTuple):
    """Columns of text with their names, and the delimiter that stood between them."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    delimiter: str = ""


def read_utf8(path: Path) -> bytes:
    """Return a text file's content as UTF-8, from gzip, UTF-16 or Windows' Western encoding."""
    data = read_unzipped(path)
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        data = data.decode("utf-32").encode()
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    elif data[:8].count(0) == 4 and data[:2].count(0) == 1:
        data = data.decode("utf-16-le" if data[0] else "utf-16-be").encode()
    if b"\0" in data:
        raise InputError("It is not text, or is damaged: it holds zero bytes.")
    data = data.replace(codecs.BOM_UTF8, b"").removesuffix(b"\x1a")
    if data.isascii():
        return data
    try:
        data.decode()
    except UnicodeDecodeError:
        warnings.warn(f"{path} is not UTF-8, and is read as Windows-1252.", stacklevel=2)
        # Byte by byte, since files get joined from parts in different encodings.
        text = data.decode(errors="surrogateescape")
        return re.sub("[\udc80-\udcff]", _as_windows, text).encode()
    return data


def _as_windows(escape: re.Match[str]) -> str:
    byte = ord(escape[0]) - 0xDC00
    return bytes([byte]).decode("cp1252", errors="ignore") or chr(byte)


def read_delimited(data: bytes, wanted: Sequence[str]) -> TextColumns:
    """Return the columns below the header of UTF-8 text."""
    with _long_cells():
        delimiter, header = _sniff(data, wanted)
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
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _sniff(data: bytes, wanted: Sequence[str]) -> tuple[str, Header]:
    def fit(delimiter: str) -> tuple[tuple[float, ...], str, Header]:
        rows = list(islice(_records(data, delimiter), ROWS_SEARCHED))
        header = find_header(rows, wanted)
        even = sum(len(row) == len(header.names) for row in rows) / len(rows)
        width = reach(header.names)
        return (header.matches, width > 1, even, width), delimiter, header

    score, delimiter, header = max(map(fit, ",;\t|"), key=lambda found: found[0])
    if score[:2] == (0, False):  # Spaces, as numpy.savetxt writes, are the last resort.
        spaced = fit(" ")
        if spaced[0][0] or spaced[0][2] > 0.9:
            return spaced[1:]
    return delimiter, header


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


def collect(rows: Iterable[Row], width: int) -> list[pa.ChunkedArray]:
    """Turn rows into ``width`` columns, a block at a time, as Python's strings are large."""
    even = (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)
    blocks: list[list[pa.Array]] = [[] for _ in range(width)]
    while block := list(islice(even, _ROWS_AT_A_TIME)):
        for column, cells in zip(blocks, zip(*block, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in blocks]
