"""Read a table as people save it: delimited text, a workbook, Parquet or JSON Lines."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.readers import cells
from shortcutlab.readers.delimited import TextColumns, collect, read_delimited, read_utf8
from shortcutlab.readers.faults import reading, split_key
from shortcutlab.readers.headers import ROWS_SEARCHED, distinct, find_header, fold, locate, reach

__all__ = ["read_table"]

_Columns = tuple[list[str], list[pd.Series]]
_FORMATS = "CSV, TSV, Parquet, JSON Lines or xlsx"


def read_table(
    path: str | Path, *, wanted: Sequence[str] = (), verbatim: Sequence[str] = ()
) -> pd.DataFrame:
    """Read CSV or TSV (gzipped or not), Parquet, JSON Lines or xlsx (``file.xlsx:sheet``).

    Every column comes back, with empty cells missing. ``wanted`` names columns that must exist.
    They are matched regardless of case and spaces, help to find a header below a title, and come
    back under the spelling asked for, with one spelling for each category. ``verbatim`` does the
    same for columns of free text or paths, whose cells stay text as they are written.

    >>> _ = Path("scores.csv").write_text("Results\\n\\nLabel ;score\\ncat;0,5\\ndog;0,25\\n")
    >>> read_table("scores.csv", wanted=["label"]).to_dict("list")
    {'label': ['cat', 'dog'], 'score': [0.5, 0.25]}
    """
    file, sheet = split_key(path)
    with reading(file, pa.ArrowException, UnicodeError):
        names, columns = _read(file, sheet, list(wanted), list(verbatim))
        if not columns or not len(columns[0]):
            raise InputError("It has no rows.")
        asked = {name: locate(name, names) for name in (*wanted, *verbatim)}
    spellings = {at: name for name, at in asked.items()}
    table = {
        spellings.get(at, name): column
        for at, (name, column) in enumerate(zip(distinct(names), columns, strict=True))
        if names[at] or column.notna().any()
    }
    for name, at in asked.items():
        table[name] = columns[at] if name in verbatim else _as_category(columns[at], name)
    return pd.DataFrame(table, copy=False)


def _as_category(column: pd.Series, name: str) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype == np.float64:
        return cells.whole_if_possible(column)
    if pd.api.types.infer_dtype(column, skipna=True) != "string":
        return column
    tidy = cells.tidy(pa.chunked_array([pa.array(column, pa.string(), from_pandas=True)]))
    return cells.unify_spellings(tidy.to_pandas(), name=name)


def _read(path: Path, sheet: str | None, wanted: list[str], verbatim: list[str]) -> _Columns:
    if path.is_dir() and not any(path.rglob("*.parquet")):
        raise InputError(f"It is a folder. Give a table: {_FORMATS}.")
    start = b"PAR1" if path.is_dir() else _first_bytes(path)
    if start == b"PK\x03\x04" and path.suffix.lower() in (".xlsx", ".xlsm"):
        return _typed(_read_workbook(path, sheet, wanted + verbatim), wanted, verbatim)
    if sheet is not None:
        raise InputError(f"Only an xlsx workbook has sheets, so {sheet!r} cannot be chosen.")
    if start == b"PAR1" or path.suffix.lower() == ".parquet":
        return _read_parquet(path)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x93NUM"):
        raise InputError(f"This kind of file is not read as a table. Save it as {_FORMATS}.")
    data = read_utf8(path)
    if data[:100].lstrip(b"[ \t\r\n").startswith(b"{") or ".json" in "".join(path.suffixes[-2:]):
        return _read_json(data)
    return _typed(read_delimited(data, wanted + verbatim), wanted, verbatim)


def _first_bytes(path: Path) -> bytes:
    if not path.is_file():  # Looking into a pipe would use up its start.
        raise InputError("It is not a regular file. Save the table to one first.")
    with path.open("rb") as file:
        return file.read(4)


def _typed(grid: TextColumns, wanted: list[str], verbatim: list[str]) -> _Columns:
    names, columns = grid.names, [cells.tidy(column) for column in grid.columns]
    empty = _empty_rows(grid.columns)
    # Files that were joined end to end repeat their header.
    repeats = (pc.equal(c, n) for n, c in zip(names, columns, strict=True) if n and n != "0")
    header_again = reduce(pc.and_, repeats, pa.scalar(len(names) > 1 and not names[-1].isdigit()))
    keep = pc.invert(pc.or_(empty, pc.fill_null(header_again, False)))
    if not pc.all(keep).as_py():
        columns = [column.filter(keep) for column in columns]
    if _ends_in_totals(columns):
        warnings.warn("The last row holds totals, and is left out.", stacklevel=2)
        columns = [column[:-1] for column in columns]
    mark = cells.decimal_mark(columns, delimiter=grid.delimiter)
    needed, as_written = set(map(fold, wanted)), set(map(fold, verbatim))
    return names, [
        column.to_pandas()
        if fold(name) in as_written
        else cells.convert(column, name=name, mark=mark, needed=fold(name) in needed)
        for name, column in zip(names, columns, strict=True)
    ]


def _empty_rows(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Mark the rows to skip. In a single column, a blank between values is a missing value."""
    empty = reduce(pc.and_, map(cells.is_blank, columns))
    if len(columns) > 1:
        return empty
    below_the_last = np.logical_and.accumulate(empty.to_numpy()[::-1].astype(bool))[::-1]
    return pa.chunked_array([pa.array(below_the_last)])


def _ends_in_totals(columns: list[pa.ChunkedArray]) -> bool:
    """A row of totals has that word, then numbers only, and is unlike the rows above it."""
    if len(columns[0]) < 2:
        return False
    last = [column[-1].as_py() for column in columns]
    at = next(at for at, cell in enumerate(last) if cell is not None)
    if last[at].lower().rstrip(":") not in ("total", "totals", "grand total", "sum"):
        return False
    if not all(cell is None or cells.is_number(cell) for cell in last[at + 1 :]):
        return False
    above = columns[at][:-1]
    among_numbers = cells.is_number(above[0].as_py() or "")
    return (among_numbers or None in last) and not pc.any(pc.equal(above, last[at])).as_py()


def _read_parquet(path: Path) -> _Columns:
    table = pd.read_parquet(path)
    named_index = any(name is not None and name not in table for name in table.index.names)
    table = table.reset_index(drop=not named_index)
    return [str(name).strip() for name in table], [column for _, column in table.items()]


def _read_json(data: bytes) -> _Columns:
    values: dict[str, list[Any]] = {}
    rows = 0
    for record in _json_records(data):
        if not isinstance(record, dict):
            raise InputError(f'Record {rows + 1:,} should be an object, as in {{"label": 1}}.')
        for key, value in record.items():
            column = values.setdefault(key, [])
            column.extend([None] * (rows - len(column)))
            is_vector = isinstance(value, list) and all(type(x) is float for x in value)
            column.append(np.array(value) if is_vector else value)  # A quarter of the memory.
        rows += 1
    columns = [_json_column(v + [None] * (rows - len(v)), key) for key, v in values.items()]
    return [key.strip() for key in values], columns


def _json_records(data: bytes) -> Iterator[Any]:
    decoder, text = json.JSONDecoder(), data.decode()
    at = json.decoder.WHITESPACE.match(text).end()  # type: ignore[attr-defined]
    while at < len(text):
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(f"Line {error.lineno:,} is not valid JSON: {error.msg}.") from None
        yield from value if isinstance(value, list) else [value]
        at = json.decoder.WHITESPACE.match(text, at).end()  # type: ignore[attr-defined]


def _json_column(values: list[Any], name: str) -> pd.Series:
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and len(kinds) > 1 and kinds <= {str, int, float, bool}:  # 1 beside "1".
        text = pa.chunked_array([[_cell_text(value) for value in values]])
        return cells.convert(cells.tidy(text), name=name, mark=".", needed=False)
    return pd.Series(values)


def _read_workbook(path: Path, sheet: str | None, wanted: list[str]) -> TextColumns:
    import openpyxl

    with reading(path, KeyError, SyntaxError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Styles do not matter here.
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            rows = _sheet_rows(_choose_sheet(book, sheet, wanted))
            head = list(islice(rows, ROWS_SEARCHED))
            header = find_header(head, wanted)
            names = header.names + [""] * (max(map(reach, head)) - len(header.names))
            return TextColumns(names, collect(chain(head[header.first_row :], rows), len(names)))


def _choose_sheet(book: Any, chosen: str | None, wanted: list[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if chosen is not None:
        for title, sheet in sheets.items():
            if title.casefold() == chosen.casefold():
                return sheet
        raise InputError(f"There is no sheet {chosen!r}. {suggest(chosen, sheets)}")
    scores = {}
    for title, sheet in sheets.items():
        head = list(islice(_sheet_rows(sheet), ROWS_SEARCHED))
        if any(map(reach, head)):
            scores[title] = (find_header(head, wanted).matches, sheet.sheet_state == "visible")
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and (scores[best[0]][0] or not wanted):
        raise InputError(
            f"The sheets {best[0]!r} and {best[1]!r} could both be meant. "
            f"Choose one by adding :{best[0]} to the file's name."
        )
    return sheets[best[0]] if best else book.worksheets[0]


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    return ([_cell_text(value) for value in row] for row in sheet.iter_rows(values_only=True))


def _cell_text(value: object) -> str:
    return "" if value is None else str(value)
