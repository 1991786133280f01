"""Read a table as people save it: delimited text, a workbook, Parquet or JSON."""

import math
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError
from shortcutlab.readers import cells
from shortcutlab.readers.columns import Columns, TextColumns
from shortcutlab.readers.compressed import ZIP, read_unpacked
from shortcutlab.readers.delimited import read_delimited
from shortcutlab.readers.faults import reading, split_key
from shortcutlab.readers.headers import UNNAMED, distinct, fold, locate
from shortcutlab.readers.parquet import read_parquet
from shortcutlab.readers.records import read_json
from shortcutlab.readers.text import to_utf8
from shortcutlab.readers.workbooks import read_workbook

__all__ = ["read_table"]

_FORMATS = "CSV, TSV, Parquet, JSON Lines or xlsx"


def read_table(
    path: str | Path, *, wanted: Sequence[str] = (), verbatim: Sequence[str] = ()
) -> pd.DataFrame:
    """Read CSV, TSV, JSON or JSON Lines (compressed too), Parquet, or xlsx (``file.xlsx:sheet``).

    Every column comes back, with empty cells missing. ``wanted`` names columns that must exist.
    They are matched regardless of case and spaces, help to find a header below a title, and come
    back under the spelling asked for, with one spelling for each category (except from Parquet).
    ``verbatim`` does the same for columns of free text or paths, whose cells stay as written.

    >>> _ = Path("scores.csv").write_text("Results\\n\\nLabel ;score\\ncat;0,5\\ndog;0,25\\n")
    >>> read_table("scores.csv", wanted=["label"]).to_dict("list")
    {'label': ['cat', 'dog'], 'score': [0.5, 0.25]}
    """
    file, sheet = split_key(path)
    with reading(file, pa.ArrowException, UnicodeError):
        kind = _format_of(file)
        names, columns = _read(file, kind, sheet, list(wanted), list(verbatim))
        if not columns or not len(columns[0]):
            raise InputError("It has no rows.")
        asked = {name: locate(name, names, columns) for name in (*wanted, *verbatim)}
        spellings = {at: name for name, at in asked.items()}
        table = {
            spellings.get(at, name): column
            for at, (name, column) in enumerate(zip(distinct(names), columns, strict=True))
            if names[at] or pd.notna(column).any()
        }
        for name, at in asked.items():
            column = pd.Series(columns[at], copy=False)
            merge = kind != "parquet"  # Programs write Parquet, so its US and us are no slip.
            table[name] = column if name in verbatim else _as_category(column, name, merge=merge)
        return pd.DataFrame(table, copy=False)


def _as_category(column: pd.Series, name: str, *, merge: bool) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype == np.float64:
        return cells.whole_if_possible(column)
    if pd.api.types.infer_dtype(column, skipna=True) != "string":
        return column
    tidy = cells.tidy(pa.chunked_array([pa.array(column, pa.string(), from_pandas=True)]))
    return cells.unify_spellings(tidy.to_pandas(), name=name, merge=merge)


def _format_of(path: Path) -> str:
    if path.is_dir():
        if not any(path.rglob("*.parquet")):
            raise InputError(f"It is a folder. Give a table: {_FORMATS}.")
        return "parquet"
    if not path.is_file():  # Looking into a pipe would use up its start.
        raise InputError("It is not a regular file. Save the table to one first.")
    with path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    if start == ZIP and suffix in (".xlsx", ".xlsm"):
        return "workbook"
    if start == b"PAR1" or suffix == ".parquet":
        return "parquet"
    if start in (b"\xd0\xcf\x11\xe0", b"\x93NUM") or suffix in (".npz", ".pt", ".pth", ".ods"):
        raise InputError(f"This kind of file is not read as a table. Save it as {_FORMATS}.")
    return "text"


def _read(
    path: Path, kind: str, sheet: str | None, wanted: list[str], verbatim: list[str]
) -> Columns:
    if kind == "workbook":
        return _typed(read_workbook(path, sheet, wanted + verbatim), wanted, verbatim)
    if sheet is not None:
        raise InputError(f"Only an xlsx workbook has sheets, so {sheet!r} cannot be chosen.")
    if kind == "parquet":
        return read_parquet(path)
    data, stored = to_utf8(read_unpacked(path), path), path.stat().st_size
    if data[:100].lstrip(b"[ \t\r\n").startswith(b"{") or ".json" in "".join(path.suffixes[-2:]):
        return read_json(data, wanted + verbatim, stored)
    return _typed(read_delimited(data, wanted + verbatim, stored), wanted, verbatim)


def _typed(grid: TextColumns, wanted: list[str], verbatim: list[str]) -> Columns:
    names, columns = grid.names, list(cells.tidy_all(grid.columns))
    skip = _empty_rows(grid.columns) | _repeated_headers(names, columns)
    if skip.any():
        keep = pa.array(~skip)
        columns = [column.filter(keep) for column in columns]
    mark = cells.decimal_mark(columns, delimiter=grid.delimiter)
    if _ends_in_totals(columns, mark):
        warnings.warn("The last row holds totals, and is left out.", stacklevel=2)
        columns = [column[:-1] for column in columns]
    needed, as_written = set(map(fold, wanted)), set(map(fold, verbatim))
    _refuse_units(names, columns, needed)
    doubt = grid.delimiter in ("", ";")  # As from a spreadsheet, where 1.137 may be 1137.
    typed = list(cells.plain_columns(columns, points=mark != "," and not doubt))
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if as_written and fold(name) in as_written:
            typed[at] = column.to_pandas()
        elif typed[at] is None:
            is_needed = fold(name) in needed
            typed[at] = cells.convert(column, name=name, mark=mark, needed=is_needed, doubt=doubt)
    return names, typed


def _in_all(marks: Iterable[pa.ChunkedArray], rows: int) -> NDArray[np.bool_]:
    """Return the rows that every column marks. The first few columns usually settle it."""
    found = np.ones(rows, bool)
    for mark in marks:
        found &= pc.fill_null(mark, False).to_numpy().astype(bool, copy=False)
        if not found.any():
            break
    return found


def _empty_rows(columns: list[pa.ChunkedArray]) -> NDArray[np.bool_]:
    """Mark the rows to skip. In a single column, a blank between values is a missing value."""
    empty = _in_all(map(cells.is_blank, columns), len(columns[0]))
    return empty if len(columns) > 1 else np.logical_and.accumulate(empty[::-1])[::-1]


def _repeated_headers(names: list[str], columns: list[pa.ChunkedArray]) -> NDArray[np.bool_]:
    """Mark the header where it stands again, as in files that were joined end to end."""
    named = [at for at, name in enumerate(names) if name and not name.startswith(UNNAMED)]
    if len(names) < 2 or not named or names[named[-1]].isdigit():
        return np.zeros(len(columns[0]), bool)
    repeats = (pc.equal(columns[at], names[at]) for at in named if names[at] != "0")
    return _in_all(repeats, len(columns[0]))


def _refuse_units(names: list[str], columns: list[pa.ChunkedArray], needed: set[str]) -> None:
    """Refuse a second header row, whose words would pass for classes among the numbers."""
    named = (at for at, name in enumerate(names) if needed and fold(name) in needed)
    at = next((at for at in named if cells.is_word_above_numbers(columns[at])), None)
    if at is None or any(cells.is_number(column[0].as_py() or "") for column in columns):
        return
    if sum(map(cells.is_word_above_numbers, columns)) > 1:
        raise InputError(
            f"The row below the header has {columns[at][0].as_py()[:40]!r} in column "
            f"{names[at]!r}, above numbers. If it holds units or descriptions, remove it."
        )


def _ends_in_totals(columns: list[pa.ChunkedArray], mark: str | None) -> bool:
    """A row of totals has that word, then numbers only, and is unlike the rows above it."""
    if len(columns[0]) < 2:
        return False
    at = next((at for at, column in enumerate(columns) if column[-1].is_valid), 0)
    word, above = columns[at][-1].as_py() or "", columns[at][:-1]
    if word.lower().rstrip(":") not in ("total", "totals", "grand total", "sum"):
        return False
    last = [column[-1].as_py() for column in columns]
    if not all(cell is None or cells.is_written_number(cell) for cell in last[at + 1 :]):
        return False
    if pc.any(pc.equal(above, word)).as_py():
        return False
    if None in last or cells.is_number(above[0].as_py() or ""):
        return True
    typed = (cells.convert(c, name="", mark=mark, needed=False) for c in columns[at + 1 :])
    return any(map(_ends_in_its_sum, typed))


def _ends_in_its_sum(column: Any) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    values = np.asarray(column, float)
    above = values[:-1][np.isfinite(values[:-1])]
    # Among a few small numbers, the last may be the sum of the others by chance.
    return len(above[above != 0]) > 2 and math.isclose(above.sum(), values[-1], rel_tol=1e-3)
