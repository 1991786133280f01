"""Infer a shortcut's groups from inputs or embeddings, and even them out."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from shortcutlab.learners.base import Learner, Network
from shortcutlab.methods import heads
from shortcutlab.methods.context import TrainingContext
from shortcutlab.methods.data import Data
from shortcutlab.methods.heads.latent import HiddenAttribute
from shortcutlab.methods.heads.parts import class_means
from shortcutlab.methods.heads.unlabelled import Outputs
from shortcutlab.methods.last_layer import with_head
from shortcutlab.methods.objectives import Step
from shortcutlab.stats.groups import occurring_groups
from shortcutlab.stats.inference import Mask
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import decode

_MAX_ROWS = 20_000
_FEWEST_A_GROUP = 5  # A smaller group's rows weigh as if it had so many.
_IMITATION = 0.5  # Of the remaining steps.


class Inferred(NamedTuple):
    """An attribute, and the network in whose embeddings it lies; with none, in the inputs.

    ``linear`` is then a linear model of the inputs that has been rid of the shortcut.
    """

    attribute: HiddenAttribute
    network: Network | None = None
    linear: heads.TunedHead | None = None

    def minority(self, rows: Data) -> Mask:
        parts = rows._parts()
        found = [self.attribute.values(_features(part, self.network), part.y) for part in parts]
        return np.asarray(np.concatenate(found) != self.attribute.usual[rows.y])


def in_inputs(context: TrainingContext) -> Inferred | None:
    """Return the groups of a shortcut that shifts rows of numbers, if there clearly is one."""
    rows = _sample(context, context.training)
    x = _features(rows, None)
    found = _infer(context, x, rows.y)
    # That check is for inputs that are embeddings of a network which memorised these rows' labels.
    if found.evidence.failed == "consistency" and in_embeddings(
        context, None, [context.validation]
    ):
        found = _infer(context, x, rows.y, unseen=True)
    if found.head is None:
        return None
    values = found.attribute.values(x, rows.y)
    in_classes, in_groups = (
        _spread(x, cells) for cells in (rows.y, occurring_groups(rows.y, values))
    )
    shares = (in_classes - in_groups) / in_classes.clip(1e-12)
    most, names = int(shares.argmax()), context._task._input_names
    context.notes["most_shifted_input"] = names[most] if names else most
    return Inferred(found.attribute, linear=found.head)


def in_embeddings(
    context: TrainingContext, network: Network | None, unseen: list[Data]
) -> Inferred | None:
    """Return the groups of a shortcut that the network has learned, by rows that it never saw."""
    parts = [_sample(context, rows) for rows in unseen]
    x = np.concatenate([_features(rows, network) for rows in parts])
    found = _infer(context, x, np.concatenate([rows.y for rows in parts]), unseen=True)
    return None if found.head is None else Inferred(found.attribute, network)


def train_balanced(context: TrainingContext, found: Inferred) -> tuple[Learner, float]:
    """Spend the remaining steps on a new network that draws the groups evenly.

    With few rows in many dimensions, it memorises the minority and does worse than the linear
    model. So if there is one, it competes, and if it wins the network is taught to imitate it.
    Also returns the validation accuracy, as a mean over the groups.
    """
    rows, validation = context.training, context.validation
    minority = found.minority(rows)
    context.record_minority(minority)
    source = "inputs" if found.network is None else "embeddings"
    context.notes["remedy"] = f"balanced the groups that it found in the {source}"
    weights = _even_weights(validation.y, found.minority(validation), found.attribute)

    def brier(logits: Floats) -> float:
        """Less noisy than accuracy, where a group has only a dozen rows."""
        errors = softmax(logits, axis=1) - np.eye(context.classes)[validation.y]
        return -float(np.average(np.square(errors).sum(axis=1), weights=weights))

    def score(network: Network) -> float:
        return brier(validation.logits(network))

    feed = context.feed(weights=_even_weights(rows.y, minority, found.attribute), resample=True)
    spare = 0 if found.linear is None else int(_IMITATION * context.steps_left)
    learner = context.new_learner()
    context.train(learner, feed, steps=context.steps_left - spare, select=score)
    if spare and found.linear is not None:
        linear = found.linear
        if brier(linear.logits(_features(validation, None))) > score(learner):
            context.notes["remedy"] += ", in a linear model that the network then imitated"
            del context.notes["selected_step"]
            learner = _imitate(context, rows, linear)
        else:
            best, before = learner.state(), score(learner)
            if score(context.train(learner, feed, select=score)) < before:
                learner.restore(best)
    return learner, float(np.average(validation._correct(learner), weights=weights))


def refit_head(context: TrainingContext, learner: Learner) -> float | None:
    """Repair the head on the validation rows, if they show a shortcut that it leans on.

    Returns its cross-validated accuracy, as a mean over the groups.
    """
    rows = _sample(context, context.validation)
    logits, x = learner.outputs(rows.x)
    found = _infer(context, x, rows.y, present=Outputs(logits.argmax(axis=1), logits), unseen=True)
    if found.head is None or found.held_out is None:
        return None
    with_head(context, learner, found.head)
    done = [context.notes["remedy"]] if "remedy" in context.notes else []
    context.notes["remedy"] = ", and ".join([*done, "refitted the head on inferred groups"])
    minority = Inferred(found.attribute, learner).minority(rows)
    weights = _even_weights(rows.y, minority, found.attribute)
    return float(np.average(found.held_out.argmax(axis=1) == rows.y, weights=weights))


def _imitate(context: TrainingContext, rows: Data, linear: heads.TunedHead) -> Learner:
    targets = np.concatenate([linear.logits(_features(part, None)) for part in rows._parts()])
    targets -= targets.mean(axis=1, keepdims=True)

    def loss(step: Step) -> Any:
        """Squared error, but with a bounded gradient, so that no usual rate diverges."""
        return np.sqrt(1 + (step.logits - targets[step.rows]) ** 2).mean()

    learner = context._annealed_learner("imitation", steps=context.steps_left)
    return context.train(learner, context.feed(), loss=loss)


def _infer(context: TrainingContext, x: Floats, y: Codes, **options: Any) -> heads.GroupFree:
    found = heads.group_free(x, y, classes=context.classes, rng=context.rng, **options)
    context.notes["failed_check"] = found.evidence.failed
    return found


def _spread(x: Floats, cells: Codes) -> Floats:
    """Return each column's variance within the cells."""
    return np.asarray((x - class_means(x, cells, int(cells.max()) + 1)[cells]).var(axis=0))


def _sample(context: TrainingContext, rows: Data) -> Data:
    if len(rows) <= _MAX_ROWS:
        return rows
    return rows.take(np.sort(context.rng.choice(len(rows), _MAX_ROWS, replace=False)))


def _features(rows: Data, network: Network | None) -> Floats:
    return decode(rows.x) if network is None else network.outputs(rows.x).embeddings


def _even_weights(y: Codes, minority: Mask, attribute: HiddenAttribute) -> Floats:
    """Return row weights under which each class has every value of the attribute equally often."""
    cells, others = 2 * y + minority, len(attribute.distances) - 1
    return np.asarray(
        np.where(minority, others, 1) / np.bincount(cells).clip(_FEWEST_A_GROUP)[cells]
    )
