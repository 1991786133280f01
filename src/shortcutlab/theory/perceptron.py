"""One neuron under gradient flow, exactly or seeing only the data's first few moments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from shortcutlab._core.errors import InputError
from shortcutlab.moments import cumulant, inputs
from shortcutlab.moments.cumulants import as_probabilities
from shortcutlab.stats.metrics import Floats
from shortcutlab.theory.activations import find_activation, taylor_coefficients

# A truncated flow has blown up once a row pulls this hard. Targets are ±1, so pulls start near 1.
_BLOWN_UP = 1e8


@dataclass(frozen=True)
class Flow:
    """A path of weights.

    Attributes:
        times: Shape (times,).
        w: Shape (times, D). Rows after a blow-up are NaN.
        diverged_at: The time at which a truncated flow blew up, or ``None``.
    """

    times: Floats
    w: Floats
    diverged_at: float | None


def perceptron_gradient(
    w: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    activation: str = "tanh",
    order: int | None = None,
    weights: ArrayLike | None = None,
) -> Floats:
    """Return the gradient in ``w`` of L = E(σ(h) − y)², where h = w·x/√D.

    Truncated at ``order`` K it is (2/√D) Σ_{k≤K} E[(γ_k − β̃_{k+1} y) h^k x], which involves the
    moments of the data up to order K + 1 and no others (Refinetti et al., 2023).

    Args:
        w: Shape (D,).
        x: Shape (rows, D).
        y: Two classes, as ±1 or 0 and 1. The targets are −1 and +1.
        activation: A name that `taylor_coefficients` knows.
        order: Where to cut the series. ``None`` gives the exact gradient.
        weights: Each row's probability, up to a common factor.

    >>> perceptron_gradient([0.0], [[1.0], [-1.0]], [1, -1], order=0)
    array([-2.])
    """
    rows, signs, chances = _labelled(x, y, weights)
    scaled = rows / np.sqrt(rows.shape[1])
    h = scaled @ as_vector("w", w, rows.shape[1])
    return np.asarray(2 * (chances * _pull(signs, activation, order)(h)) @ scaled)


def perceptron_flow(
    x: ArrayLike,
    y: ArrayLike,
    times: ArrayLike,
    *,
    activation: str = "tanh",
    order: int | None = None,
    weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> Flow:
    """Follow dw/dt = −`perceptron_gradient` from ``start`` (default zero) to rising ``times``.

    Order 0 grows along the difference of the class means, and order 1 settles on the linear
    discriminant. From order 2 on the flow can blow up in finite time, which the result reports.

    >>> perceptron_flow([[2.0], [-2.0]], [1, -1], [100.0], order=1).w.round(6)
    array([[0.5]])
    """
    from scipy.integrate import solve_ivp

    rows, signs, chances = _labelled(x, y, weights)
    width = rows.shape[1]
    scaled, pull = rows / np.sqrt(width), _pull(signs, activation, order)
    initial = np.zeros(width) if start is None else as_vector("start", start, width)
    moments = inputs.as_rows("times", np.atleast_1d(times)).astype(np.float64)
    if moments.ndim != 1 or moments[0] < 0 or (np.diff(moments) <= 0).any() or moments[-1] == 0:
        raise InputError("times must be a rising list of numbers, none negative and not only 0.")

    def blow_up(_: float, w: Floats) -> float:
        return float(_BLOWN_UP - np.abs(pull(scaled @ w)[chances > 0]).max())

    blow_up.terminal = True  # type: ignore[attr-defined]
    solution: Any = solve_ivp(
        lambda _, w: -2 * (chances * pull(scaled @ w)) @ scaled,
        (0, moments[-1]),
        initial,
        method="LSODA",  # Stiff at late times, when the boundary turns slowly.
        t_eval=moments,
        events=[blow_up] if order else [],
        rtol=1e-10,
        atol=1e-12,
    )
    if solution.status < 0:
        raise InputError(f"The flow could not be followed: {solution.message} Try scaling x down.")
    path = np.full((len(moments), width), np.nan)
    path[: len(solution.t)] = np.reshape(solution.y, (width, -1)).T
    return Flow(moments, path, float(solution.t_events[0][0]) if solution.status else None)


def reference_classifiers(
    x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None, correction: float = 1.0
) -> dict[str, Floats]:
    """Return the unit directions of three linear classifiers, each using more of the statistics.

    With m the difference of the class means, and Σ and κ₄ the classes' average covariance and
    fourth cumulant:

    - ``naive`` is m;
    - ``discriminant`` is v ∝ Σ⁻¹m, scaled so that vᵀΣv = 1 (Fisher);
    - ``corrected`` is v − ε Σ⁻¹ κ₄[v, v, v], with ε the ``correction``.

    The last follows the idea of Refinetti et al. (2023), in a form and with a constant of our own.
    Arguments are those of `perceptron_gradient`.

    >>> x = [[1, 3], [3, 1], [2, 3], [2, 1], [-1, -3], [-3, -1], [-2, -3], [-2, -1]]
    >>> reference_classifiers(x, [1, 1, 1, 1, 0, 0, 0, 0])["discriminant"].round(2)
    array([0.83, 0.55])
    """
    rows, signs, chances = _labelled(x, y, weights)
    classes = [(rows[signs == sign], chances[signs == sign]) for sign in (1, -1)]
    if not all(mass.sum() > 0 for _, mass in classes):
        raise InputError("y must hold both classes.")
    means = [cumulant(members, 1, weights=mass) for members, mass in classes]
    covariance = np.mean([cumulant(members, 2, weights=mass) for members, mass in classes], axis=0)
    inverse, gap = np.linalg.pinv(covariance, hermitian=True), means[0] - means[1]
    if not gap @ inverse @ gap > 0:
        raise InputError("The class means do not differ in any direction in which the data vary.")
    fisher = inverse @ gap / np.sqrt(gap @ inverse @ gap)
    skew = np.zeros(len(gap))
    for (members, mass), mean in zip(classes, means, strict=True):
        # κ₄[v, v, v] = E[h³x] − 3 E[h²] E[hx] for centred x, which needs no tensor.
        share, h = mass / mass.sum(), (members - mean) @ fisher
        skew += (share * (h**3 - 3 * (share @ h**2) * h)) @ (members - mean) / 2
    corrected = fisher - correction * inverse @ skew
    directions = {"naive": gap, "discriminant": fisher, "corrected": corrected}
    return {name: vector / np.linalg.norm(vector) for name, vector in directions.items()}


def as_vector(name: str, values: ArrayLike, width: int) -> Floats:
    vector = inputs.as_rows(name, values).astype(np.float64)
    if vector.shape != (width,):
        raise InputError(f"{name} must have shape ({width},), not {vector.shape}.")
    return vector


def _labelled(
    x: ArrayLike, y: ArrayLike, weights: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    rows = inputs.flat(inputs.as_rows("x", x)).astype(np.float64)
    labels = as_vector("y", y, len(rows))
    if not (np.isin(labels, (-1, 1)).all() or np.isin(labels, (0, 1)).all()):
        raise InputError("y must be −1 and 1, or 0 and 1: a perceptron tells two classes apart.")
    return rows, np.where(labels > 0, 1.0, -1.0), as_probabilities(weights, len(rows))


def _pull(signs: Floats, activation: str, order: int | None) -> Callable[[Floats], Floats]:
    """Return the function from each row's h to its (σ(h) − y) σ'(h), exact or truncated."""
    function = find_activation(activation)
    series = None if order is None else taylor_coefficients(activation, order=order)

    def pull(h: Floats) -> Floats:
        if series is None:
            value, slope = function.at(h)
            return np.asarray((value - signs) * slope)
        return np.asarray(polyval(h, series.product) - signs * polyval(h, series.slope))

    return pull
