"""Compare a model's outputs on two sets of rows, label by label.

The two sets are the *sides*, 0 and 1. An output is whether a class is predicted or, for scores, the
class's logit less the mean of all classes' logits. Controls become weights, subjects become
effective numbers of rows, and wrong labels are subtracted from the means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from shortcutlab.stats import intervals
from shortcutlab.stats.balance import Controls
from shortcutlab.stats.intervals import Array, Interval
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.stats.subjects import SubjectTotals

_BLOCK = 2**21  # Scores that are held in double precision at a time.
_OUTPUTS_FOR_STEPS = 10
_NOISE_GRID = np.geomspace(1e-4, 0.45, 600)


@dataclass(frozen=True)
class Sample:
    """A model's outputs on labelled rows. Labels are codes below ``classes``.

    A prediction of −1 is a class that no row has. ``scores`` are logits or log-probabilities of
    shape (rows, classes). Each control is its values, and whether they are numbers rather than
    codes. ``label_noise`` is the share of labels that are wrong, at random.
    """

    y: Codes
    predictions: Codes
    classes: int
    scores: Floats | None = None
    subjects: Codes | None = None
    controls: Sequence[tuple[Array, bool]] = ()
    label_noise: float = 0.0

    @cached_property
    def shares(self) -> Floats:
        """Each label's share of the rows."""
        return np.bincount(self.y, minlength=self.classes) / len(self.y)

    @cached_property
    def balancer(self) -> Controls:
        commonest = np.argsort(-self.shares, kind="stable")[:_OUTPUTS_FOR_STEPS]
        outputs = [self.output(int(each), self.scores is not None) for each in commonest]
        return Controls(self.controls, np.column_stack(outputs), self.classes)

    @cached_property
    def follows_scores(self) -> bool:
        """Whether the predictions are the highest scores or, of two classes, one threshold's."""
        if self.scores is None:
            return False
        if self.classes == 2:
            odds = self.scores[:, 1] - self.scores[:, 0]
            highest = odds[self.predictions == 0].max(initial=-np.inf)
            return bool(highest <= odds[self.predictions == 1].min(initial=np.inf))
        chosen = self.scores[np.arange(len(self.y)), self.predictions]
        return bool((chosen == self.scores.max(axis=1))[self.predictions >= 0].all())

    def output(self, of: int | Codes, scored: bool) -> Array:
        """Return every row's output for one class, or for a class of its own."""
        if not scored:
            return np.asarray(self.predictions == of)
        assert self.scores is not None
        return np.asarray(self.scores[np.arange(len(self.y)), of] - self._mean_scores)

    @cached_property
    def _mean_scores(self) -> Floats:
        assert self.scores is not None
        return np.asarray(self.scores.mean(axis=1, dtype=float))


class Errors(NamedTuple):
    """The error rates of each side and class, or mean scores that rise with those rates."""

    missed: Interval  # Rows of that label are not given the class.
    false: Interval  # Rows of other labels are given the class.
    others: Interval  # Rows of other labels are not given their own class.
    elsewhere: Interval  # Rows of other labels are given neither their own class nor this one.
    own_rows: Floats
    other_rows: Floats


class Sides:
    """The rows whose code is ``value`` and the rest, weighted so that their controls match.

    Rows whose code is −1 are on neither side.
    """

    def __init__(
        self, sample: Sample, codes: Codes, value: int = 1, weights: Floats | None = None
    ) -> None:
        self.sample, self.shape = sample, (2, sample.classes)
        self.rows, self._codes = np.flatnonzero(codes >= 0), codes
        self.y, self.side = sample.y[self.rows], (codes[self.rows] == value).astype(np.intp)
        self.cells = self.side * sample.classes + self.y
        self.counts = self._by_cell(None)
        self.weights = np.ones(len(self.rows)) if weights is None else weights[self.rows]
        self.overlaps = np.asarray(self.counts.all(axis=0))
        if sample.controls:
            for label in np.flatnonzero(self.overlaps):
                at = np.flatnonzero(self.y == label)
                self.weights[at] = sample.balancer.balance(
                    self.rows[at], self.side[at], self.weights[at]
                )
            # A label that cannot be balanced is not compared, but its rows may be mislabelled.
            self.overlaps = np.asarray(self._by_cell(self.weights).all(axis=0))
            self.weights[~self.overlaps[self.y]] = 1
        self.totals = self._by_cell(self.weights).clip(1e-300)
        self.effective = self.totals**2 / self._by_cell(self.weights**2).clip(1e-300)
        mislabelled = self.mislabelled(sample.label_noise)
        self.compared = self.overlaps & (self.counts > mislabelled + 2 * np.sqrt(mislabelled)).all(
            axis=0
        )

    @cached_property
    def spread(self) -> Floats:
        """How much the score of a row's own label varies on each side, within a label and a value.

        Differences between the values that make up the rest are no part of it.
        """
        own = self.sample.output(self.sample.y, scored=True)[self.rows]
        groups = self._codes[self.rows].astype(np.intp) * self.sample.classes + self.y
        totals = np.bincount(groups, self.weights).clip(1e-300)
        left = own - (np.bincount(groups, self.weights * own) / totals)[groups]
        variances = self._by_cell(self.weights * left**2) / self.totals
        return np.asarray(np.sqrt(variances @ (self.compared * self.counts.min(axis=0))))

    def mislabelled(self, noise: Array | float) -> Array:
        """Return how many rows of any one label each side would have from label noise alone."""
        each = np.asarray(noise)[..., None, None] / (self.sample.classes - 1)
        return np.asarray(each * self.counts.sum(axis=1, keepdims=True))

    def _by_cell(self, weights: Floats | None) -> Array:
        return np.bincount(self.cells, weights, 2 * self.sample.classes).reshape(self.shape)


class Comparison:
    """The mean outputs by side, label and class, with intervals at the level ``alpha``."""

    def __init__(self, sides: Sides, alpha: float, *, scored: bool = False) -> None:
        self.sides, self.sample, self.alpha, self.scored = sides, sides.sample, alpha, scored
        self.means, self.variances = self._score_moments() if scored else self._rate_moments()
        self._pooling = sides.compared / (1 / sides.effective.clip(1e-9)).sum(axis=0)

    def errors(self, noise: float) -> Errors:
        """Return the kinds of error, if a share ``noise`` of the labels is wrong.

        Other labels are pooled with the same weights on both sides, so that the sides' different
        mixes of labels do not show as a difference in errors.
        """
        true, inflation = self._true_means(noise)
        own_rows, other_rows = self._effective_rows
        pooled_variance = self._pooling**2 / self.sides.effective.clip(1e-9)
        other_inflation = np.sqrt(_mean_of_rest(inflation**2, pooled_variance)).clip(1)

        def kinds(table: Floats) -> list[Floats]:
            own = np.einsum("sjj->sj", table)
            false = (self._pooling @ table - self._pooling * own) / _rest(self._pooling)
            return [own, false, _mean_of_rest(own, self._pooling)]

        def as_errors(table: Floats) -> list[Floats]:
            own, false, others = kinds(table)
            top = 0 if self.scored else 1
            return [top - own, false, top - others, top - others - false]

        own_spread = np.einsum("sjj->sj", self.variances)
        spreads = [
            own_spread,
            *kinds(self.variances)[1:],
            _mean_of_rest(own_spread, pooled_variance),
        ]
        found = map(
            self._interval,
            as_errors(self.means),
            as_errors(true),
            spreads,
            [own_rows, *[other_rows] * 3],
            [inflation, *[other_inflation] * 3],
            [self.alpha] * 4,
        )
        missed, false, others, elsewhere = found
        return Errors(missed, false, others, elsewhere, own_rows, other_rows)

    def by_label(self, alpha: float, classes: slice = slice(None)) -> Interval:
        """Return the mean outputs, of shape (sides, labels, classes), under the declared noise."""
        true, inflation = self._true_means(self.sample.label_noise)
        rows = self.sides.effective
        if self.sample.subjects is not None:
            own = self.sample.output(self.sample.y, self.scored)
            totals = self._totals(own, self.sides.cells, rows.size, self.sides.weights)
            rows = totals.effective_rows(alpha).reshape(rows.shape)
        tables = self.means[..., classes], true[..., classes], self.variances[..., classes]
        return self._interval(*tables, rows[..., None], inflation[..., None], alpha)

    def widening(self, of: int, weights: Floats) -> float:
        """Return the factor for the interval of a class's mean difference over the labels."""
        if self.sample.subjects is None:
            return 1.0
        output, size = self.sample.output(of, self.scored), 2 * self.sample.classes
        totals = self._totals(output, self.sides.cells, size, self.sides.weights)
        return totals.widening(np.r_[-weights, weights], self.alpha)

    def explaining_noise(self, side: int, of: int) -> float | None:
        """Return the least share of wrong labels at which ``side`` no longer favours a class.

        A label's difference is gone once its sign turns, or all of a side's rows could be wrong.
        """
        counts, means = self.sides.counts, self.means[..., of]
        seen = (means[side] - means[1 - side]).clip(0)
        mislabelled = self.sides.mislabelled(_NOISE_GRID)
        overall = (counts * means).sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
        true = (counts * means - mislabelled * overall) / (counts - mislabelled).clip(1e-9)
        left = (true[:, side] - true[:, 1 - side]) * (counts > mislabelled).all(axis=1)
        gone = np.maximum(left, -seen) @ (self._pooling * seen) <= 0
        return float(_NOISE_GRID[gone.argmax()]) if gone.any() else None

    def _true_means(self, noise: float) -> tuple[Floats, Floats]:
        """Return the means by true label, and the factor by which their errors grow."""
        counts = self.sides.counts
        if noise == 0:
            return self.means, np.ones(counts.shape)
        mislabelled = self.sides.mislabelled(noise) * self.sides.compared
        overall = np.einsum("sj,sjk->sk", counts, self.means) / counts.sum(axis=1)[:, None]
        excess = (mislabelled / (counts - mislabelled).clip(1e-9))[..., None]
        inflation = (1 + excess[..., 0]) * (1 - noise / (self.sample.classes - 1))
        return self.means + excess * (self.means - overall[:, None]), inflation.clip(1)

    def _interval(
        self,
        seen: Floats,
        true: Floats,
        spread: Floats,
        rows: Floats,
        inflation: Floats,
        alpha: float,
    ) -> Interval:
        """Return limits for ``true``: those for what is ``seen``, widened for the wrong labels."""
        rows = rows.clip(1e-9)
        if self.scored:
            below = above = -stdtrit((rows - 1).clip(0.5), alpha / 2) * np.sqrt(spread / rows)
        else:
            _, low, high = intervals.proportion(seen.clip(0, 1) * rows, rows, alpha)
            below, above = seen - low, high - seen
        chance = ndtri(alpha / 2) * (true - seen) / np.sqrt(rows)  # In how many labels are wrong.
        found = (
            true,
            true - inflation * np.hypot(below, chance),
            true + inflation * np.hypot(above, chance),
        )
        return Interval(*(part if self.scored else part.clip(0, 1) for part in found))

    @cached_property
    def _effective_rows(self) -> Floats:
        """The effective sample size of each class's own label, and of the others, by side."""
        sides, pooling = self.sides, self._pooling
        others = _rest(pooling) ** 2 / _rest(pooling**2 / sides.effective.clip(1e-9))
        rows = np.array([sides.effective * sides.compared, others * (_rest(sides.compared) >= 1)])
        if self.sample.subjects is None:
            return rows
        weights = sides.weights * (pooling / sides.totals).ravel()[sides.cells]
        own = self.sample.output(self.sample.y, self.scored)
        for label in range(self.sample.classes):
            cells = 2 * (sides.y != label) + sides.side
            totals = self._totals(self.sample.output(label, self.scored), cells, 4, weights)
            effective = totals.effective_rows(self.alpha)
            if self.sample.classes > 2:
                right = self._totals(own, cells, 4, weights)
                effective = np.minimum(effective, right.effective_rows(self.alpha))
            signs = np.array([-1, 1, -1, 1]) / totals.errors().clip(1e-12)
            rows[..., label] = effective.reshape(2, 2) / totals.widening(signs, self.alpha) ** 2
        return rows

    def _totals(self, output: Array, cells: Codes, size: int, weights: Floats) -> SubjectTotals:
        assert self.sample.subjects is not None
        values = output[self.sides.rows] / ((output.std() or 1) if self.scored else 1)
        return SubjectTotals(values, cells, size, self.sample.subjects[self.sides.rows], weights)

    def _rate_moments(self) -> tuple[Floats, Floats]:
        sides, columns = self.sides, self.sample.classes + 1  # The last is for unknown classes.
        entries = sides.cells * columns + self.sample.predictions[sides.rows] % columns
        table = np.bincount(entries, sides.weights, sides.counts.size * columns)
        means = table.reshape(*sides.shape, columns)[..., :-1] / sides.totals[..., None]
        return means, means * (1 - means)

    def _score_moments(self) -> tuple[Floats, Floats]:
        assert self.sample.scores is not None
        sides, classes = self.sides, self.sample.classes
        sums = np.zeros((2, 2 * classes, classes))
        step = max(_BLOCK // classes, 1)
        for start in range(0, len(sides.rows), step):
            at = slice(start, start + step)
            block = self.sample.scores[sides.rows[at]].astype(float)
            block -= block.mean(axis=1, keepdims=True)
            position = sides.cells[at], np.arange(len(block))
            members = csr_array((sides.weights[at], position), shape=(2 * classes, len(block)))
            sums += members @ block, members @ block**2
        means, squares = sums.reshape(2, *sides.shape, classes) / sides.totals[..., None]
        spreads = (squares - means**2).clip(0)
        # A few rows can happen to agree, so no side counts as less varied than both together.
        counts = sides.counts[..., None]
        together = (counts * spreads).sum(axis=0) / (counts.sum(axis=0) - 2).clip(1)
        return means, np.maximum(spreads * counts / (counts - 1).clip(1), together)


def _rest(values: Array) -> Floats:
    """Return, for each label, the sum over the other labels."""
    return np.asarray((values.sum(axis=-1, keepdims=True) - values).clip(1e-12))


def _mean_of_rest(values: Floats, weights: Floats) -> Floats:
    weighted = values * weights
    return np.asarray((weighted.sum(axis=-1, keepdims=True) - weighted) / _rest(weights))
