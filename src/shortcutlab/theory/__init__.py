"""The mathematics of both sources, as plain functions of numbers and arrays."""

from shortcutlab.theory.activations import TaylorCoefficients, taylor_coefficients
from shortcutlab.theory.coefficients import (
    label_coefficient,
    majority_coefficient,
    staircase_coefficient,
)
from shortcutlab.theory.fourier import cube, walsh_hadamard
from shortcutlab.theory.gradients import (
    FourierGaps,
    fourier_gaps,
    initial_gradient,
    is_dead_to_core,
    neuron_gradient,
)
from shortcutlab.theory.groups import group_masses
from shortcutlab.theory.layerwise import ReluNetwork, layerwise_step, relu_parity, train_layerwise
from shortcutlab.theory.margins import (
    bayes_spurious_logit,
    optimal_spurious_margin,
    slow_down,
    spurious_only_loss,
)
from shortcutlab.theory.perceptron import (
    Flow,
    perceptron_flow,
    perceptron_gradient,
    reference_classifiers,
)
from shortcutlab.theory.rectangles import Rectangles

__all__ = [
    "Flow",
    "FourierGaps",
    "Rectangles",
    "ReluNetwork",
    "TaylorCoefficients",
    "bayes_spurious_logit",
    "cube",
    "fourier_gaps",
    "group_masses",
    "initial_gradient",
    "is_dead_to_core",
    "label_coefficient",
    "layerwise_step",
    "majority_coefficient",
    "neuron_gradient",
    "optimal_spurious_margin",
    "perceptron_flow",
    "perceptron_gradient",
    "reference_classifiers",
    "relu_parity",
    "slow_down",
    "spurious_only_loss",
    "staircase_coefficient",
    "taylor_coefficients",
    "train_layerwise",
    "walsh_hadamard",
]
