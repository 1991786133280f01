"""The statistics of labelled data, order by order: measure them, clone them, graft them.

Arrays go in and come out, and nothing here needs PyTorch. The first axis counts rows, and the
others may have any shape. Statistics are float64. Samples are float64 for float64 input, and
float32 for any other.
"""

from shortcutlab.moments.clones import Clone, Mismatch, clone
from shortcutlab.moments.complexity import Predictability, Profile, complexity_profile
from shortcutlab.moments.cumulants import (
    cumulant,
    cumulants_to_moments,
    k_statistic,
    moment,
    moments_to_cumulants,
)
from shortcutlab.moments.grafts import graft
from shortcutlab.moments.streaming import ClassMoments

__all__ = [
    "ClassMoments",
    "Clone",
    "Mismatch",
    "Predictability",
    "Profile",
    "clone",
    "complexity_profile",
    "cumulant",
    "cumulants_to_moments",
    "graft",
    "k_statistic",
    "moment",
    "moments_to_cumulants",
]
