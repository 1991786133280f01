"""Results go to standard output; progress, warnings and errors to standard error."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any


def print_json(result: Mapping[str, Any]) -> None:
    from shortcutlab._core.storage import to_json

    print(to_json(result))


def print_sentences(sentences: Iterable[str]) -> None:
    """Print each sentence on lines of its own, wrapped if a person is reading."""
    width = min(shutil.get_terminal_size().columns, 100)
    for sentence in sentences:
        wrap = sys.stdout.isatty()
        print(textwrap.fill(sentence, width, subsequent_indent="  ") if wrap else sentence)


def note(message: str) -> None:
    print(message, file=sys.stderr)
