"""Smooth activations: their values, slopes and power series at zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shortcutlab._core.errors import InputError, check_choice, check_count
from shortcutlab.stats.metrics import Floats

MAX_ORDER = 100
_KINKED = ("relu", "leaky-relu", "leaky_relu", "elu", "selu", "hardtanh", "softsign")


@dataclass(frozen=True)
class TaylorCoefficients:
    """The coefficients of z⁰, z¹, … in three series, each of shape (order + 1,).

    Attributes:
        value: Of σ. The β_k of Refinetti et al. (2023).
        slope: Of σ'. Item k is their ``β̃_{k+1} = (k+1) β_{k+1}``.
        product: Of σσ'. Their γ_k.
    """

    value: Floats
    slope: Floats
    product: Floats


@dataclass(frozen=True)
class Activation:
    at: Callable[[Floats], tuple[Floats, Floats]]  # The value and the slope.
    series: Callable[[int], Floats]  # So many coefficients.


def taylor_coefficients(activation: str = "tanh", *, order: int = 5) -> TaylorCoefficients:
    """Return the power series of an activation at zero, up to z^order, by exact recurrences.

    The activations are ``tanh``, ``erf`` (which is erf(z/√2)), ``logistic`` or ``sigmoid``,
    ``softplus``, ``silu``, ``gelu``, ``mish`` and ``linear``.

    >>> taylor_coefficients("tanh", order=3).product.round(3)
    array([ 0.   ,  1.   ,  0.   , -1.333])
    """
    terms = check_count("order", order, most=MAX_ORDER) + 1
    value = find_activation(activation).series(terms + 1)
    slope = _derivative(value)
    return TaylorCoefficients(value[:terms], slope, np.convolve(value, slope)[:terms])


def find_activation(name: str) -> Activation:
    if name in _KINKED:
        raise InputError(
            f"{name} is not smooth, so no Taylor series describes it. "
            "Try softplus, gelu or silu, which have the shape of a rounded ReLU."
        )
    check_choice("activation", name, _ACTIVATIONS)
    return _ACTIVATIONS[name]


def _derivative(series: Floats) -> Floats:
    return series[1:] * np.arange(1, len(series))


def _times_z(series: Floats) -> Floats:
    return np.append(0.0, series[:-1])


def _constant(terms: int, value: float = 1.0) -> Floats:
    return np.append(value, np.zeros(terms - 1))


def _z(terms: int) -> Floats:
    return _times_z(_constant(terms))


def _tanh_of(inner: Floats) -> Floats:
    """Return the series of t = tanh(s) from that of s, term by term from t' = (1 − t²) s'."""
    series, rate = _constant(len(inner), math.tanh(inner[0])), _derivative(inner)
    for power in range(len(rate)):
        flatness = _constant(len(inner)) - np.convolve(series, series)[: len(inner)]
        series[power + 1] = np.convolve(flatness, rate)[power] / (power + 1)
    return series


def _logistic_series(terms: int) -> Floats:
    return (_constant(terms) + _tanh_of(_z(terms) / 2)) / 2


def _softplus_series(terms: int) -> Floats:
    return np.append(math.log(2), _logistic_series(terms)[:-1] / np.arange(1, terms))


def _erf_series(terms: int) -> Floats:
    series = np.zeros(terms)
    for half in range(terms // 2):
        series[2 * half + 1] = (-0.5) ** half / math.factorial(half) / (2 * half + 1)
    return series * math.sqrt(2 / math.pi)


def _tanh(z: Floats) -> tuple[Floats, Floats]:
    value = np.tanh(z)
    return value, 1 - value**2


def _erf(z: Floats) -> tuple[Floats, Floats]:
    from scipy.special import erf

    return erf(z / math.sqrt(2)), math.sqrt(2 / math.pi) * np.exp(-(z**2) / 2)


def _logistic(z: Floats) -> tuple[Floats, Floats]:
    value, slope = _tanh(z / 2)
    return (1 + value) / 2, slope / 4


def _softplus(z: Floats) -> tuple[Floats, Floats]:
    return np.logaddexp(0, z), _logistic(z)[0]


def _silu(z: Floats) -> tuple[Floats, Floats]:
    gate, slope = _logistic(z)
    return z * gate, gate + z * slope


def _gelu(z: Floats) -> tuple[Floats, Floats]:
    value, slope = _erf(z)
    return z * (1 + value) / 2, (1 + value + z * slope) / 2


def _mish(z: Floats) -> tuple[Floats, Floats]:
    inner, inner_slope = _softplus(z)
    gate, slope = _tanh(inner)
    return z * gate, gate + z * slope * inner_slope


_ACTIVATIONS = {
    "tanh": Activation(_tanh, lambda terms: _tanh_of(_z(terms))),
    "erf": Activation(_erf, _erf_series),
    "logistic": Activation(_logistic, _logistic_series),
    "sigmoid": Activation(_logistic, _logistic_series),
    "softplus": Activation(_softplus, _softplus_series),
    "silu": Activation(_silu, lambda terms: _times_z(_logistic_series(terms))),
    "gelu": Activation(_gelu, lambda terms: _times_z(_constant(terms) + _erf_series(terms)) / 2),
    "mish": Activation(_mish, lambda terms: _times_z(_tanh_of(_softplus_series(terms)))),
    "linear": Activation(lambda z: (z, np.ones_like(z)), _z),
}
