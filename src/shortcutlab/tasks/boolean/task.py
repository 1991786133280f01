"""The Boolean spurious-feature task of Qiu, Kuang and Goel, section 2."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.base import CORE, NOISE, SPURIOUS, Task
from shortcutlab.tasks.boolean.bits import PackedSigns, place, random_words, word_count
from shortcutlab.tasks.boolean.functions import MAX_INPUTS, BooleanFunction
from shortcutlab.tasks.boolean.notation import parse_function
from shortcutlab.tasks.examples import Examples
from shortcutlab.theory.groups import Law, group_masses

MAX_SAMPLES = 50_000_000
_MAX_BITS = 2**34
_EVALUATION_ROWS = 8000
_VALIDATION_ROWS = 10_000


class BooleanTask(Task):
    """Inputs of ±1 in three blocks: core, spurious, noise.

    The label is the core function of its block. The attribute is the spurious function of its
    block, and equals the label with probability ``strength``. Both are 0 for −1 and 1 for +1.

    Args:
        core: A function or its name, such as ``"parity:10"``.
        spurious: Likewise.
        noise: The number of irrelevant inputs.
        strength: The paper's λ, from 0 to 1.
        samples: The size of a fixed training set. Without it, training is online.
        law: How rows are drawn; see `shortcutlab.theory.group_masses`.
        seed: Decides the training, validation and evaluation sets.

    >>> task = BooleanTask(core="staircase:5", spurious="parity:2", noise=3, strength=0.9)
    >>> task.sample(1000).x.shape
    (1000, 10)
    >>> task.group_masses.round(2).tolist()
    [[0.45, 0.05], [0.05, 0.45]]
    """

    class_names = attribute_names = ("-1", "+1")
    sign_inputs = True
    defaults = {  # noqa: RUF012
        "model": {"kind": "mlp"},
        "training": {"steps": 250_000, "optimizer": "sgd"},
        "probes": {"count": 40},
    }

    def __init__(
        self,
        core: BooleanFunction | str,
        spurious: BooleanFunction | str,
        *,
        noise: int = 0,
        strength: float = 0.9,
        samples: int | None = None,
        law: Law = "conditional",
        seed: int = 0,
    ) -> None:
        self.core, self.spurious = _function("core", core), _function("spurious", spurious)
        self.noise, self.seed = check_count("noise", noise), check_count("seed", seed)
        sizes = self.core.degree, self.spurious.degree, self.noise
        self.inputs = check_count("The number of inputs", sum(sizes), most=MAX_INPUTS)
        self.samples = None if samples is None else self._check_rows("samples", samples, least=1)
        self.group_masses = group_masses(
            strength=strength,
            core_share=self.core.positive_share,
            spurious_share=self.spurious.positive_share,
            law=law,
        )
        self.strength, self.law = float(strength), law
        self.input_shape = (self.inputs,)
        self.input_blocks = np.repeat([CORE, SPURIOUS, NOISE], sizes)
        size = "online" if samples is None else f"{samples:,} samples"
        self.description = (
            f"core {self.core.name}, spurious {self.spurious.name}, {noise} noise inputs, "
            f"strength {strength:g}, {size}"
        )

    def sample(self, count: int, *, seed: int | None = None, balanced: bool = False) -> Examples:
        """Return exactly ``count`` fresh rows, with ``x`` a float32 array of ±1.

        ``seed`` defaults to the task's. With ``balanced``, the four groups are equally large.
        """
        self._check_rows("count", count, entry_bits=8)
        rng = stream(self.seed if seed is None else check_count("seed", seed), "sample")
        return _unpacked(self._balanced(count, rng) if balanced else self.draw(count, rng))

    def draw(self, count: int, rng: np.random.Generator) -> Examples:
        edges = np.cumsum(self.group_masses)
        position = rng.random(count) * edges[-1]
        # Crossing the first, second and third edge moves to groups (0, 1), (1, 0) and (1, 1).
        y = position >= edges[1]
        attribute = (position >= edges[0]) ^ y ^ (position >= edges[2])
        return self._in_groups(y.astype(np.int64), attribute.astype(np.int64), rng)

    @cached_property
    def train(self) -> Examples | None:
        return None if self.samples is None else self.draw(self.samples, stream(self.seed, "train"))

    @cached_property
    def evaluation(self) -> Examples:
        return _unpacked(self._balanced(_EVALUATION_ROWS, stream(self.seed, "evaluation")))

    def validation(self, *, balanced: bool = False) -> Examples:
        draw = self._balanced if balanced else self.draw
        return draw(_VALIDATION_ROWS, stream(self.seed, "validation"))

    @cached_property
    def fourier_terms(self) -> Sequence[Sequence[int]]:  # type: ignore[override]
        """The leading terms of the core function, and then of the spurious one."""
        shifted = [[self.core.degree + j for j in term] for term in self.spurious.leading_terms()]
        return [*self.core.leading_terms(), *shifted]

    @property
    def reference_masses(self) -> Floats:
        """The groups' masses on uniform inputs, which are equal only for unbiased functions."""
        core, spurious = self.core.positive_share, self.spurious.positive_share
        return np.outer([1 - core, core], [1 - spurious, spurious])

    def digest(self) -> str:
        functions = self.core.digest(), self.spurious.digest()
        return digest_of(*functions, self.noise, self.strength, self.samples, self.law, self.seed)

    def _balanced(self, count: int, rng: np.random.Generator) -> Examples:
        y, attribute = np.divmod(rng.permutation(count) % 4, 2)
        return self._in_groups(y, attribute, rng)

    def _in_groups(self, y: Codes, attribute: Codes, rng: np.random.Generator) -> Examples:
        """Draw inputs uniformly within each row's group, as both laws do."""
        words = np.zeros((len(y), word_count(self.inputs)), np.uint64)
        place(words, self.core.draw(y, rng), 0)
        place(words, self.spurious.draw(attribute, rng), self.core.degree)
        place(words, random_words(len(y), self.noise, rng), self.inputs - self.noise)
        return Examples(PackedSigns(words, self.inputs), y, attribute)

    def _check_rows(self, name: str, count: int, *, least: int = 0, entry_bits: int = 1) -> int:
        most = min(MAX_SAMPLES, _MAX_BITS // (entry_bits * self.inputs))
        return check_count(name, count, least=least, most=most)


def _function(role: str, function: BooleanFunction | str) -> BooleanFunction:
    if isinstance(function, BooleanFunction):
        return function
    if not isinstance(function, str):
        raise InputError(
            f'{role} must be a name such as "parity:4" or a BooleanFunction, not {function!r}. '
            "Wrap a function of your own as BooleanFunction(function, degree)."
        )
    try:
        return parse_function(function)
    except InputError as error:
        raise InputError(f"{role}: {error}") from error


def _unpacked(examples: Examples) -> Examples:
    return Examples(np.asarray(examples.x), examples.y, examples.attribute)
