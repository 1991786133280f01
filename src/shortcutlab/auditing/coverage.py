"""Decide whether groups with few or no rows could overturn what a repair measured on the others.

The gain in mean-group accuracy must survive when such groups are filled in cautiously:

- If the attribute's value all but gives the class away, balancing cannot have undone the shortcut
  there, and nothing shows what the layer does. The group counts as going from 100% to 0%.
- Any other group with no measured row counts as going from 100% to its *estimate*: the new layer's
  accuracy on rows of its class, with their logits moved as that value moves those of other classes.

And the estimate of each group with under 10 rows must lie above a threshold: see `_thresholds`.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import pdtr

from shortcutlab.auditing.partitions import SMALL, Group, Partition
from shortcutlab.auditing.trial import Trial
from shortcutlab.stats.groups import cell_means
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.metrics import Codes, Floats

_TIED_P_VALUE = 0.01  # Below it, a one-sided value is taken to be tied to its class.
_MARGIN, _TIED_MARGIN = 0.1, 0.05
_MOVED_ROWS = 200  # Of each class.
_LOGIT_RANGE = 100  # A class that a fold never saw has a logit of −10⁹, which would swamp a mean.


def deciding_groups(trial: Trial, *, gained: bool) -> list[Group]:
    """Return the small groups that could overturn the verdict, with their counts.

    If nothing was ``gained``, only values that give their class away can decide.
    """
    measured = trial.groups
    shape = len(measured.classes), len(measured.wanted) // len(measured.classes)
    counts = _independent_counts(measured).reshape(shape)
    fitting = trial.partition(trial.fitted[trial.cells[trial.fitted] >= 0])
    fitted, seen = _independent_counts(fitting).reshape(shape), fitting.total().reshape(shape)
    thin = (counts < SMALL) | (fitted == 0)
    if not thin.any():
        return []
    rows = measured.total().reshape(shape)
    hits = measured.total(trial.correct(trial.before)).reshape(shape)
    hits_after = measured.total(trial.correct(trial.after)).reshape(shape)
    change = (hits_after - hits) / rows.clip(1)
    confounded = ((counts < SMALL) & _one_sided(counts)) | ((fitted == 0) & _one_sided(fitted))
    confounded |= counts.sum(axis=1, keepdims=True) == 0  # A class that the test rows lack.
    change[confounded] = -1
    deciding = confounded if confounded.any() and change.mean() <= 0 else np.zeros(shape, bool)
    if gained and not deciding.any():
        estimate = _moved_accuracy(trial, thin)
        empty = (rows == 0) & ~confounded
        change[empty] = estimate[empty] - 1
        thresholds = _thresholds(rows, hits, hits_after, confounded, rare=seen.sum(axis=0) < SMALL)
        deciding = (counts < SMALL) & (estimate <= thresholds)
        if change.mean() <= 0:
            deciding |= confounded | (empty & (estimate < 1))
    found = np.minimum(rows, seen).ravel()
    cells = sorted(np.flatnonzero(deciding), key=lambda cell: found[cell])
    return [measured.name(cell) | {"count": int(found[cell])} for cell in cells]


def _thresholds(rows: Array, before: Array, after: Array, confounded: Array, rare: Array) -> Floats:
    """Return the estimate at or below which each group decides, from the groups' rows and hits.

    That is the worst accuracy before, or well under the worst after. A ``rare`` value has too rough
    an estimate for the second test, and gets no weight of its own in the fit. A value that gives
    its class away must clearly leave the other classes nearly as accurate as they are elsewhere.
    """
    # By Laplace's rule, so that one wrong row is no accuracy of 0.
    old, new = (((hits + 1) / (rows + 2))[rows > 0].min() for hits in (before, after))
    usual = after.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True).clip(1)
    error = np.sqrt(usual * (1 - usual) / rows.sum(axis=0).clip(1))  # From the value's own rows.
    tied = np.maximum(usual - _TIED_MARGIN + 2 * error, new - _MARGIN)
    expected = np.where(confounded, tied, new - _MARGIN)
    return np.asarray(np.where(rare, old, expected.clip(old)))


def _independent_counts(partition: Partition) -> Array:
    """Count each group's subjects, or else its rows."""
    if partition.subjects is None:
        return partition.total()
    cells = np.unique([partition.cells, partition.subjects], axis=1)[0]
    return np.bincount(cells, minlength=len(partition.wanted))


def _one_sided(counts: Array) -> Array:
    """Mark the groups of values that hardly occur outside one class, and not for being rare."""
    main, totals = counts.argmax(axis=0), counts.sum(axis=0)
    others = totals - counts.max(axis=0)
    expected = totals * (1 - counts.sum(axis=1)[main] / counts.sum())
    tied = (others < SMALL) & (pdtr(others, expected) < _TIED_P_VALUE)
    return np.asarray(tied & (np.arange(len(counts))[:, None] != main))


def _moved_accuracy(trial: Trial, wanted: Array) -> Floats:
    """Estimate the new layer's accuracy in the ``wanted`` groups, whether or not they have rows.

    Logits are modelled as a class's effect plus a value's effect. A group gets 0 if no chain of
    filled groups links its class with its value, since the two effects cannot then be told apart.
    """
    classes, values = wanted.shape
    rows = np.union1d(trial.measured, trial.fitted[trial.cells[trial.fitted] >= 0])
    y, value = np.divmod(trial.cells[rows], values)
    logits = trial.logits[rows]
    logits = (logits - logits.max(axis=1, keepdims=True)).clip(-_LOGIT_RANGE)
    counts = np.bincount(trial.cells[rows], minlength=wanted.size).reshape(wanted.shape)
    shifts = _value_effects(logits - cell_means(logits, y), value, counts)
    links = csr_array((np.ones(len(y)), (y, classes + value)), shape=(classes + values,) * 2)
    part = connected_components(links, directed=False)[1]
    accuracy = np.zeros(wanted.shape)
    for label in np.flatnonzero(wanted.any(axis=1)):
        members = np.flatnonzero(y == label)
        # Rows are picked by their content, so that their order in the table changes nothing.
        members = members[np.argsort(logits[members].sum(axis=1), kind="stable")]
        members = members[:: -(-len(members) // _MOVED_ROWS)]
        neutral = logits[members] - shifts[value[members]]
        for target in np.flatnonzero(wanted[label] & (part[classes:] == part[label])):
            accuracy[label, target] = np.mean((neutral + shifts[target]).argmax(axis=1) == label)
    return accuracy


def _value_effects(residuals: Floats, value: Codes, counts: Array) -> Floats:
    """Return each value's least-squares effect, given rows from which class means are taken."""
    sums = np.zeros((counts.shape[1], residuals.shape[1]))
    np.add.at(sums, value, residuals)
    normal = np.diag(counts.sum(axis=0)) - counts.T @ (counts / counts.sum(axis=1, keepdims=True))
    return np.asarray(np.linalg.lstsq(normal, sums, rcond=1e-10)[0])
