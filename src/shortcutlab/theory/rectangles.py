"""Two rectangles: data on which means, covariances and higher cumulants each point elsewhere."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import stream
from shortcutlab.moments import inputs
from shortcutlab.stats.metrics import Floats
from shortcutlab.theory.limits import MAX_ENTRIES
from shortcutlab.theory.perceptron import Flow, as_vector, perceptron_flow, reference_classifiers

_NODES = {2: 96, 3: 32, 4: 16}  # Quadrature nodes along each axis, by dimension.


@dataclass(frozen=True)
class Rectangles:
    """x = y·centre + e, with y = ±1 equally likely and each eᵢ uniform on ±half_widthsᵢ.

    There are 2 to 4 dimensions, and the first axis must separate the classes. The data are modelled
    on those of Refinetti et al. (2023), with numbers of our own.

    >>> data = Rectangles()
    >>> {name: round(data.error(w), 4) for name, w in data.classifiers().items()}
    {'naive': 0.1744, 'discriminant': 0.0045, 'corrected': 0.0006, 'oracle': 0.0}
    """

    centre: tuple[float, ...] = (0.55, 1.0)
    half_widths: tuple[float, ...] = (0.5, 2.0)

    def __post_init__(self) -> None:
        width = len(inputs.as_rows("centre", self.centre))
        check_count("The length of centre", width, least=min(_NODES), most=max(_NODES))
        for name in ("centre", "half_widths"):
            vector = as_vector(name, getattr(self, name), width)
            object.__setattr__(self, name, tuple(vector.tolist()))
        if min(self.half_widths) <= 0:
            raise InputError(f"half_widths must be positive, not {self.half_widths}.")
        if self.centre[0] < self.half_widths[0]:
            raise InputError(
                f"The first axis must separate the classes: centre[0] is {self.centre[0]:g}, "
                f"and must be at least half_widths[0], {self.half_widths[0]:g}."
            )

    def sample(self, count: int, *, seed: int = 0) -> tuple[Floats, NDArray[np.int64]]:
        """Draw rows of shape (count, D), and their labels ±1."""
        rng = stream(check_count("seed", seed), "rectangles")
        count = check_count("count", count, least=1, most=MAX_ENTRIES // len(self.centre))
        y = 2 * rng.integers(2, size=count) - 1
        noise = rng.uniform(-1, 1, (count, len(self.centre))) * self.half_widths
        return np.outer(y, self.centre) + noise, y

    def classifiers(self, *, correction: float = 1.0) -> dict[str, Floats]:
        """Return the population's `reference_classifiers`, and the ``oracle``: the first axis."""
        x, y, weights = self._quadrature()
        found = reference_classifiers(x, y, weights=weights, correction=correction)
        return {**found, "oracle": np.eye(len(self.centre))[0]}

    def flow(self, times: ArrayLike, *, activation: str = "tanh", order: int | None = None) -> Flow:
        """Return the `perceptron_flow` from zero on the population, by quadrature."""
        x, y, weights = self._quadrature()
        return perceptron_flow(x, y, times, activation=activation, order=order, weights=weights)

    def angle(self, w: ArrayLike) -> Floats:
        """Return the angle in degrees between the oracle and each ``w``, of shape (..., D)."""
        vectors = np.asarray(w, np.float64)
        if vectors.shape[-1:] != (len(self.centre),):
            raise InputError(f"w must have shape (..., {len(self.centre)}), not {vectors.shape}.")
        aside = np.linalg.norm(vectors[..., 1:], axis=-1)
        return np.asarray(np.degrees(np.arctan2(aside, vectors[..., 0])))[()]

    def error(self, w: ArrayLike) -> float:
        """Return the exact share of the population that sign(w·x) gets wrong."""
        vector = as_vector("w", w, len(self.centre))
        # The distribution function of a sum of uniforms, whose terms cancel unless kept exact.
        reaches = [Fraction(reach) for reach in np.abs(vector) * self.half_widths if reach]
        if not reaches:
            return 0.5
        margin, total = Fraction(float(vector @ self.centre)), Fraction(0)
        for signs in itertools.product((1, -1), repeat=len(reaches)):
            corner = sum(sign * reach for sign, reach in zip(signs, reaches, strict=True))
            total += math.prod(signs) * max(corner - margin, Fraction(0)) ** len(reaches)
        return float(total / math.factorial(len(reaches)) / math.prod(2 * r for r in reaches))

    def _quadrature(self) -> tuple[Floats, Floats, Floats]:
        width = len(self.centre)
        nodes, masses = np.polynomial.legendre.leggauss(_NODES[width])
        grid = np.indices((len(nodes),) * width).reshape(width, -1).T
        plus, weights = nodes[grid] * self.half_widths + self.centre, masses[grid].prod(axis=1)
        return np.vstack([plus, -plus]), np.repeat([1.0, -1.0], len(plus)), np.tile(weights, 2)
