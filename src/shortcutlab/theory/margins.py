"""What the loss makes of a spurious feature once the network can compute it (Qiu et al., §4).

The network's margin is taken to be h = γ_c f_c + γ_s f_s, and φ is the logistic function.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, check_fraction
from shortcutlab.theory.groups import Law, group_masses


def bayes_spurious_logit(
    *,
    strength: float,
    core_share: float = 0.5,
    spurious_share: float = 0.5,
    law: Law = "conditional",
) -> NDArray[np.float64]:
    """Return the best logit of a model that sees only the spurious feature, at f_s = −1 and +1.

    For an unbiased core it is f_s logit λ (lemma 2). A biased one adds an offset, which the lemma
    leaves out. The arguments are those of `group_masses`.

    >>> bayes_spurious_logit(strength=0.9).round(3).tolist()
    [-2.197, 2.197]
    """
    masses = group_masses(
        strength=strength, core_share=core_share, spurious_share=spurious_share, law=law
    )
    with np.errstate(divide="ignore"):  # At strength 0 or 1 the logit is infinite.
        return np.asarray(np.log(masses[1]) - np.log(masses[0]))


def spurious_only_loss(*, strength: float) -> float:
    """Return the least loss −2 ln φ(yh) without the core feature: twice the entropy of λ, in nats.

    >>> round(spurious_only_loss(strength=0.9), 4)
    0.6502
    """
    strength = check_fraction("strength", strength)
    return -2 * sum(share * math.log(share) for share in (strength, 1 - strength) if share)


def optimal_spurious_margin(*, strength: float, core_margin: float) -> float:
    """Return the γ_s that minimises the loss beside a core margin γ_c, for unbiased features:

        ½ logit λ + asinh((2λ − 1) e^(−γ_c) / (2 √(λ (1 − λ)))).

    It falls from logit λ to half of that as γ_c grows, and not to 0 as the paper says: the loss
    never drives the shortcut out.

    >>> round(optimal_spurious_margin(strength=0.9, core_margin=1.0), 4)
    1.5713
    """
    strength = check_fraction("strength", strength)
    if not core_margin >= 0:
        raise InputError(f"core_margin must be at least 0, not {core_margin!r}.")
    if strength in (0, 1):
        return math.copysign(math.inf, strength - 0.5)
    pull = (2 * strength - 1) * math.exp(-core_margin) / (2 * math.sqrt(strength * (1 - strength)))
    return (math.log(strength) - math.log1p(-strength)) / 2 + math.asinh(pull)


def slow_down(*, strength: float, core_margin: float = 0.0) -> float:
    """Return the gradient on γ_c at the optimal γ_s, relative to that at strength ½.

    It is 2λ φ(−γ_c − γ_s) / φ(−γ_c). Before the core feature is learned that is 4λ(1 − λ)
    (lemma 3), and it rises to 2 √(λ (1 − λ)).

    >>> round(slow_down(strength=0.9), 4), round(slow_down(strength=0.9, core_margin=50), 4)
    (0.36, 0.6)
    """
    spurious = optimal_spurious_margin(strength=strength, core_margin=core_margin)
    if math.isinf(spurious):
        return 0.0
    doubt = math.exp(-core_margin)  # Dividing through by e^γ_c keeps every term in range.
    return 2 * strength * (doubt + 1) / (doubt + math.exp(spurious))
