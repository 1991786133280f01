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
