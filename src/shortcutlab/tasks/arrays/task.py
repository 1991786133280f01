"""A task from inputs and labels alone."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, check_count, check_fraction
from shortcutlab._core.hashing import digest_of
from shortcutlab._core.randomness import stream
from shortcutlab.readers.containers import as_matrix, encode, match_levels
from shortcutlab.stats.groups import balanced_rows
from shortcutlab.stats.metrics import Codes
from shortcutlab.tasks.base import Task
from shortcutlab.tasks.examples import Examples
from shortcutlab.tasks.images.planted import HELD_OUT_SHARE, VALIDATION_SHARE
from shortcutlab.tasks.images.sources import FIT, SCORE, TRAIN, VALIDATION, ImageSource, deal

_MAX_CLASSES = 1000

_Parts = Mapping[str, list[NDArray[Any]]]  # For each part, each class's inputs.


class ArrayTask(Task):
    """Labelled images or rows of numbers, with no spurious feature planted or known.

    Args:
        data: An `ImageSource`, or a pair ``(x, y)`` with ``x`` of shape (rows, columns).
        test: A pair ``(x, y)`` for evaluation, if ``data`` is a pair.
        samples: Train on this many rows, with classes in proportion. The default is all.
        evaluation_rows: The most test rows of each class to evaluate on. The default is all.
        held_out: The share kept for evaluation when there are no test rows.
        validation: The share of the remaining rows that is kept for methods.
        standardise: Give each column of a pair mean 0 and variance 1 on the training rows.
        name: What to call a pair.
        seed: Decides the split.

    >>> task = ArrayTask(ImageSource("digits", [3, 5, 8]))
    >>> task.input_shape, task.group_shape
    ((1, 8, 8), (3, 1))
    """

    attribute_names = ("all",)
    aligned = False

    def __init__(
        self,
        data: ImageSource | tuple[Any, Any],
        *,
        test: tuple[Any, Any] | None = None,
        samples: int | None = None,
        evaluation_rows: int | None = None,
        held_out: float = HELD_OUT_SHARE,
        validation: float = VALIDATION_SHARE,
        standardise: bool = True,
        name: str = "table",
        seed: int = 0,
    ) -> None:
        self.seed = check_count("seed", seed)
        tested = data.test_images if isinstance(data, ImageSource) else test
        if held_out != HELD_OUT_SHARE and tested is not None:
            raise InputError("held_out has no effect when there are test rows. Remove it.")
        self._deals_evaluation_rows = tested is None
        parts: _Parts
        if isinstance(data, ImageSource):
            if test is not None:
                raise InputError("Give test images to the ImageSource, as test_data.")
            if not standardise:
                raise InputError("standardise has no effect on images. Remove it.")
            (parts,) = deal([data], held_out=held_out, validation=validation, seed=seed)
            self.class_names, name = data.class_names, str(data)
        else:
            self.class_names, parts = _deal_rows(data, test, held_out, validation, seed)
            parts = _as_float32(parts, standardise=standardise)
        self._train = _thinned(self._join(parts, TRAIN), samples)
        self._validation = self._join(parts, VALIDATION)
        self._evaluation = _capped(self._join(parts, FIT, SCORE), evaluation_rows)
        self.input_shape = tuple(self._train.x.shape[1:])
        self.description = f"{name}, {len(self._train):,} samples"

    @cached_property
    def train(self) -> Examples:
        return self._train

    @cached_property
    def evaluation(self) -> Examples:
        return self._evaluation

    def validation(self, *, balanced: bool = False) -> Examples:
        held = self._validation
        if len(np.unique(held.y)) < len(self.class_names):
            raise InputError("A class has no validation rows. Raise task.validation.")
        if not balanced:
            return held
        return held.take(balanced_rows(held.y, stream(self.seed, "balanced")).ravel())

    def digest(self) -> str:
        sets = self._train, self._validation, self._evaluation
        return digest_of(self.class_names, self.seed, *(a for s in sets for a in (s.x, s.y)))

    def _join(self, parts: _Parts, *names: str) -> Examples:
        classes = [(code, x) for name in names for code, x in enumerate(parts[name])]
        y = np.concatenate([np.full(len(x), code) for code, x in classes])
        joined = Examples(np.concatenate([x for _, x in classes]), y, np.zeros_like(y))
        return joined.take(stream(self.seed, *names).permutation(len(y)))


LabelledTask = ArrayTask
"""Another name for `ArrayTask`."""


def _thinned(examples: Examples, samples: int | None) -> Examples:
    if samples is None:
        return examples
    classes = len(np.unique(examples.y))
    if check_count("samples", samples, least=classes) > len(examples):
        raise InputError(f"samples is {samples:,}, but only {len(examples):,} rows can train.")
    # Take each class's rows in step with its size, starting with one row of each.
    progress = np.empty(len(examples))
    for code in range(classes):
        members = examples.y == code
        progress[members] = np.linspace(0, 1, members.sum(), endpoint=False)
    return examples.take(np.sort(np.argsort(progress, kind="stable")[:samples]))


def _capped(examples: Examples, most: int | None) -> Examples:
    if most is None:
        return examples
    most = check_count("evaluation_rows", most, least=2)
    kept = [np.flatnonzero(examples.y == code)[:most] for code in np.unique(examples.y)]
    return examples.take(np.sort(np.concatenate(kept)))


def _deal_rows(
    data: tuple[Any, Any],
    test: tuple[Any, Any] | None,
    held_out: float,
    validation: float,
    seed: int,
) -> tuple[tuple[str, ...], _Parts]:
    x, codes, levels = _read_pair(data, "")
    check_count("The number of classes", len(levels), least=2, most=_MAX_CLASSES)
    tested = 0 if test is not None else check_fraction("held_out", held_out)
    shares = np.array([tested, (1 - tested) * check_fraction("validation", validation)])
    parts: dict[str, list[NDArray[Any]]] = {FIT: [], SCORE: [], VALIDATION: [], TRAIN: []}
    for code, level in enumerate(levels.tolist()):
        rows = stream(seed, "split", code).permutation(x[codes == code])
        sizes = np.maximum(np.rint(shares * len(rows)), [2 * (test is None), 0]).astype(int)
        held, kept, train = np.split(rows, np.cumsum(sizes))
        if not len(train):
            raise InputError(
                f"Class {level!r} has only {len(rows)} of the rows, too few to both train and "
                "test on. Add rows to it, or leave it out."
            )
        for part, inputs in zip(parts, (held, held[:0], kept, train), strict=True):
            parts[part].append(inputs)
    if test is not None:
        parts[FIT] = _test_rows(test, levels, x.shape[1])
    return tuple(map(str, levels.tolist())), parts


def _as_float32(parts: _Parts, *, standardise: bool) -> _Parts:
    mean, spread = np.zeros(1), np.ones(1)
    if standardise:
        train = np.concatenate(parts[TRAIN], dtype=np.float64)
        mean, spread = train.mean(axis=0), np.where(np.ptp(train, axis=0) > 0, train.std(axis=0), 1)
    return {
        part: [((rows - mean) / spread).astype(np.float32) for rows in classes]
        for part, classes in parts.items()
    }


def _test_rows(test: tuple[Any, Any], levels: NDArray[Any], width: int) -> list[NDArray[Any]]:
    x, codes, found = _read_pair(test, "the test ")
    if x.shape[1] != width:
        raise InputError(f"The test rows have {x.shape[1]} columns, and the others {width}.")
    known = match_levels(found, levels)
    if (known < 0).any():
        raise InputError(f"The test label {found.tolist()[known.argmin()]!r} is never trained on.")
    return [x[known[codes] == code] for code in range(len(levels))]


def _read_pair(pair: tuple[Any, Any], which: str) -> tuple[NDArray[Any], Codes, NDArray[Any]]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"Give {which}data as a pair (x, y).")
    x, (codes, levels) = as_matrix(pair[0], name=f"{which}x"), encode(pair[1], name=f"{which}y")
    if len(x) != len(codes):
        raise InputError(f"There are {len(x):,} rows in {which}x, but {len(codes):,} in {which}y.")
    return x, codes, levels
