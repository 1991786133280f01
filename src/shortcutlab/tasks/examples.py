"""Row-aligned inputs, labels and attributes: what every task makes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shortcutlab._core.errors import InputError, require
from shortcutlab.stats.metrics import Codes

if TYPE_CHECKING:
    from shortcutlab.tasks.dataset import ExamplesDataset

RowIndex = slice | Codes


class Inputs(Protocol):
    """A NumPy array of inputs, or a compact store that becomes one with `numpy.asarray`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Any: ...

    def __array__(self) -> NDArray[Any]: ...


def decode(x: Inputs) -> NDArray[Any]:
    """Return inputs as a network takes them: float32, with 8-bit pixels scaled to [0, 1].

    64-bit integers are token numbers, and stay as they are.
    """
    array = np.asarray(x)
    if array.dtype == np.uint8:
        return np.asarray(np.divide(array, 255, dtype=np.float32))
    return array if array.dtype == np.int64 else array.astype(np.float32, copy=False)


def as_inputs(x: NDArray[Any]) -> NDArray[Any]:
    """Return a user's numbers as float32, but for 8-bit pixels, which stay as they are."""
    if x.dtype.kind not in "biuf" or x.ndim < 2:
        raise InputError(
            f"Inputs must be numbers of shape (rows, columns, …), not {x.dtype} of shape {x.shape}."
        )
    return x if x.dtype == np.uint8 and x.ndim > 2 else x.astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs ``x``, labels ``y`` in 0…K−1 and attributes in 0…A−1, one row each.

    A row's group is its (label, attribute) pair. ``x`` may be stored compactly, as bits or 8-bit
    pixels; `inputs` always gives the array that a network takes.
    """

    x: Inputs
    y: Codes
    attribute: Codes

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) == len(self.attribute):
            raise InputError(
                f"x, y and attribute must have equally many rows, not {len(self.x):,}, "
                f"{len(self.y):,} and {len(self.attribute):,}."
            )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: RowIndex) -> "Examples":
        """Return the examples at a slice, an array of row numbers or a mask."""
        return Examples(self.x[rows], self.y[rows], self.attribute[rows])

    def inputs(self, rows: RowIndex = slice(None)) -> NDArray[Any]:
        """Return ``x``, or some rows of it, as float32. Images have their channels first."""
        return decode(self.x[rows])

    def dataset(self) -> "ExamplesDataset":
        """Return a PyTorch dataset of ``(x, y, attribute)``."""
        require("torch", extra="torch", purpose="A PyTorch dataset")
        from shortcutlab.tasks.dataset import ExamplesDataset

        return ExamplesDataset(self)
