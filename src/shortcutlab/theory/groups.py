"""How much of a Boolean task falls in each group."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, check_choice, check_fraction

Law = Literal["conditional", "label-first"]


def group_masses(
    *,
    strength: float,
    core_share: float = 0.5,
    spurious_share: float = 0.5,
    law: Law = "conditional",
) -> NDArray[np.float64]:
    """Return the exact mass of each group, indexed by [label, attribute] with 0 for −1.

    The shares are the probabilities that each feature is +1 on uniform inputs, and ``strength``
    (λ) is the probability that the two features agree.

    - ``"conditional"``, as Qiu et al. define it: uniform inputs given that the features agree, with
      probability λ, and otherwise given that they differ.
    - ``"label-first"``, as their sampler draws: uniform core inputs, and then spurious inputs that
      agree with the label with probability λ.

    The laws are the same only if the spurious feature is unbiased.

    >>> group_masses(strength=0.9).round(2).tolist()
    [[0.45, 0.05], [0.05, 0.45]]
    """
    check_choice("law", law, get_args(Law))
    strength = check_fraction("strength", strength)
    for name, share in (("core_share", core_share), ("spurious_share", spurious_share)):
        if check_fraction(name, share) in (0, 1):
            raise InputError(f"{name} is {share}, so the feature is constant.")
    agree = np.eye(2, dtype=bool)
    labels = np.array([[1 - core_share], [core_share]])
    if law == "label-first":
        return np.asarray(labels * np.where(agree, strength, 1 - strength))
    uniform = labels * [1 - spurious_share, spurious_share]
    scale = np.where(agree, strength / uniform[agree].sum(), (1 - strength) / uniform[~agree].sum())
    return np.asarray(uniform * scale)
