"""Infer a shortcut's groups from inputs or embeddings, and check that they are real."""

from typing import Any, NamedTuple

import numpy as np

from shortcutlab.learners.base import Network
from shortcutlab.methods import heads
from shortcutlab.methods.context import TrainingContext
from shortcutlab.methods.data import Data
from shortcutlab.methods.heads.latent import HiddenAttribute
from shortcutlab.methods.heads.parts import Scale, class_means
from shortcutlab.methods.heads.unlabelled import Outputs
from shortcutlab.stats.inference import Mask
from shortcutlab.stats.metrics import Codes, Floats
from shortcutlab.tasks.examples import decode

_MAX_ROWS = 20_000
# A mixture also splits off the heavy tail of one column, and an MLP's units can cut any column into
# steps. Unlike those, a real minority is a mode: no rarer at its centre than on the way there.
_ON_THE_WAY, _CENTRE = (0.55, 0.85), (0.85, 1.15)
_MODE, _SHOULDER = 1.0, 0.75
_FEW_COLUMNS = 10


class Inferred(NamedTuple):
    """An attribute, the network in whose embeddings it lies (or None, for the inputs), and a head.

    The head is a linear model of the same features that has been rid of the shortcut.
    ``held_out`` has its cross-validated logits for the rows that it was fitted to.
    """

    attribute: HiddenAttribute
    network: Network | None
    head: heads.TunedHead
    held_out: Floats

    def minority(self, rows: Data) -> Mask:
        found = [
            self.attribute.values(_features(part, self.network), part.y) for part in rows._parts()
        ]
        return np.asarray(np.concatenate(found) != self.attribute.usual[rows.y])


def is_mlp_on_numbers(context: TrainingContext, network: Network) -> bool:
    return bool(network.hidden_weights()) and len(context.validation.x.shape) == 2


def _features(rows: Data, network: Network | None) -> Floats:
    return decode(rows.x) if network is None else network.outputs(rows.x).embeddings


def sample(context: TrainingContext, rows: Data) -> Data:
    if len(rows) <= _MAX_ROWS:
        return rows
    return rows.take(np.sort(context.rng.choice(len(rows), _MAX_ROWS, replace=False)))


def in_inputs(context: TrainingContext) -> Inferred | None:
    """Return the groups of a shortcut that shifts rows of numbers, if there clearly is one."""
    rows = sample(context, context.training)
    x = _features(rows, None)
    found = _infer(context, None, x, rows.y, unseen=False)
    # That check is for inputs that are embeddings of a network which memorised these rows' labels.
    is_in_doubt = context.notes["failed_check"] == "consistency"
    if is_in_doubt and in_embeddings(context, None, [context.validation]):
        found = _infer(context, None, x, rows.y)
    if found is not None:
        values = found.attribute.values(x, rows.y)
        _, shifts = _shifts(Scale.of(x).apply(x), rows.y, found.attribute, values)
        most, names = int(shifts.std(axis=0).argmax()), context._task._input_names
        context.notes["most_shifted_input"] = names[most] if names else most
    return found


def in_embeddings(
    context: TrainingContext,
    network: Network | None,
    unseen: list[Data],
    present: Outputs | None = None,
) -> Inferred | None:
    """Return the groups of a shortcut that the network has learned, by rows that it never saw."""
    parts = [sample(context, rows) for rows in unseen]
    x = np.concatenate([_features(rows, network) for rows in parts])
    return _infer(context, network, x, np.concatenate([rows.y for rows in parts]), present=present)


def _infer(
    context: TrainingContext,
    network: Network | None,
    x: Floats,
    y: Codes,
    *,
    unseen: bool = True,
    present: Outputs | None = None,
) -> Inferred | None:
    # An MLP can make groups of almost anything in a row of numbers, so it gets the stricter checks.
    is_strict = network is None or is_mlp_on_numbers(context, network)
    checks: dict[str, Any] = {"unseen": unseen, "pooled": not is_strict, "present": present}
    attribute, evidence, head, held_out = heads.group_free(
        x, y, classes=context.classes, rng=context.rng, **checks
    )
    context.notes["failed_check"] = evidence.failed
    if head is None or held_out is None:
        return None
    height, columns = _minority_mode(x, y, attribute)
    is_spread = network is None and columns >= _FEW_COLUMNS
    if height < (_MODE if is_strict else _SHOULDER) and not is_spread:
        context.notes["failed_check"] = "mode"
        return None
    return Inferred(attribute, network, head, held_out)


def _minority_mode(x: Floats, y: Codes, attribute: HiddenAttribute) -> tuple[float, float]:
    """Return how common rows are at the minority's centre, against on the way to it.

    Rows are placed on the line from their class's majority, at 0, to its minority, at 1. Also
    returns the effective number of columns that this line moves.
    """
    values, usual = attribute.values(x, y), attribute.usual[y]
    z = Scale.of(x).apply(x)
    z = z * class_means(z, y, len(attribute.usual)).std(axis=0)  # As the mixture weights them.
    left, shifts = _shifts(z, y, attribute, values)
    products, squares = left @ shifts.T, shifts @ shifts.T
    rows, places = np.arange(len(y)), []
    for value in range(len(shifts)):
        length = squares[value, value] - 2 * squares[value, usual] + squares[usual, usual]
        offsets = (products[:, value] - products[rows, usual]) / length.clip(1e-12)
        is_on_line = (usual != value) & ((values == value) | (values == usual))
        places.append((offsets + (values == value))[is_on_line])
    far, near = (
        np.histogram(np.concatenate(places), ends)[0][0] for ends in (_CENTRE, _ON_THE_WAY)
    )
    spread = shifts.var(axis=0)
    return (far + 1) / (near + 1), float(spread.sum() ** 2 / (spread @ spread or 1))


def _shifts(
    x: Floats, y: Codes, attribute: HiddenAttribute, values: Codes
) -> tuple[Floats, Floats]:
    """Fit x ≈ α[y] + β[value] by least squares, and return the residuals and β."""
    classes, marks = len(attribute.usual), np.eye(len(attribute.distances))[values]
    marks -= class_means(marks, y, classes)[y]
    shifts = np.linalg.pinv(marks.T @ marks, 1e-8) @ (marks.T.astype(x.dtype) @ x)
    left = x - shifts.astype(x.dtype)[values]
    return left - class_means(left, y, classes)[y], shifts
