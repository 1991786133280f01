"""Boolean functions: how to evaluate them, how biased they are, and how to sample either side."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count, check_fraction
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab.stats.metrics import Codes
from shortcutlab.tasks.boolean.bits import PackedSigns, Words, random_words, word_count
from shortcutlab.theory.fourier import cube, walsh_hadamard

MAX_INPUTS = 4096
MAX_TABULATED = 22
_RAREST_REJECTED = 0.001
_MAX_TERMS = 16
_CHUNK = 2**16

Signs = NDArray[np.int64]
Term = tuple[int, ...]


class BooleanFunction:
    """A function from ``degree`` signs to a sign.

    Args:
        rule: Maps an integer array of ±1, of shape (rows, degree), to one value a row: ±1, 0/1 or
            a bool.
        degree: The number of inputs.
        name: What reports call it.
        positive_share: The probability of +1 on uniform inputs. Up to 22 inputs it is found by
            enumeration; beyond, it must be given, since exact group masses depend on it.

    >>> both = BooleanFunction(lambda x: (x[:, 0] > 0) & (x[:, 1] > 0), 2, name="and")
    >>> both([[1, 1], [1, -1]]).tolist(), both.positive_share
    ([1, -1], 0.25)
    """

    def __init__(
        self,
        rule: Callable[[Signs], ArrayLike],
        degree: int,
        *,
        name: str | None = None,
        positive_share: float | None = None,
    ) -> None:
        self.name = name or f"{getattr(rule, '__name__', 'function')}:{degree}"
        self.degree = check_count(f"The degree of {self.name}", degree, least=1, most=MAX_INPUTS)
        self._rule = rule
        if self.degree <= MAX_TABULATED:
            self.positive_share = float(self._table.mean())
            if positive_share is not None and not math.isclose(positive_share, self.positive_share):
                raise InputError(
                    f"The positive_share of {self.name} is {self.positive_share}, "
                    f"not {positive_share}. Leave it out."
                )
        elif positive_share is None:
            raise InputError(
                f"{self.name} has {degree} inputs, past the limit of {MAX_TABULATED} for finding "
                "its bias by enumeration. Make a BooleanFunction with its positive_share."
            )
        else:
            self.positive_share = check_fraction("positive_share", positive_share)
        if self.positive_share in (0, 1):
            sign = "+1" if self.positive_share else "-1"
            raise InputError(f"{self.name} is constant (always {sign}), so it cannot be a feature.")
        if self.degree > MAX_TABULATED:
            self._check_share()

    def __call__(self, x: ArrayLike) -> Signs:
        """Return ±1 for each row of signs."""
        signs = np.asarray(x)
        if signs.ndim != 2 or signs.shape[1] != self.degree or not (np.abs(signs) == 1).all():
            raise InputError(f"{self.name} takes rows of {self.degree} signs, each -1 or +1.")
        return np.where(self._is_positive(signs), 1, -1)

    def __repr__(self) -> str:
        return f"<BooleanFunction {self.name}>"

    def digest(self) -> str:
        """Return a digest of the function's values, which does not depend on its name."""
        values = self._table if self.degree <= MAX_TABULATED else self._spot_values
        return digest_of(self.degree, self.positive_share, values)

    def leading_terms(self) -> list[Term]:
        """Return the sets of inputs whose Fourier coefficients tell most about the function."""
        if self.degree > MAX_TABULATED:
            return [(index,) for index in range(_MAX_TERMS)]
        sizes = np.abs(walsh_hadamard(2.0 * self._table - 1))
        sizes[0] = 0
        largest = np.argsort(-sizes, kind="stable")[: min(_MAX_TERMS, np.count_nonzero(sizes))]
        terms = [tuple(j for j in range(self.degree) if mask >> j & 1) for mask in largest]
        return sorted(terms, key=lambda term: (len(term), term))

    def draw(self, labels: Codes, rng: np.random.Generator) -> Words:
        """Return packed inputs, each uniform among those with its label (0 for −1, 1 for +1)."""
        if self.degree > MAX_TABULATED:
            return self._draw_by_rejection(labels, rng)
        points, negatives = self._points_by_label
        # Negative points come first. A uniform number scaled by either count picks within a side.
        share = rng.random(len(labels))
        share *= np.array([negatives, len(points) - negatives], np.float64).take(labels)
        picked = share.astype(np.intp) + negatives * labels.astype(np.intp, copy=False)
        return points.take(picked).astype(np.uint64)[:, None]

    def _draw_by_rejection(self, labels: Codes, rng: np.random.Generator) -> Words:
        words = np.empty((len(labels), word_count(self.degree)), np.uint64)
        waiting = [np.flatnonzero(labels == label) for label in (0, 1)]
        while count := sum(map(len, waiting)):
            offered = random_words(np.clip(count, 1024, 2**22 // self.degree), self.degree, rng)
            positive = self._is_positive(np.asarray(PackedSigns(offered, self.degree), np.int8))
            for label, rows in enumerate(waiting):
                accepted = offered[positive == label][: len(rows)]
                words[rows[: len(accepted)]] = accepted
                waiting[label] = rows[len(accepted) :]
        return words

    def _is_positive(self, signs: NDArray[Any]) -> NDArray[np.bool_]:
        try:
            values = np.asarray(self._rule(signs.astype(np.int64)))
        except Exception as error:
            raise InputError(
                f"{self.name} failed on an array of signs of shape {signs.shape}: "
                f"{type(error).__name__}: {error}"
            ) from error
        if values.shape != (len(signs),):
            raise InputError(
                f"{self.name} must return one value for each row: "
                f"shape {(len(signs),)}, not {values.shape}."
            )
        positive: NDArray[np.bool_] = values == 1
        others = values[~positive]
        if not ((others == -1).all() or (others == 0).all()):
            raise InputError(
                f"{self.name} must return -1 and +1, 0 and 1, or bools; "
                f"it returned {np.unique(values)[:5].tolist()}."
            )
        return positive

    @cached_property
    def _table(self) -> NDArray[np.bool_]:
        chunks = (slice(start, start + _CHUNK) for start in range(0, 2**self.degree, _CHUNK))
        return np.concatenate([self._is_positive(cube(self.degree, rows)) for rows in chunks])

    @cached_property
    def _points_by_label(self) -> tuple[NDArray[np.uint32], int]:
        return np.argsort(self._table, kind="stable").astype(np.uint32), int((~self._table).sum())

    @cached_property
    def _spot_values(self) -> NDArray[np.bool_]:
        """The values at fixed random points, which stand in for a table too large to make."""
        words = random_words(min(_CHUNK, 2**24 // self.degree), self.degree, stream(0, "spots"))
        return self._is_positive(np.asarray(PackedSigns(words, self.degree), np.int8))

    def _check_share(self) -> None:
        """Refuse a share that is plainly wrong, or with which rejection would never end."""
        share, seen = self.positive_share, self._spot_values.mean()
        if min(share, 1 - share) < _RAREST_REJECTED:
            raise InputError(
                f"With more than {MAX_TABULATED} inputs, the positive_share of {self.name} must "
                f"lie between {_RAREST_REJECTED} and {1 - _RAREST_REJECTED}."
            )
        error = math.sqrt(share * (1 - share) / len(self._spot_values))
        if seen in (0, 1) or abs(seen - share) > 6 * error:
            raise InputError(
                f"{self.name} is +1 on {seen:.3f} of random inputs, not on {share} as stated."
            )


class _Parity(BooleanFunction):
    def leading_terms(self) -> list[Term]:
        return [tuple(range(self.degree))]

    def draw(self, labels: Codes, rng: np.random.Generator) -> Words:
        words = random_words(len(labels), self.degree, rng)
        ones = np.bitwise_count(reduce(np.bitwise_xor, words.T))
        # The product is +1 when the clear bits are even in number. If it is wrong, flip one bit.
        words[:, 0] ^= (ones + labels.astype(np.uint8) + (self.degree + 1) % 2) & 1
        return words


class _Staircase(BooleanFunction):
    def leading_terms(self) -> list[Term]:
        return [tuple(range(length)) for length in range(1, min(self.degree, 32) + 1)]


def parity(degree: int) -> BooleanFunction:
    """Return x₁x₂⋯x_d, which has no correlation with any smaller set of its inputs."""
    return _Parity(_product, degree, name=f"parity:{degree}", positive_share=0.5)


def staircase(degree: int) -> BooleanFunction:
    """Return the threshold staircase: +1 if x₁ + x₁x₂ + … + x₁⋯x_d ≥ 0.

    Ties count as +1, so an even degree is biased.

    >>> staircase(4).positive_share
    0.6875
    """
    share = _vote_share("staircase", degree)
    return _Staircase(_prefix_vote, degree, name=f"staircase:{degree}", positive_share=share)


def majority(degree: int) -> BooleanFunction:
    """Return +1 if x₁ + … + x_d ≥ 0. Ties count as +1, so an even degree is biased."""
    share = _vote_share("majority", degree)
    return BooleanFunction(_vote, degree, name=f"majority:{degree}", positive_share=share)


def polynomial_threshold(
    terms: Mapping[Term, float], *, name: str | None = None
) -> BooleanFunction:
    """Return +1 where a polynomial is at least 0. Each key lists a term's inputs, counted from 0.

    >>> polynomial_threshold({(0,): 1, (1, 2): 2, (): -0.5})([[1, 1, -1]]).tolist()
    [-1]
    """
    inputs = [check_count("An input of a term", index) for term in terms for index in term]
    if not inputs:
        raise InputError("The polynomial has no inputs, so it is constant.")
    degree = max(inputs) + 1
    check_count("The number of inputs of a polynomial", degree, most=MAX_TABULATED)
    if sum(abs(c) for c in terms.values() if math.isfinite(c)) > 1e300:
        raise InputError("The polynomial's coefficients are too large to add up. Scale them down.")
    values = np.zeros(2**degree)
    for term, coefficient in terms.items():
        if not math.isfinite(coefficient):
            raise InputError(f"The coefficient of term {term} is {coefficient}.")
        mask = sum(1 << index for index in set(term) if term.count(index) % 2)
        values[mask] += coefficient * (-1) ** mask.bit_count()
    scale = np.abs(values).sum()
    # The transform evaluates every point at once; the signs convert between its two conventions.
    flips = 1 - 2.0 * (np.bitwise_count(np.arange(2**degree)) & 1)
    values = walsh_hadamard(values) * flips * 2**degree
    ties = 1e-12 * scale  # 0.1 + 0.2 − 0.3 is a tie, whatever the rounding.
    return truth_table(values >= -ties, name=name or f"polynomial:{degree}")


def random_polynomial(degree: int, *, order: int = 2, seed: int = 0) -> BooleanFunction:
    """Return the sign of a polynomial with a normal coefficient for each term up to ``order``."""
    check_count("The degree of a random polynomial", degree, least=1, most=MAX_TABULATED)
    check_count("The order of a random polynomial", order, least=1, most=min(degree, 6))
    terms = [term for size in range(1, order + 1) for term in combinations(range(degree), size)]
    coefficients = stream(check_count("seed", seed), "polynomial").standard_normal(len(terms))
    name = f"polynomial:{degree},order={order},seed={seed}"
    return polynomial_threshold(dict(zip(terms, coefficients, strict=True)), name=name)


def truth_table(
    values: Sequence[int] | NDArray[Any], *, name: str | None = None
) -> BooleanFunction:
    """Return the function with these 2ᵈ values, in the order of `shortcutlab.theory.cube`."""
    table = np.array(values)
    if table.ndim != 1 or table.size < 2 or table.size.bit_count() != 1:
        raise InputError(f"A truth table has 2, 4, 8, … values, not {table.size}.")
    degree = table.size.bit_length() - 1
    check_count("The degree of a truth table", degree, most=MAX_TABULATED)
    return BooleanFunction(_LookUp(table), degree, name=name or f"table of {degree} inputs")


def random_table(degree: int, *, seed: int = 0) -> BooleanFunction:
    """Return a random function that is +1 on exactly half of its inputs."""
    check_count("The degree of a random table", degree, least=1, most=MAX_TABULATED)
    values = stream(check_count("seed", seed), "table").permutation(2**degree) % 2
    return truth_table(values.astype(bool), name=f"random:{degree},seed={seed}")


def _product(x: Signs) -> ArrayLike:
    return np.asarray(x.prod(axis=1))


def _vote(x: Signs) -> ArrayLike:
    return np.asarray(x.sum(axis=1) >= 0)


def _prefix_vote(x: Signs) -> ArrayLike:
    return _vote(x.cumprod(axis=1))


def _vote_share(family: str, degree: int) -> float:
    """Return P(a sum of signs ≥ 0). The prefix products of uniform signs are uniform signs too."""
    count = check_count(f"The degree of {family}", degree, least=1, most=MAX_INPUTS)
    ties: float = 0 if count % 2 else math.comb(count, count // 2) / 2**count
    return (1 + ties) / 2


class _LookUp:
    def __init__(self, table: NDArray[Any]) -> None:
        self.table = table

    def __call__(self, x: Signs) -> ArrayLike:
        return np.asarray(self.table[PackedSigns.pack(x).words[:, 0]])
