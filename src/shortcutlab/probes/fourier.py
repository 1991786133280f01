"""The Fourier coefficients of a network on the Boolean cube."""

from collections.abc import Sequence

import numpy as np

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import stream
from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.theory.fourier import cube, walsh_hadamard

MAX_EXACT_INPUTS = 14
_SAMPLED_ROWS = 2**13


class FourierProbe:
    """Coefficients E[h(x) ∏_{j∈S} x_j] on uniform inputs, h being the difference of the two logits.

    Reports ``fourier`` and its standard error ``fourier_error``, one value for each of ``terms``.
    Up to 14 inputs the Walsh–Hadamard transform gives them exactly; beyond, they are means over
    8,192 fixed random inputs.
    """

    def __init__(self, inputs: int, terms: Sequence[Sequence[int]], *, seed: int = 0) -> None:
        check_count("inputs", inputs, least=1)
        self.terms = np.zeros((len(terms), inputs), dtype=bool)
        for row, term in zip(self.terms, terms, strict=True):
            if len(set(term)) < len(term) or not all(0 <= index < inputs for index in term):
                raise InputError(f"A term lists different inputs from 0 to {inputs - 1}: {term}.")
            row[list(term)] = True
        self.exact = inputs <= MAX_EXACT_INPUTS
        if self.exact:
            self._x = cube(inputs).astype(np.float32)
        else:
            signs = np.array([-1, 1], np.float32)
            self._x = stream(seed, "fourier").choice(signs, (_SAMPLED_ROWS, inputs))
            self._characters = np.array([self._x[:, term].prod(axis=1) for term in self.terms])

    def __call__(self, network: Network) -> Reading:
        logits = network.outputs(self._x).logits.astype(np.float64)
        margins = logits[:, 1] - logits[:, 0]
        if self.exact:
            positions = self.terms @ 2 ** np.arange(self.terms.shape[1])
            values = walsh_hadamard(margins)[positions]
            return {"fourier": values, "fourier_error": np.zeros_like(values)}
        products = self._characters * margins
        errors = products.std(axis=1, ddof=1) / np.sqrt(len(margins))
        return {"fourier": products.mean(axis=1), "fourier_error": errors}
