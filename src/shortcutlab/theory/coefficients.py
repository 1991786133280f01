"""Fourier coefficients in closed form: of majority, of staircases, and of a task's label."""

from collections.abc import Iterable
from fractions import Fraction
from math import comb

import numpy as np
from numpy.typing import ArrayLike

from shortcutlab._core.errors import InputError, check_count
from shortcutlab.theory.fourier import signs_on_a_cube, walsh_hadamard
from shortcutlab.theory.groups import Law, group_masses
from shortcutlab.theory.limits import MAX_INPUTS


def majority_coefficient(n: int, degree: int) -> float:
    """Return ξ_k(n), the coefficient of the majority of ``n`` signs on any ``degree`` of them.

    For odd n it is 0 at even k, and at k = 2j + 1

        (−1)ʲ C((n−1)/2, j) / C(n−1, 2j) × C(n−1, (n−1)/2) / 2ⁿ⁻¹.

    For even n a tie counts as +1, which gives ξ_k(n+1) + ξ_{k+1}(n+1). The arithmetic is in whole
    numbers, so the result is correctly rounded for any n. Its size falls as n^(−k/2), and rises
    again past the middle degree.

    >>> majority_coefficient(n=5, degree=3)
    -0.125
    """
    n = check_count("n", n, least=1, most=MAX_INPUTS)
    degree = check_count("degree", degree, most=n)
    if n % 2 == 0:
        n, degree = n + 1, degree | 1  # The term of even degree is 0.
    if degree % 2 == 0:
        return 0.0
    half, j = n // 2, degree // 2
    sign = -1 if j % 2 else 1
    return float(Fraction(sign * comb(half, j) * comb(n - 1, half), comb(n - 1, 2 * j) << n - 1))


def staircase_coefficient(degree: int, term: Iterable[int]) -> float:
    """Return the threshold staircase's coefficient on the inputs ``term``, counted from 0.

    The staircase is the majority of its prefix products. A term is the product of one prefix for
    each place where it starts or stops, so every prefix has the same coefficient, ξ_1(degree).

    >>> staircase_coefficient(7, [0, 1, 2]), staircase_coefficient(4, [])
    (0.3125, 0.375)
    """
    inputs = _term(term, check_count("degree", degree, least=1, most=MAX_INPUTS))
    edges = sum((i in inputs) != (i + 1 in inputs) for i in range(degree))
    return majority_coefficient(degree, edges)


def label_coefficient(
    core: ArrayLike,
    spurious: ArrayLike,
    term: Iterable[int],
    *,
    strength: float,
    law: Law = "conditional",
) -> float:
    """Return E[y ∏_{j∈term} x_j] on a Boolean task, also for biased features.

    ``core`` and ``spurious`` are each feature's values on its own `cube`. Inputs are counted from 0
    over the core block and then the spurious one; any past those are noise. If either feature is
    unbiased, the conditional law gives f̂_c + (2λ − 1) f̂_s (Qiu et al., lemma A.3).

    >>> round(label_coefficient([-1, 1], [-1, 1], [1], strength=0.9), 12)
    0.8
    """
    tables = signs_on_a_cube("core", core), signs_on_a_cube("spurious", spurious)
    core_share, spurious_share = (float(np.mean(table > 0)) for table in tables)
    masses = group_masses(
        strength=strength, core_share=core_share, spurious_share=spurious_share, law=law
    )
    position, means, signs = sum(1 << j for j in _term(term, MAX_INPUTS)), [], np.array([-1, 1])
    for table in tables:
        position, own = divmod(position, len(table))
        # The mean of this block's part of the term, given that its feature is −1 or +1.
        means.append(((own == 0) + signs * walsh_hadamard(table)[own]) / (1 + signs * table.mean()))
    return 0.0 if position else float(signs * means[0] @ masses @ means[1])


def _term(term: Iterable[int], inputs: int) -> set[int]:
    listed = [check_count("An input of the term", j, most=inputs - 1) for j in term]
    if len(set(listed)) < len(listed):
        raise InputError(f"A term lists each input once, not {listed}.")
    return set(listed)
