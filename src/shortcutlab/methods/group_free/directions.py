"""Take a shortcut's directions out of an MLP's inputs, and train again.

Of two features that are independent given the label, the shortcut is the one that stays unreliable
where it is most confident: it is wrong on the minority however clearly it shows.
"""

from itertools import count

import numpy as np

from shortcutlab.learners.base import Learner
from shortcutlab.learners.mapped import FIRST_LAYER
from shortcutlab.methods.context import TrainingContext
from shortcutlab.methods.data import Data
from shortcutlab.methods.group_free.subnetworks import InputSpace
from shortcutlab.methods.heads.parts import class_means
from shortcutlab.stats import intervals
from shortcutlab.stats.metrics import Floats, log_softmax
from shortcutlab.tasks.examples import decode

MAX_INPUTS = 512
_MAX_ROWS = 20_000
_SEPARATION = 0.9
# A correlation within the classes. Parts of one rule make up for each other, which takes it below
# 0. Wrong labels take it a little above, and a feature that both sides read far above.
_INDEPENDENT = -0.1, 0.5
_CONFIDENT = 0.2  # Of each class's number of rows.
_ALPHA = 0.003
_TRIAL, _LAST_STAGES = 0.075, 0.3  # Of the steps.


def remove_shortcut(context: TrainingContext, plain: Learner) -> Learner | None:
    """Spend the remaining steps on a network that cannot see the shortcuts of ``plain``.

    Returns None if there is no clear shortcut. Some steps may have gone into finding that out.
    """
    rows, validation = context.training.take(slice(_MAX_ROWS)), context.validation
    first = plain.weights().get(FIRST_LAYER)  # Only the built-in MLP can have its inputs mapped.
    if first is None or min(first.shape) < 2 or first.shape[1] > MAX_INPUTS:
        return None
    space = InputSpace(decode(rows.x), rows.y)

    def train(role: str | None, guide: Learner, removed: Floats, steps: int) -> Learner:
        matrix = space.emphasise(guide, space.without(removed))
        learner = context._annealed_learner(role, steps=steps, input_map=matrix)
        return context.train(learner, steps=steps, select=role is None)

    network, removed, trial = plain, space.no_directions, context.share(_TRIAL)
    for number in count():
        if context.steps_left < 2 * trial + context.share(_LAST_STAGES) + 1:
            break
        separation, sides = space.split(network)
        if network is plain:
            context.notes["subnetwork_separation"] = separation
        if separation < _SEPARATION or not all(side.size for side in sides):
            break
        dependence = _dependence(network, rows, [space.without(side) for side in sides])
        if not _INDEPENDENT[0] < dependence < _INDEPENDENT[1]:
            break
        options = [np.hstack([removed, side]) for side in sides]
        rivals = [train(f"trial {number}", network, option, trial) for option in options]
        reliable = [_confident_accuracy(rival, validation) for rival in rivals]
        best = int(reliable[1].value > reliable[0].value)
        if intervals.difference(reliable[best], reliable[1 - best]).low <= 0:
            break
        network, removed = rivals[best], options[best]
    if not removed.size:
        return None

    network = train("refinement", network, removed, max(context.steps_left // 3, 1))
    change = intervals.difference(*(_confident_accuracy(n, validation) for n in (network, plain)))
    if change.high < 0:  # The label needed what was taken out.
        return None
    context.notes |= {
        "remedy": "took a shortcut's directions out of the inputs",
        "removed_directions": removed.shape[1],
    }
    network = train(None, network, removed, context.steps_left)
    before, after = (validation._correct(each) for each in (plain, network))
    gained, lost = (after & ~before).sum(), (before & ~after).sum()
    if intervals.paired(gained, lost, np.array(len(after)), _ALPHA).high < 0:
        context._warnings.append(
            f"Without the directions that group-free took out, validation accuracy is "
            f"{after.mean():.3f}, against {before.mean():.3f} after its first stage. Either the "
            "shortcut is more accurate than the rest can yet be, or it was a real feature."
        )
    return network


def _dependence(network: Learner, rows: Data, projections: list[Floats]) -> float:
    """Return the correlation, within the classes, of the margins that the two sides give alone."""
    x, margins = decode(rows.x), []
    mean = x.mean(axis=0)
    for projection in projections:
        logits = network.outputs(((x - mean) @ projection + mean).astype(np.float32)).logits
        margins.append(logits[np.arange(len(x)), rows.y] - logits.mean(axis=1))
    both = np.column_stack(margins)
    one, other = (both - class_means(both, rows.y, logits.shape[1])[rows.y]).T
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def _confident_accuracy(network: Learner, rows: Data) -> intervals.Interval:
    """Return how often the rows that most clearly seem to be of a class really are."""
    order = np.argsort(-log_softmax(rows.logits(network).astype(float)), axis=0, kind="stable")
    counts = np.ceil(_CONFIDENT * np.bincount(rows.y)).astype(int)
    hits = sum((rows.y[order[:top, label]] == label).sum() for label, top in enumerate(counts))
    return intervals.proportion(hits, counts.sum(), _ALPHA)
