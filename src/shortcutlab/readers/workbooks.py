"""Read one sheet of an xlsx workbook as columns of text."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shortcutlab._core.errors import InputError, suggest
from shortcutlab._core.sizes import check_zip
from shortcutlab.readers.columns import TextColumns, check_cells, collect
from shortcutlab.readers.faults import reading
from shortcutlab.readers.headers import ROWS_SEARCHED, UNNAMED, find_header, reach

MAX_XML = 2**27  # Lower than for other files, since XML is slow to read.
MAX_ROWS = 2**20  # The format's own limit.
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_DAMAGE = (LookupError, SyntaxError, ValueError, TypeError, RuntimeError, OverflowError)


def read_workbook(path: Path, title: str | None, wanted: Sequence[str]) -> TextColumns:
    """Return the columns below the header, of the sheet ``title`` or the one that fits best."""
    from openpyxl.reader.excel import ExcelReader

    with reading(path, *_DAMAGE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Styles do not matter here.
        check_zip(path, least=MAX_XML)
        reader = ExcelReader(path, read_only=True, data_only=True)
        with closing(reader.archive):
            reader.read()
            sheet = _choose_sheet(reader.wb, title, wanted)
            parts = {found.name: part.target for found, part in reader.parser.find_sheets()}
            merged = _merged_cells(reader.archive.read(parts[sheet.title]))
            return _columns(sheet, merged, wanted, path.stat().st_size)


def _columns(
    sheet: Any, merged: dict[int, dict[int, int]], wanted: Sequence[str], stored: int
) -> TextColumns:
    rows = _rows(sheet)
    head = list(islice(rows, ROWS_SEARCHED))
    texts = [_texts(row) for row in head]
    header = find_header(texts, wanted)
    # A stray cell far to the right must not bring thousands of empty columns with it.
    used = sorted({at for row in texts for at, cell in enumerate(row) if cell})
    names = dict(enumerate(header.names))

    def body() -> Iterator[list[str]]:
        above: dict[int, tuple[str, int]] = {}
        for number, row in enumerate(chain(head[header.first_row :], rows), header.first_row + 1):
            check_cells(number * len(used), stored)
            cells = {at: _text(row[at]) if at < len(row) else "" for at in used}
            above = {at: span for at, span in above.items() if number <= span[1]}
            above |= {at: (cells[at], last) for at, last in merged[number].items() if at in cells}
            yield [above[at][0] if at in above else cell for at, cell in cells.items()]

    named = [names.get(at) or f"{UNNAMED}{at}" for at in used]
    return TextColumns(named, collect(body(), len(used)))


def _merged_cells(xml: bytes) -> dict[int, dict[int, int]]:
    """Map the first row of each merged cell to its column, and that to its last row."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, dict[int, int]] = defaultdict(dict)
    for column, first, last in _MERGED.findall(xml):  # Streaming openpyxl does not report them.
        merged[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
    return merged


def _choose_sheet(book: Any, chosen: str | None, wanted: Sequence[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if chosen is not None:
        for title, sheet in sheets.items():
            if title.casefold() == chosen.casefold():
                return sheet
        raise InputError(f"There is no sheet {chosen!r}. {suggest(chosen, sheets)}")
    scores = {}
    for title, sheet in sheets.items() if len(sheets) > 1 else ():
        head = [_texts(row) for row in islice(_rows(sheet), ROWS_SEARCHED)]
        if any(map(reach, head)):
            scores[title] = (find_header(head, wanted).matches, sheet.sheet_state == "visible")
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and (scores[best[0]][0] or not wanted):
        raise InputError(
            f"The sheets {best[0]!r} and {best[1]!r} could both be meant. "
            f"Choose one by adding :{best[0]} to the file's name."
        )
    return sheets[best[0]] if best else book.worksheets[0]


def _rows(sheet: Any) -> Iterator[Sequence[object]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > MAX_ROWS:
            raise InputError(f"It has more than the {MAX_ROWS:,} rows of a sheet. Save it as CSV.")
        yield row


def _texts(row: Sequence[object]) -> list[str]:
    return ["" if value is None else str(value) for value in row]


def _text(value: object) -> str:
    text = "" if value is None else str(value)
    # The number 1.137 must not be mistaken for the text, whose point may mark thousands.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text
