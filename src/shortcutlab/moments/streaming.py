"""Class means and covariances, a batch at a time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shortcutlab._core.errors import InputError, suggest
from shortcutlab.moments import inputs
from shortcutlab.moments.covariance import check_shrinkage, mean_of, scatter, shrink
from shortcutlab.stats.metrics import Floats


@dataclass
class _Totals:
    count: int
    mean: Floats
    scatter: Floats

    def absorb(self, other: "_Totals") -> None:
        """Merge by the update of Chan, Golub and LeVeque, which never subtracts large sums."""
        count = self.count + other.count
        gap = other.mean - self.mean
        self.scatter += other.scatter
        self.scatter += np.outer(gap, gap) * (self.count * other.count / count)
        self.mean = self.mean + gap * (other.count / count)
        self.count = count


class ClassMoments:
    """The mean and covariance of each class, accumulated in float64 over any number of batches.

    ``x`` has shape (rows, ...) with D numbers a row, at most 8,192, and ``y`` holds a label for
    each row. Memory is 8 D² bytes a class, however many rows go by.

    >>> stats = ClassMoments([[0, 0], [2, 2]], ["cat", "cat"])
    >>> stats.update([[4, 1], [9, 9]], ["cat", "dog"]).mean("cat")
    array([2., 1.])
    >>> stats.covariance("cat")
    array([[4., 1.],
           [1., 1.]])
    """

    def __init__(self, x: ArrayLike | None = None, y: ArrayLike | None = None) -> None:
        self._totals: dict[Any, _Totals] = {}
        self._shape: tuple[int, ...] | None = None
        if (x is None) != (y is None):
            raise InputError("Give both x and y, or neither and then call update.")
        if x is not None and y is not None:
            self.update(x, y)

    def update(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Take in one more batch. It need not hold every class."""
        array = inputs.as_rows("x", x, least=0)
        rows = inputs.flat(array)
        if self._shape is not None:
            inputs.check_same_shape("x", array, self._shape, "earlier batches")
        remedy = "Clone and graft work on wider data without forming it."
        inputs.check_entries("A covariance", rows.shape[1], 2, remedy)
        classes = inputs.rows_by_class(y, len(rows))
        if len({isinstance(label, str) for label in (*classes, *self._totals)}) > 1:
            raise InputError("y is text in one batch and numbers in another. Use one or the other.")
        self._shape = array.shape[1:]
        for label, positions in classes.items():
            members = rows[positions]
            mean = mean_of(members)
            batch = _Totals(len(members), mean, scatter(members, mean))
            if label in self._totals:
                self._totals[label].absorb(batch)
            else:
                self._totals[label] = batch
        return self

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, ascending."""
        return sorted(self._totals)

    def count(self, label: Any) -> int:
        """Return the number of rows seen of a class."""
        return self._of(label).count

    def mean(self, label: Any) -> Floats:
        """Return a class's mean, in the shape of one row."""
        return self._of(label).mean.reshape(self._shape or ()).copy()

    def covariance(self, label: Any, *, shrinkage: bool | float = False) -> Floats:
        """Return a class's unbiased covariance S, of shape (D, D).

        A ``shrinkage`` s from 0 to 1 gives (1 − s) S + s (tr S / D) I, which has full rank even
        with fewer rows than dimensions. ``True`` chooses s from the data, as Belrose et al. (2024)
        do: (tr² S / n) / (‖S‖² − tr² S / D), at most 1.
        """
        totals = self._of(label)
        inputs.check_two_rows(label, totals.count)
        matrix = totals.scatter / (totals.count - 1)
        shrink(matrix, check_shrinkage(shrinkage), totals.count, len(matrix))
        return matrix

    def _of(self, label: Any) -> _Totals:
        if label not in self._totals:
            hint = suggest(label, self.classes) if self._totals else "Call update first."
            raise InputError(f"No row of class {label!r} has been seen. {hint}")
        return self._totals[label]
