"""Score many yes-or-no properties at once by how the model's outputs follow them.

The score is a z statistic: the outputs of the rows that have the property, less those expected of
their labels. It only ranks the proposals, and is not the test that confirms them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from shortcutlab.stats.comparison import Sample
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

MAX_CLASSES = 32  # Classes whose outputs are followed: those in the most errors.
MIN_SIDE_ROWS = 5  # On either side of a property, among the search rows.
MIN_Z = 2.5
OWN_SHARE = 0.6  # Of its pull, what a property must keep when better ones are held fixed.
_CLIP = 4.0  # Standard deviations at which an output is clipped.
_UNCHANGED_VARIANCE = 0.8  # A control that leaves this share of the variance changes nothing.
_CONTROL_BINS = 10


@dataclass(frozen=True, eq=False)
class Screen:
    """The search rows, and the residuals that properties are scored against.

    Attributes:
        rows: Their positions among all the rows.
        y: Their labels, as codes.
        residuals: Outputs less their label's mean, of shape (rows, outputs) and variance 1.
    """

    rows: Codes
    y: Codes
    residuals: Floats

    @classmethod
    def of_outputs(cls, sample: Sample, rows: Codes) -> Self:
        """Take each class's prediction as the target and, with equal weight, any score of it."""
        y, predictions = sample.y[rows], sample.predictions[rows]
        wrong = predictions != y
        involved = np.r_[y[wrong], predictions[wrong & (predictions >= 0)]]
        errors = np.bincount(involved, minlength=sample.classes)
        classes = [1] if sample.classes == 2 else np.argsort(-errors, kind="stable")[:MAX_CLASSES]
        outputs: Floats = np.zeros((len(rows), len(classes)))
        for scored in (False, True)[: 1 + (sample.scores is not None)]:
            each = np.column_stack([sample.output(int(k), scored)[rows] for k in classes])
            outputs += _standardised(each, y).clip(-_CLIP, _CLIP)
        for values, is_numeric in sample.controls:
            column = pd.Series(values[rows])
            bins = column.rank(pct=True) * _CONTROL_BINS // 1 if is_numeric else column
            outputs = centred(outputs, pd.factorize(bins * sample.classes + y)[0])
        return cls(rows, y, _standardised(outputs, y))

    def first(self, count: int) -> "Screen":
        """Return a screen of at most ``count`` of the rows, which are in random order."""
        y = self.y[:count]
        return Screen(self.rows[:count], y, centred(self.residuals[:count], y))

    def controlling_for(self, mask: Array) -> "Screen | None":
        """Return a screen with a property regressed out, or None if that changes little."""
        left = centred(self.residuals, 2 * self.y + mask)
        is_changed = (left.var(axis=0) < _UNCHANGED_VARIANCE * self.residuals.var(axis=0)).any()
        return Screen(self.rows, self.y, _standardised(left, self.y)) if is_changed else None

    def with_target(self, values: Array) -> "Screen":
        """Return a screen of the same rows with ``values`` in place of the outputs."""
        return Screen(self.rows, self.y, _standardised(values[:, None], self.y))

    @cached_property
    def members(self) -> Any:
        """A sparse table of shape (rows, labels), with a 1 at each row's label."""
        return indicators(self.y)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.y).clip(1)

    @cached_property
    def _variances(self) -> Floats:
        """Of shape (labels, outputs). A label that hardly varies must not make a z huge."""
        found = self.members.T @ self.residuals**2 / self.sizes[:, None]
        return np.asarray(found.clip(0.25))

    def z_of_totals(self, sums: Floats, counts: Any) -> Floats:
        """Score properties by their sums of `residuals` and their rows of each label."""
        rows = np.asarray(counts.sum(axis=1))
        spread = counts @ self._variances - (counts * counts) @ (self._variances.T / self.sizes).T
        enough = (rows >= MIN_SIDE_ROWS) & (rows <= len(self.y) - MIN_SIDE_ROWS)
        # A variance below 1 means that the label all but decides the property.
        return np.asarray((abs(sums) / np.sqrt(spread.clip(1))).max(axis=1) * enough)

    def totals(self, masks: Any) -> tuple[Floats, Any]:
        """Return the arguments of `z_of_totals` for the columns of a dense or sparse table."""
        return np.asarray(masks.T @ self.residuals), masks.T @ self.members

    def z(self, masks: Any) -> Floats:
        """Score each column of a dense or sparse table of shape (rows, properties)."""
        return self.z_of_totals(*self.totals(masks))


def indicators(codes: Codes, size: int | None = None) -> Any:
    """Return a sparse table with a 1 in each row, at its code."""
    shape = len(codes), size or int(codes.max()) + 1
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=shape)


def centred(values: Array, groups: Codes) -> Floats:
    """Return each row of a table less the mean of its group."""
    means = indicators(groups).T @ values / np.bincount(groups).clip(1)[:, None]
    return np.asarray(values - means.astype(np.result_type(values, np.float32))[groups])


def correlations(columns: Array, mask: Array, y: Codes) -> Floats:
    """Return the correlation of each column with ``mask`` among rows of the same label."""
    both = centred(np.column_stack([columns, mask]).astype(float), y)
    both /= np.linalg.norm(both, axis=0).clip(1e-12)
    return np.asarray(both[:, -1] @ both[:, :-1])


def _standardised(values: Array, y: Codes) -> Floats:
    left = centred(values.astype(float), y)
    deviations = left.std(axis=0)
    return np.asarray(left / np.where(deviations > 1e-9, deviations, np.inf))
