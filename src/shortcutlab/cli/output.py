"""Results go to standard output; progress, warnings and errors to standard error.

Commands print only through this module, which spells out any control character in users' text.
"""

import logging
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shortcutlab._core.text import printable


def print_json(result: Mapping[str, Any]) -> None:
    from shortcutlab._core.storage import to_json

    print_lines(to_json(result))


def print_lines(*lines: str) -> None:
    """Print each text as it is, on a line of its own."""
    for line in lines:
        print(printable(line))


def print_sentences(sentences: Iterable[str]) -> None:
    """Print each sentence on lines of its own, wrapped if a person is reading."""
    width = min(shutil.get_terminal_size().columns, 100)
    for sentence in map(printable, sentences):
        wrap = sys.stdout.isatty()
        print(textwrap.fill(sentence, width, subsequent_indent="  ") if wrap else sentence)


def print_result(
    result: Any, tables: Iterable[list[list[str]]], *, as_json: bool, **paths: Path | None
) -> None:
    """Print a result's warnings, and then its JSON or else its summary and ``tables``.

    ``paths`` are those of its ``report`` and its ``model``, where it has them.
    """
    for warning in result.warnings:
        note(f"Warning: {warning}")
    written = {name: path for name, path in paths.items() if path}
    if as_json:
        folder = {"directory": written["report"].parent} if written else {}
        print_json({**result.to_dict(), **folder, **written})
        return
    print_sentences(result.summary)
    for table in filter(None, tables):
        print_lines("", *_aligned(table))
    if written:
        print_lines("", *(f"{name.capitalize()}: {path}" for name, path in written.items()))


def note(message: str) -> None:
    """Print an error or a warning on standard error."""
    print(printable(message), file=sys.stderr)


@contextmanager
def warnings_shown() -> Iterator[None]:
    """Print Python's warnings and those that are logged, each once, even if progress is hidden."""
    handler = _WarningHandler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            yield
    finally:
        logging.root.removeHandler(handler)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        library = logging.getLogger(record.name.partition(".")[0])
        # A library with a handler of its own has printed the record, or means to be silent.
        if library.name in ("shortcutlab", "root") or not library.handlers:
            note(f"Warning: {record.getMessage()}")


def _aligned(table: list[list[str]]) -> list[str]:
    """Pad cells into columns. A line of one cell is a note, and comes last."""
    cells = [list(map(_one_line, line)) for line in table if len(line) > 1]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in cells
    ]
    return lines + [line[0] for line in table if len(line) == 1]


def _one_line(name: str) -> str:
    """Return a name as it will be printed, so that the columns line up."""
    return printable(name).replace("\n", r"\n").replace("\t", r"\t")
