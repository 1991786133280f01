"""A parity from ReLUs, and the layer-wise training that finds the spurious one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_count, check_fraction
from shortcutlab._core.randomness import stream
from shortcutlab.theory.coefficients import majority_coefficient
from shortcutlab.theory.gradients import initial_gradient
from shortcutlab.theory.limits import MAX_DRAWS, MAX_ENTRIES, MAX_INPUTS

_BATCH = 64
_ROWS_AT_ONCE = 2**14

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class ReluNetwork:
    """h(x) = Σ_i output_weights[i] ReLU(weights[i]·x + biases[i]). Call it on rows of inputs."""

    weights: Array
    biases: Array
    output_weights: Array

    def hidden(self, x: ArrayLike) -> Array:
        return np.asarray(np.maximum(np.asarray(x) @ self.weights.T + self.biases, 0))

    def __call__(self, x: ArrayLike) -> Array:
        return self.hidden(x) @ self.output_weights


def relu_parity(degree: int) -> ReluNetwork:
    """Return k + 1 neurons that compute the parity of k signs exactly.

    Neuron j has weights of 1, the bias k + 1 − 2j, and the output weight (−1)^(k+j) max(4j, 1). The
    squared norm of those is 1 + 8k(k + 1)(2k + 1)/3, not at most k as lemma B.1 of Qiu et al. says.

    >>> relu_parity(2)([[1, 1], [1, -1], [-1, -1]]).tolist()
    [1.0, -1.0, 1.0]
    """
    degree = check_count("degree", degree, least=1)
    check_count("The number of weights", (degree + 1) * degree, most=MAX_ENTRIES)
    j = np.arange(degree + 1.0)
    output_weights = (-1) ** (degree + j) * np.maximum(4 * j, 1)
    return ReluNetwork(np.ones((degree + 1, degree)), degree + 1 - 2 * j, output_weights)


def layerwise_step(gradient: ArrayLike, *, spurious_degree: int, strength: float) -> Array:
    """Return the first step of layer-wise training, for one neuron or a row of ``gradient`` each.

    Inputs whose gradient is larger in size than the neuron's mean get −g / ((λ − ½) |ξ_{s−1}(n)|),
    which is near ±1 on spurious inputs. The others get 0, and are cut off.
    """
    g = np.asarray(gradient, dtype=np.float64)
    signal = (check_fraction("strength", strength) - 0.5) * abs(
        majority_coefficient(
            g.shape[-1], check_count("spurious_degree", spurious_degree, least=1) - 1
        )
    )
    if signal <= 0:
        raise InputError("Layer-wise training needs a strength above 0.5 and an even degree.")
    return np.where(np.abs(g) > np.abs(g).mean(axis=-1, keepdims=True), -g / signal, 0)


def train_layerwise(
    *,
    core_degree: int,
    spurious_degree: int,
    noise: int,
    strength: float,
    width: int = 32,
    samples: int | None = None,
    steps: int = 2000,
    seed: int = 0,
) -> ReluNetwork:
    """Learn the spurious parity as in theorem 1 of Qiu et al.: one step on layer 1, then layer 2.

    The degrees and ``width`` are even and ``noise`` is odd. Neurons start in pairs that cancel,
    with weights of ±1. The first layer takes one `layerwise_step`, on the gradient of ``samples``
    rows or by default the exact one, and is frozen. The output weights then start from 0 and take
    ``steps`` of SGD, of which the last half are averaged. The paper leaves the step sizes open; the
    second is 2 over the mean squared norm of the first batch's activations.

    >>> network = train_layerwise(core_degree=6, spurious_degree=2, noise=3, strength=0.9)
    >>> round(network([[1] * 11])[0].item())    # logit 0.9 is 2.2
    2
    """
    sizes = {"core_degree": core_degree, "spurious_degree": spurious_degree, "width": width}
    for name, size in {**sizes, "noise + 1": noise + 1}.items():
        if check_count(name, size, least=2) % 2:
            raise InputError(f"{name} must be even, not {size}.")
    check_count("steps", steps, least=2, most=MAX_DRAWS)
    if samples is not None:
        check_count("samples", samples, least=1, most=MAX_DRAWS)
    inputs = core_degree + spurious_degree + noise
    check_count("The number of inputs", inputs, most=MAX_INPUTS)
    check_count("The number of weights", width * inputs, most=MAX_ENTRIES)
    rows = max(_BATCH, min(_ROWS_AT_ONCE, samples or 0))
    check_count("The number of entries in a batch", rows * max(width, inputs), most=MAX_ENTRIES)
    rng = stream(check_count("seed", seed), "layerwise")

    def draw(rows: int) -> tuple[Array, Array]:
        x = rng.choice([-1.0, 1.0], (rows, inputs))
        y, spurious = x[:, :core_degree].prod(axis=1), x[:, core_degree : inputs - noise]
        spurious[:, 0] *= spurious.prod(axis=1) * np.where(rng.random(rows) < strength, y, -y)
        return x, y

    w = np.tile(rng.choice([-1.0, 1.0], (width // 2, inputs)), (2, 1))
    b = np.tile(rng.integers(1 - core_degree, core_degree, width // 2) / core_degree, 2)
    a = np.outer([1, -1], rng.choice([-1.0, 1.0], width // 2)).ravel()
    gradient = np.zeros_like(w)
    if samples is None:
        for i in range(width):
            gradient[i] = initial_gradient(
                w[i],
                core_degree=core_degree,
                spurious_degree=spurious_degree,
                strength=strength,
                bias=b[i],
                output_weight=a[i],
            )
    else:
        for start in range(0, samples, _ROWS_AT_ONCE):
            x, y = draw(min(_ROWS_AT_ONCE, samples - start))
            gradient -= (a * (x @ w.T + b > 0)).T @ (y[:, None] * x) / samples
    step = layerwise_step(gradient, spurious_degree=spurious_degree, strength=strength)
    network = ReluNetwork(np.where(step != 0, w + step, 0), b, np.zeros(width))

    current, rate = np.zeros(width), 0.0
    for done in range(steps):
        x, y = draw(_BATCH)
        hidden = network.hidden(x)
        rate = rate or 2 / np.mean(np.sum(hidden**2, axis=1))
        current += (
            rate * 2 * (y * np.exp(-np.logaddexp(0, y * (hidden @ current)))) @ hidden / _BATCH
        )
        if done >= steps // 2:
            network.output_weights[:] += current / (steps - steps // 2)
    return network
