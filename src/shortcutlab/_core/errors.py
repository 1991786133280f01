"""The one error for bad input, and the small checks that raise it."""

import difflib
import importlib.util
import numbers
from collections.abc import Iterable

from shortcutlab._core.text import first_few


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the remedy.

    The command line prints the message without a traceback and exits with 2.
    """


class WriteError(OSError, InputError):
    """A file cannot be written, as when the disk is full."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


def suggest(word: object, choices: Iterable[object], *, most: int = 12) -> str:
    """Return a sentence that offers the closest of ``choices``, or else lists them."""
    names = [str(choice) for choice in choices]
    by_lower_case = {name.lower(): name for name in names}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    if close:
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {first_few(names, most)}."


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a ``value`` that is not one of ``choices``."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


def check_count(name: str, value: object, *, least: int = 0, most: int | None = None) -> int:
    """Return ``value`` as an ``int`` if it is a whole number within the bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    count = int(value)
    if count < least:
        raise InputError(f"{name} must be at least {least:,}, not {count:,}.")
    if most is not None and count > most:
        raise InputError(f"{name} is {count:,}, past the limit of {most:,}.")
    return count


def check_fraction(name: str, value: object) -> float:
    """Return ``value`` as a ``float`` if it lies in [0, 1]."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def require(module: str, *, extra: str, purpose: str) -> None:
    """Stop with the command that installs ``extra`` if ``module`` is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In a clone of shortcutlab, run: pip install ".[{extra}]"'
        )
