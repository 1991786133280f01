"""Clones: synthetic data that keep some of each class's statistics, and nothing else."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shortcutlab._core.errors import InputError, check_choice, check_count, suggest
from shortcutlab._core.randomness import stream
from shortcutlab.moments import inputs, samplers
from shortcutlab.moments.covariance import Gaussian, check_shrinkage
from shortcutlab.moments.inputs import Bounds, Box
from shortcutlab.stats.metrics import Floats

CLONE_KINDS = ("isotropic", "maximum-entropy", "independent", "gaussian", "bounded-gaussian")
ALWAYS_BOUNDED = ("maximum-entropy", "bounded-gaussian")


@dataclass(frozen=True)
class Mismatch:
    """How far a sample's moments are from a clone's targets, averaged over classes.

    With target mean m and covariance S, and the sample's m' and S':

    Attributes:
        mean: ‖m' − m‖ / √(tr S), in units of a row's typical distance from its mean.
        variance: ‖diag S' − diag S‖ / ‖diag S‖.
        covariance: ‖S' − S‖ / ‖S‖, in the Frobenius norm.
        mean_by_chance: The ``mean`` error of a perfect sampler with as many rows.
        covariance_by_chance: The ``covariance`` error of a perfect Gaussian sampler with as many.
    """

    mean: float
    variance: float
    covariance: float
    mean_by_chance: float
    covariance_by_chance: float


class Clone:
    """A distribution fitted to each class of ``x``, shape (rows, ...), with labels ``y``.

    Fit it on training rows only, so that nothing of the test rows reaches it.

    Args:
        kind: What is kept of each class.
            ``"isotropic"``: the mean, with Gaussian noise of the class's average variance.
            ``"maximum-entropy"``: the mean alone, which makes it the one first-order clone.
            ``"independent"``: each coordinate's whole distribution, and no correlation.
            ``"gaussian"``: the mean and the full unbiased covariance, across channels too.
            ``"bounded-gaussian"``: the mean and covariance, with every value within the bounds.
        bounds: ``(low, high)``, numbers or arrays in the shape of a row. The two bounded kinds
            default to [0, 1] if the data lie there, [0, 255] for bytes, or else the data's range.
            ``"isotropic"`` and ``"gaussian"`` are clipped only if bounds are given.
        shrinkage: For ``"gaussian"``, as in `ClassMoments.covariance`.

    The Gaussian kinds follow Refinetti et al. (2023), and the others Belrose et al. (2024).

    >>> x = np.random.default_rng(0).random((200, 4, 4))
    >>> fitted = Clone(x, np.arange(200) % 2, kind="gaussian", bounds=(0, 1))
    >>> x2, y2 = fitted.sample(10_000, seed=1)
    >>> round(fitted.mismatch(x2, y2).variance, 1)  # What clipping cost.
    0.1
    """

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        kind: str = "gaussian",
        bounds: Bounds | None = None,
        shrinkage: bool | float = False,
    ) -> None:
        check_choice("kind", kind, CLONE_KINDS)
        shrinkage = check_shrinkage(shrinkage)
        if shrinkage and kind != "gaussian":
            raise InputError(f"shrinkage applies to the kind 'gaussian', not {kind!r}.")
        if bounds is not None and kind == "independent":
            raise InputError(
                "An independent clone reuses the data's values, so it takes no bounds."
            )
        array = inputs.as_rows("x", x)
        classes = inputs.rows_by_class(y, len(array))
        for label, positions in classes.items():
            inputs.check_two_rows(label, len(positions))
        bounded = bounds is not None or kind in ALWAYS_BOUNDED
        box = inputs.as_box(bounds, array) if bounded else None
        self._labels = np.asarray(y).copy()
        self._shape, self._dtype = array.shape[1:], inputs.precision(array)
        self._samplers = {
            label: _fit(kind, inputs.flat(array[positions]), box, shrinkage)
            for label, positions in classes.items()
        }

    def sample(
        self, count: int | None = None, *, labels: ArrayLike | None = None, seed: int = 0
    ) -> tuple[Floats, NDArray[Any]]:
        """Draw rows and their labels.

        By default the labels are those fitted on, in their order. Give other ``labels``, or a
        ``count`` in which the classes keep their proportions as nearly as whole numbers can.
        """
        seed = check_count("seed", seed)
        if count is not None and labels is not None:
            raise InputError("Give count or labels, not both.")
        labels = np.asarray(self._labels if labels is None else labels).copy()
        if count is not None:
            count = check_count("count", count, least=1)
            evenly = (2 * np.arange(count) + 1) * len(labels) // (2 * count)
            labels = stream(seed, "clone", "labels").permutation(np.sort(labels)[evenly])
        classes = inputs.rows_by_class(labels, name="labels")
        rows = np.empty((len(labels), int(np.prod(self._shape))), self._dtype)
        # A class keeps its own stream, or classes drawn one call at a time would share their noise.
        streams = {label: index for index, label in enumerate(self._samplers)}
        for label, positions in classes.items():
            sampler = self._sampler(label)
            rows[positions] = sampler.draw(len(positions), stream(seed, "clone", streams[label]))
        return rows.reshape(len(labels), *self._shape), labels

    def mismatch(self, x: ArrayLike, y: ArrayLike) -> Mismatch:
        """Measure how closely labelled rows, as they are after any clipping, match the targets."""
        array = inputs.as_rows("x", x)
        inputs.check_same_shape("x", array, self._shape, "the clone")
        errors = []
        for label, positions in inputs.rows_by_class(y, len(array)).items():
            inputs.check_two_rows(label, len(positions))
            found = Gaussian.fit(inputs.flat(array[positions]))
            errors.append(_errors(found, self._sampler(label).target, len(positions)))
        return Mismatch(*np.mean(errors, axis=0).tolist())

    def _sampler(self, label: Any) -> samplers.Sampler:
        if label not in self._samplers:
            raise InputError(f"The clone has no class {label!r}. {suggest(label, self._samplers)}")
        return self._samplers[label]


def clone(
    x: ArrayLike,
    y: ArrayLike,
    *,
    kind: str = "gaussian",
    seed: int = 0,
    count: int | None = None,
    bounds: Bounds | None = None,
    shrinkage: bool | float = False,
) -> tuple[Floats, NDArray[Any]]:
    """Fit a `Clone` and draw from it: rows in the shape of ``x``, and their labels.

    >>> x = np.random.default_rng(0).random((6, 8, 8, 3), dtype=np.float32)
    >>> x2, y2 = clone(x, [0, 0, 0, 1, 1, 1], kind="gaussian", seed=0)
    >>> x2.shape, x2.dtype.name, y2
    ((6, 8, 8, 3), 'float32', array([0, 0, 0, 1, 1, 1]))
    """
    return Clone(x, y, kind=kind, bounds=bounds, shrinkage=shrinkage).sample(count, seed=seed)


def _fit(
    kind: str, rows: NDArray[Any], box: Box | None, shrinkage: bool | float
) -> samplers.Sampler:
    if kind == "isotropic":
        return samplers.isotropic(rows, box)
    if kind == "gaussian":
        return samplers.gaussian(rows, box, shrinkage)
    if kind == "independent":
        return samplers.independent(rows)
    assert box is not None
    if kind == "maximum-entropy":
        return samplers.maximum_entropy(rows, box)
    return samplers.bounded_gaussian(rows, box)


def _errors(found: Gaussian, target: Gaussian, count: int) -> list[float]:
    # A class with no spread at all has no scale, so its errors stay absolute.
    radius = float(np.sqrt(target.variance.sum())) or 1.0
    size = target.squared_norm**0.5 or 1.0
    distance = found.squared_norm - 2 * found.inner(target) + target.squared_norm
    variance = np.linalg.norm(found.variance - target.variance)
    return [
        float(np.linalg.norm(found.mean - target.mean)) / radius,
        float(variance / (np.linalg.norm(target.variance) or 1.0)),
        max(distance, 0.0) ** 0.5 / size,
        count**-0.5,
        target.sampling_error(count) / size,
    ]
