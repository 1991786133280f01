"""The population gradient on one ReLU neuron, a ReLU(w·x + b), under the loss −2 ln φ(yh).

Inputs are in the order core, spurious, noise. φ is the logistic function.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count, check_fraction
from shortcutlab.stats.groups import group_numbers
from shortcutlab.theory.coefficients import majority_coefficient
from shortcutlab.theory.fourier import cube, signs_on_a_cube
from shortcutlab.theory.groups import Law, group_masses
from shortcutlab.theory.limits import MAX_ENUMERATED, MAX_INPUTS

Vector = NDArray[np.float64]


class FourierGaps(NamedTuple):
    """The gradient on a core input and on a spurious input, each less that on a noise input."""

    core: float
    spurious: float


def initial_gradient(
    weights: ArrayLike,
    *,
    core_degree: int,
    spurious_degree: int,
    strength: float,
    bias: float = 0.0,
    output_weight: float = 1.0,
) -> Vector:
    """Return the gradient on ``weights`` of ±1, for two parities and a network whose output is 0.

    With |b| < 1 the neuron's gate is a majority vote, so the gradient on input j is

        −a w_j [χ_C(w) G(c ∓ 1) + (2λ − 1) χ_S(w) G(s ∓ 1)],

    where G(k) is the gate's coefficient of degree k, and ∓ is minus if j is in that block. This
    extends lemma 1 of Qiu et al. to every size and sign, and needs no enumeration.

    >>> initial_gradient([1] * 7, core_degree=4, spurious_degree=2, strength=0.9)[3:].round(5)
    array([ 0.05625, -0.15625, -0.15625, -0.00625])
    """
    w = np.asarray(weights, dtype=np.float64)
    if w.ndim != 1 or not (np.abs(w) == 1).all() or not abs(bias) < 1:
        raise InputError("This needs a row of weights, each -1 or +1, and a bias between -1 and 1.")
    core = check_count("core_degree", core_degree, least=1, most=len(w) - 1)
    spurious = check_count("spurious_degree", spurious_degree, least=1, most=len(w) - core)
    signal = 2 * check_fraction("strength", strength) - 1

    def gate(degree: int) -> float:
        # With an even number of inputs, a bias of 0 or less turns the ties off: −majority(−x).
        sign = 1 if bias > 0 or degree % 2 else -1
        return (sign * majority_coefficient(len(w), degree) + (degree == 0)) / 2

    total = np.zeros(len(w))
    for start, size, share in ((0, core, 1), (core, spurious, signal)):
        block = slice(start, start + size)
        coefficients = np.full(len(w), gate(size + 1))
        coefficients[block] = gate(size - 1)
        total += share * w[block].prod() * coefficients
    return np.asarray(-output_weight * w * total)


def fourier_gaps(
    *, core_degree: int, spurious_degree: int, noise: int, strength: float
) -> FourierGaps:
    """Return the gaps of lemma 1, for the neuron whose weights and output weight are all 1.

    With even degrees and an odd number n of inputs they are −½ (ξ_{c−1} − ξ_{c+1}) and
    −(λ − ½)(ξ_{s−1} − ξ_{s+1}), ξ being `majority_coefficient`. Their signs alternate with the
    degree, and the core gap can be the larger.

    >>> np.round(fourier_gaps(core_degree=4, spurious_degree=2, noise=1, strength=0.9), 4)
    array([ 0.0625, -0.15  ])
    """
    sizes = {"core_degree": core_degree, "spurious_degree": spurious_degree, "noise": noise}
    inputs = sum(check_count(name, size, least=1) for name, size in sizes.items())
    check_count("The number of inputs", inputs, most=MAX_INPUTS)
    gradient = initial_gradient(
        np.ones(inputs), core_degree=core_degree, spurious_degree=spurious_degree, strength=strength
    )
    return FourierGaps(*(float(gradient[j] - gradient[-1]) for j in (0, core_degree)))


def neuron_gradient(
    weights: ArrayLike,
    *,
    core: ArrayLike,
    spurious: ArrayLike,
    strength: float,
    bias: float = 0.0,
    output_weight: float = 1.0,
    core_margin: float = 0.0,
    spurious_margin: float = 0.0,
    law: Law = "conditional",
) -> Vector:
    """Return the gradient on any ``weights``, by enumerating up to 22 inputs.

    ``core`` and ``spurious`` are each feature's values on its own `cube`, and the network's output
    is ``core_margin`` × f_c + ``spurious_margin`` × f_s.

    >>> neuron_gradient([1, 0.5], core=[-1, 1], spurious=[-1, 1], strength=0.9).round(3)
    array([-0.5, -0.4])
    """
    w = np.asarray(weights, dtype=np.float64)
    inputs = check_count("The number of weights", w.size, most=MAX_ENUMERATED)
    f_c, f_s = signs_on_a_cube("core", core), signs_on_a_cube("spurious", spurious)
    if w.ndim != 1 or len(f_c) * len(f_s) > 2**inputs:
        raise InputError("weights must be a row with an entry for every core and spurious input.")
    masses = group_masses(
        strength=strength,
        core_share=np.mean(f_c > 0).item(),
        spurious_share=np.mean(f_s > 0).item(),
        law=law,
    )
    points = np.arange(2**inputs)
    y, attribute = f_c[points % len(f_c)], f_s[points // len(f_c) % len(f_s)]
    groups = group_numbers(y > 0, attribute > 0, 2)
    density = (masses.ravel() / np.bincount(groups))[groups]
    miss = np.exp(-np.logaddexp(0, y * (core_margin * y + spurious_margin * attribute)))
    x = cube(inputs)
    return np.asarray(-2 * output_weight * (density * miss * y * (x @ w + bias > 0)) @ x)


def is_dead_to_core(weights: ArrayLike, *, spurious_inputs: ArrayLike, bias: float = 0.0) -> bool:
    """Tell whether a neuron's gate depends on ``spurious_inputs`` (counted from 0) alone.

    It does if the other weights' absolute sum is below the least |w_s·x_s + b|. Such a neuron gets
    no gradient towards a core parity of degree 2 or more, while the network's output is
    γ_c f_c + h_s(x_s). Lemma 4 of Qiu et al. compares with the least spurious weight instead, which
    is not enough.

    >>> [is_dead_to_core([0.3, 0.1, 1, 1], spurious_inputs=[2, 3], bias=b) for b in (0, 1)]
    [False, True]
    """
    w = np.asarray(weights, dtype=np.float64)
    spurious = np.isin(np.arange(w.size), spurious_inputs)
    if w.ndim != 1 or spurious.sum() != np.size(spurious_inputs):
        raise InputError(f"spurious_inputs must be different positions from 0 to {w.size - 1}.")
    size = check_count(
        "The number of spurious inputs", int(spurious.sum()), least=1, most=MAX_ENUMERATED
    )
    return bool(np.abs(w[~spurious]).sum() < np.abs(cube(size) @ w[spurious] + bias).min())
