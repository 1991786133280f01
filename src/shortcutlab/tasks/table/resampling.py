"""Split rows by group, and thin them until the attribute has a chosen strength."""

from collections.abc import Sequence

import numpy as np

from shortcutlab._core.errors import InputError
from shortcutlab.stats.metrics import Codes, Floats


def usual_attributes(counts: Codes | Floats) -> Codes:
    """Return the attribute value that goes with each class, from counts by [label, attribute].

    It is the value that the class has most in excess of the average class. With as many values as
    classes, no two classes get the same one.
    """
    shares = counts / counts.sum(axis=1, keepdims=True)
    if counts.shape[0] != counts.shape[1]:
        return np.asarray((shares - shares.mean(axis=0)).argmax(axis=1))
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(shares, maximize=True)[1])


def counts_at_strength(
    counts: Codes, usual: Codes, strength: float, class_names: Sequence[str]
) -> Codes:
    """Return the largest group sizes within ``counts`` that have the given strength.

    A share ``strength`` of each class has its usual attribute. Classes keep their shares, and a
    class's other groups keep their proportions.
    """
    agrees = np.arange(counts.shape[1]) == usual[:, None]
    others = np.where(agrees, 0, counts)
    for name, own, rest in zip(class_names, counts[agrees], others.sum(axis=1), strict=True):
        if (strength > 0 and not own) or (strength < 1 and not rest):
            raise InputError(
                f"strength {strength:g} cannot be reached: class {name!r} has no rows "
                f"{'without' if own else 'with'} its usual attribute."
            )
    within = others / others.sum(axis=1, keepdims=True).clip(min=1)
    masses = np.where(agrees, strength, (1 - strength) * within) * counts.sum(axis=1, keepdims=True)
    scarcest = (masses / counts.clip(min=1)).max()
    return np.asarray(np.rint(masses / scarcest), dtype=np.intp)
