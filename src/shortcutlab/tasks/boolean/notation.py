"""Boolean functions by name, as experiments write them: ``parity:10``, ``random:6,seed=1``."""

import inspect
import re
from collections.abc import Callable

from shortcutlab._core import plugins
from shortcutlab._core.errors import InputError, check_count, suggest
from shortcutlab.tasks.boolean import functions
from shortcutlab.tasks.boolean.functions import BooleanFunction, Term

_FAMILIES: dict[str, Callable[..., BooleanFunction]] = {
    "parity": functions.parity,
    "staircase": functions.staircase,
    "majority": functions.majority,
    "polynomial": functions.random_polynomial,
    "random": functions.random_table,
}
_DEGREE_AND_OPTIONS = re.compile(r"(-?\d+)((?:,\w+=-?\d+)*)")
_USERS = re.compile(r"(.+:[A-Za-z_][\w.]*)(?::(\d+))?")
_TERM = re.compile(r"([+-])(\d+\.?\d*|\.\d+)?((?:\*?x\d+)*)")


def users_reference(text: str) -> tuple[str, str | None] | None:
    """Return the ``module:name`` and degree of a user's function, or None for a built-in one."""
    match = None if _family(text) in (*_FAMILIES, "table") else _USERS.fullmatch(text.strip())
    return None if match is None else (match[1], match[2])


def parse_function(text: str) -> BooleanFunction:
    """Return the function that ``text`` names."""
    if _family(text) != "table" and re.search(r"(?<!\d)\d{1001}", "".join(text.split())):
        raise InputError(f"{text[:40]!r}… has a number of more than 1,000 digits. Correct it.")
    if reference := users_reference(text):
        return _users_function(*reference)
    family, argument = _family(text), "".join(text.partition(":")[2].split())
    if family == "table":
        if set(argument) - {"0", "1"}:
            raise InputError(f"A truth table is written in 0s and 1s, as in table:0110: {text!r}.")
        return functions.truth_table([int(bit) for bit in argument], name=f"table:{argument}")
    if family not in _FAMILIES:
        choices = suggest(family, [*_FAMILIES, "table"])
        raise InputError(f"There is no Boolean function called {family!r}. {choices}")
    if family == "polynomial" and "x" in argument:
        return functions.polynomial_threshold(_terms(argument), name=f"polynomial:{argument}")
    match = _DEGREE_AND_OPTIONS.fullmatch(argument)
    if match is None:
        raise InputError(f"{text!r} needs a whole number as its degree, as in {family}:4.")
    options = {key: int(value) for key, value in re.findall(r"(\w+)=(-?\d+)", match[2])}
    if len(options) < match[2].count("="):
        raise InputError(f"{text!r} gives an option twice. Keep one.")
    allowed = list(inspect.signature(_FAMILIES[family]).parameters)[1:]
    for key in options.keys() - allowed:
        advice = suggest(key, allowed) if allowed else "It takes only a degree."
        raise InputError(f"{family} has no option {key!r}. {advice}")
    return _FAMILIES[family](int(match[1]), **options)


def _family(text: str) -> str:
    return text.partition(":")[0].strip().lower()


def _terms(polynomial: str) -> dict[Term, float]:
    terms: dict[Term, float] = {}
    signed = polynomial if polynomial[0] in "+-" else "+" + polynomial
    for piece in re.split(r"(?=[+-])", signed)[1:]:
        match = _TERM.fullmatch(piece)
        if match is None or not (match[2] or match[3]):
            raise InputError(
                f"Cannot read the term {piece!r} of {polynomial!r}. "
                "Write a polynomial as in x1 + 2*x2*x3 - 0.5."
            )
        numbers = [int(number) for number in re.findall(r"\d+", match[3])]
        term = tuple(check_count("The number of an input", j, least=1) - 1 for j in numbers)
        terms[term] = terms.get(term, 0) + float(match[1] + (match[2] or "1"))
    return terms


def _users_function(reference: str, degree: str | None) -> BooleanFunction:
    found = plugins.resolve(reference)
    if isinstance(found, BooleanFunction):
        if degree is not None and int(degree) != found.degree:
            raise InputError(f"{reference} has degree {found.degree}, not {degree}.")
        return found
    if degree is None or not callable(found):
        raise InputError(
            f"{reference} must be a BooleanFunction, or a function followed by its number of "
            f"inputs, as in {reference}:5."
        )
    return BooleanFunction(found, int(degree), name=f"{reference.rpartition(':')[2]}:{degree}")
