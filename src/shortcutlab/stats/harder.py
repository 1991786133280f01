"""Tell rows that are pulled towards a class from rows that are only harder.

Harder rows raise every kind of error; a pull raises one kind and not another. Error rates are put
on the probit scale, on which a shrinking signal raises all kinds equally wherever the threshold
lies, and growing noise takes each the same share of its way to guessing. Mean scores need no scale.
Rows are *pulled* where one kind rises clearly more than the other's rise allows under either story,
whichever side is taken for the harder. All those conditions must hold at once, so together they
need no further correction.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from shortcutlab.stats.comparison import Comparison, Errors
from shortcutlab.stats.intervals import ALPHA, Array, Interval
from shortcutlab.stats.metrics import Floats

# A million rows can establish a difference that matters to no one.
NEGLIGIBLE = 0.01  # In a rate; less for false predictions of a class with under 10% of the rows.
NEGLIGIBLE_SHIFT = 0.1  # In a score, in standard deviations within a label.
LARGE = 0.2  # A change in a rate that "no reliance" must rule out, or explain by harder rows.
_MIN_DEVIATION = 0.05  # Scores that hardly vary must not make a tiny shift look large.
_EVENNESS = 1 / 2  # Harder rows raise each kind of error by at least this share of another's rise.
_IF_BOTH_RISE = 1 / 4  # That share is cut to this part, once both kinds are seen to rise.
_SLACK = 0.15  # Among more than two classes, noise follows the probit scale only roughly.
_HARDER_ALPHA = 0.005  # The chance that a rise by luck lets a pull pass for harder rows.
_NOISIER = 0.4  # Of `_shrinkage`: scores that vary a fifth less on one side than on the other.
_FEW = 10
_FURTHEST = 1e-9  # The least rate that a limit may have.


class Signs(NamedTuple):
    """What a comparison shows, for each side and class."""

    pulled: Array  # That side is pulled towards the class.
    differs: Array  # That side is given the class more often, or a higher score for it.
    unexplained: Array  # It is, and no other kind of error is seen to move as for harder rows.


def read_signs(comparison: Comparison) -> Signs:
    """Return the findings that hold both with the declared label noise and with none.

    A share that was declared too high would otherwise make a pull the other way.
    """
    found = [_signs(comparison, noise) for noise in {0.0, comparison.sample.label_noise}]
    return Signs(*np.all(found, axis=0))


def hidden_by_wrong_labels(comparison: Comparison) -> bool:
    """Say whether there would be a sign of a pull, if no labels were declared wrong."""
    return bool(comparison.sample.label_noise and _signs(comparison, 0.0).unexplained.any())


def reconcile(predicted: Signs, scored: Signs, scores: Comparison, steady: bool) -> Signs:
    """Return the findings in the predictions, less any pull that the scores put in doubt.

    Past an off-centre threshold, harder rows can move one kind of error alone. Scores that show
    harder rows, or ``steady`` means with a wider spread, therefore put a pull in half_width.
    """
    noisier = steady and _shrinkage(scores).max() >= _NOISIER
    harder = (scored.differs.any(axis=0) | noisier) & ~scored.unexplained.any(axis=0)
    settled = steady or scored.differs.any()
    unexplained = predicted.pulled if settled else predicted.unexplained
    return Signs(predicted.pulled & ~harder, predicted.differs, unexplained)


def deviations(comparison: Comparison) -> Floats:
    """Return the standard deviation of each class's score within each label."""
    return np.asarray(np.sqrt(comparison.variances.min(axis=0)).clip(_MIN_DEVIATION))


def near_guessing(score: Any, floor: float) -> Any:
    """Say whether an accuracy or a correlation is under a fifth of the way from guessing to 1."""
    return score < floor + 0.2 * (1 - floor)


class _ErrorKind(NamedTuple):
    """One kind of error on the side that is taken for the harder, and on the other."""

    hard: Interval
    easy: Interval
    guessing: float

    def swapped(self) -> "_ErrorKind":
        return _ErrorKind(self.easy, self.hard, self.guessing)

    def rises(self, reach: float) -> Array:
        """Say whether it rises by more than ``reach`` times the half-width of its interval."""
        hard, easy, _ = self
        half_width = np.hypot(hard.value - hard.low, easy.high - easy.value)
        return np.asarray(hard.value - easy.value > reach * half_width)


def _signs(comparison: Comparison, noise: float) -> Signs:
    errors, classes = comparison.errors(noise), comparison.sample.classes
    missed, false, others, elsewhere = _kinds(errors, classes, comparison.scored)
    recalled = missed.swapped()  # Misses, if the side that is not favoured is the harder.
    # Three levels of significance, as multiples of an interval's half-width.
    plainly = ndtri(ALPHA) / ndtri(comparison.alpha / 2)
    clearly = ndtri(_HARDER_ALPHA) / ndtri(comparison.alpha / 2)
    firmly = ndtri(comparison.alpha / 8) / ndtri(comparison.alpha / 2)
    shrinkage = _shrinkage(comparison) if comparison.scored else np.ones(2)
    slack = _SLACK if classes > 2 and not comparison.scored else 0

    def excess(
        lead: _ErrorKind, follow: _ErrorKind, most: Floats, *, lenient: bool = True
    ) -> Interval:
        share = np.where(lenient & follow.rises(plainly), _IF_BOTH_RISE, 1)
        return _excess(lead, follow, share, most[:, None], slack)

    def beyond_harder(most: Floats, lenient: bool) -> Array:
        first = excess(false, missed, most, lenient=lenient)
        found = (first.low > 0) & (
            excess(recalled, others.swapped(), most[::-1], lenient=lenient).low > 0
        )
        if classes > 2 and not comparison.scored:  # The errors go to this class and no other.
            alone = excess(false, elsewhere, most, lenient=lenient).low > 0
            found |= alone & false.rises(1) & (first.value > 0)
        return np.asarray(found)

    own_matters, false_matters = _matters(comparison, errors)
    matters = own_matters | false_matters
    pulled = beyond_harder(shrinkage, lenient=True) & matters
    by_own, by_others = recalled.rises(firmly) & own_matters, false.rises(firmly) & false_matters
    also = missed.rises(clearly)
    if classes > 2:
        also |= (others if comparison.scored else elsewhere).rises(clearly)
    unexplained = (by_own & ~others.swapped().rises(clearly)) | (by_others & ~also)
    # In predictions, growing noise looks just like a shrinking signal together with a pull. It is
    # therefore reason enough not to claim a pull, but not to rule one out.
    unexplained |= beyond_harder(shrinkage * comparison.scored, lenient=False) & matters
    if not comparison.scored:
        # A large change passes for harder rows only if the estimates, too, are even enough. Of
        # two classes, one that outruns the other kind of error by 40 points must be shown to be.
        own_lead, false_lead = _leads(errors)
        first, second = (
            excess(lead, follow, np.zeros(2), lenient=False)
            for lead, follow in ((false, missed), (recalled, others.swapped()))
        )
        large = by_own & (own_lead >= LARGE) | by_others & (false_lead >= LARGE)
        unexplained |= large & (first.value > 0) & (second.value > 0)
        if classes == 2:
            lopsided = large & (own_lead + false_lead >= 2 * LARGE)
            unexplained |= lopsided & (first.high > 0) & (second.high > 0)
        pulled |= by_own & _recognised_on_one_side(comparison, errors)
    return Signs(pulled, by_own | by_others | pulled | unexplained, unexplained | pulled)


def _kinds(errors: Errors, classes: int, scored: bool) -> list[_ErrorKind]:
    guessing = 1 - 1 / classes, 1 / classes, 1 - 1 / classes, max(1 - 2 / classes, 1e-9)
    rows = errors.own_rows, *[errors.other_rows] * 3
    usual = np.max([kind.value.min(axis=0) for kind in errors[:3]], axis=0)
    kinds = []
    for kind, count, chance in zip(errors[:4], rows, guessing, strict=True):
        scaled = kind if scored else _probits(kind, count, usual)
        known = (count >= 1e-6).all(axis=0)  # What was not compared could be anything.
        value = np.where(known, scaled.value, 0)
        both = Interval(value, np.where(known, scaled.low, -1e6), np.where(known, scaled.high, 1e6))
        kinds.append(
            _ErrorKind(both, both.at(slice(None, None, -1)), 0 if scored else ndtri(chance))
        )
    return kinds


def _probits(rates: Interval, rows: Floats, usual: Floats) -> Interval:
    """Put rates on the probit scale, on which a rate of 0 has no place of its own.

    If a model is flawless but for one kind of error on one side, no rise is taken to hide below
    what the rows can resolve. The limits reach further out the more errors of this kind there are,
    and the more ``usual`` another kind is on both sides, which shows an off-centre threshold.
    """
    finest = 0.5 / rows.min(axis=0).clip(2)
    rarer = np.minimum((rates.value * rows).sum(axis=0), ((1 - rates.value) * rows).sum(axis=0))
    furthest = (finest / (1 + rarer) ** 2 / (usual / finest).clip(1)).clip(_FURTHEST)
    furthest[rows.min(axis=0) < _FEW] = _FURTHEST
    value = ndtri(rates.value.clip(finest, 1 - finest))
    low, high = (ndtri(limit.clip(furthest, 1 - furthest)) for limit in rates[1:])
    return Interval(value, np.minimum(low, value), np.maximum(high, value))


def _excess(
    lead: _ErrorKind, follow: _ErrorKind, share: Floats, most: Floats, slack: float
) -> Interval:
    """Return how far ``follow`` falls short of the least rise that harder rows would give it.

    Noise may account for at ``most`` that share of the way to guessing.
    """

    def shortfall(hard: Floats, easy: Floats, follow_hard: Floats, follow_easy: Floats) -> Floats:
        rise, room = hard - easy, (lead.guessing - easy).clip(1e-9)
        way = np.clip(rise / room, 0, most) * (lead.guessing > easy)
        by_noise = way * (follow.guessing - follow_easy - slack * room)
        least = np.minimum(_EVENNESS * rise, by_noise + _EVENNESS * (rise - way * room))
        return np.asarray(np.minimum(least, share * least) - (follow_hard - follow_easy))

    return _propagate(shortfall, [lead.hard, lead.easy, follow.hard, follow.easy])


def _propagate(function: Callable[..., Floats], parts: list[Interval]) -> Interval:
    """Return limits for a function of independent estimates, by propagating their errors."""
    moved = np.repeat(np.array([part.value for part in parts])[:, None], 1 + 2 * len(parts), axis=1)
    for at, part in enumerate(parts):
        moved[at, 1 + 2 * at : 3 + 2 * at] = part.low, part.high
    found = function(*moved)
    changes = (found[1:] - found[0]).reshape(len(parts), 2, *found.shape[1:])
    below = np.linalg.norm(changes.min(axis=1).clip(max=0), axis=0)
    above = np.linalg.norm(changes.max(axis=1).clip(min=0), axis=0)
    return Interval(found[0], found[0] - below, found[0] + above)


def _shrinkage(comparison: Comparison) -> Floats:
    """Return how far each side's scores may have been scaled towards 0, judged by their spread.

    Noise leaves a mean score where it was, but a model that is less sure shrinks mean and spread.
    """
    spread = comparison.sides.spread.clip(1e-12)
    return np.asarray((2 * (1 - spread / spread[::-1])).clip(0, 1))


def _leads(errors: Errors) -> tuple[Floats, Floats]:
    """Return how much more a side is given a class, on the class's own label and on the others."""
    missed, false = errors.missed.value, errors.false.value
    return missed[::-1] - missed, false - false[::-1]


def _matters(comparison: Comparison, errors: Errors) -> tuple[Array, Array]:
    """Say where a side's lead is not negligible, on the class's own label and on the others."""
    own, false = _leads(errors)
    if comparison.scored:
        each = deviations(comparison)
        typical = comparison.sample.shares @ each
        return own >= NEGLIGIBLE_SHIFT * each.diagonal(), false >= NEGLIGIBLE_SHIFT * typical
    return own >= NEGLIGIBLE, false >= np.minimum(NEGLIGIBLE, comparison.sample.shares / 10)


def _recognised_on_one_side(comparison: Comparison, errors: Errors) -> Array:
    """Mark a class that is recognised only on a side which hardly any other label has.

    No other label can then be compared. But if they are all recognised on the far side, while this
    class is near guessing there, the far side is not hard as such.
    """
    counts, chance = comparison.sides.counts, 1 / comparison.sample.classes
    rest = counts.sum(axis=1, keepdims=True) - counts
    hits = counts * np.einsum("sjj->sj", comparison.means)
    others = (hits.sum(axis=1, keepdims=True) - hits) / rest.clip(1)
    lost_there = near_guessing(1 - errors.missed.value, chance) & ~near_guessing(others, chance)
    known_here = ~near_guessing(1 - errors.missed.high, chance)
    return np.asarray((rest < _FEW) & known_here & lost_there[::-1])
