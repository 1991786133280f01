"""The mathematics of both sources, as plain functions of numbers and arrays."""

from shortcutlab.theory.activations import TaylorCoefficients, taylor_coefficients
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
    "perceptron_flow",
    "perceptron_gradient",
    "reference_classifiers",
    "taylor_coefficients",
]
