"""The mathematics of both sources, as plain functions of numbers and arrays."""

from shortcutlab.theory.activations import TaylorCoefficients, taylor_coefficients
from shortcutlab.theory.fourier import cube, walsh_hadamard
from shortcutlab.theory.groups import group_masses
from shortcutlab.theory.perceptron import (
    Flow,
    perceptron_flow,
    perceptron_gradient,
    reference_classifiers,
)
from shortcutlab.theory.rectangles import Rectangles

__all__ = [
    "Flow",
    "Rectangles",
    "TaylorCoefficients",
    "cube",
    "group_masses",
    "perceptron_flow",
    "perceptron_gradient",
    "reference_classifiers",
    "taylor_coefficients",
    "walsh_hadamard",
]
