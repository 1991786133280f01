"""With no attribute to go by, rank the rows that are most likely to be in a minority group."""

import numpy as np
import pandas as pd

from shortcutlab._core.randomness import stream
from shortcutlab.auditing.inputs import EncodedRows
from shortcutlab.methods.heads import balanced_retrain
from shortcutlab.methods.heads.parts import logits
from shortcutlab.stats.groups import first_of_each, stratified_folds
from shortcutlab.stats.metrics import Floats, cross_entropy

MAX_SUSPECTS = 10_000
_FOLDS, _MAX_FITTED = 3, 5_000
_STRONG_PENALTY = 0.01  # A weak classifier takes the easiest feature, which is the point here.


def rank_suspects(rows: EncodedRows, seed: int) -> tuple[pd.DataFrame, str]:
    """Return the hardest rows first, and what they were ranked by.

    A shortcut serves the majority, so the rows that contradict it have the highest loss (Liu et
    al., "Just train twice", 2021). Mislabelled rows rank high as well.
    """
    wrong = np.zeros(len(rows.y), bool) if rows.predictions is None else rows.predictions != rows.y
    if rows.losses is not None:
        losses, basis = rows.losses, "the model's loss"
        order = np.argsort(-losses, kind="stable")
    elif rows.embeddings is not None:
        losses, basis = (
            _held_out_losses(rows, seed),
            "the loss of a simple reader of the embeddings",
        )
        basis += "" if rows.predictions is None else ", the model's errors first"
        order = np.lexsort([-losses, ~wrong])
    else:
        losses, basis = np.full(len(wrong), np.nan), "the model's errors, in their own order"
        order = np.flatnonzero(wrong)
    order = order[:MAX_SUSPECTS]
    table = pd.DataFrame(
        {"row": order, "label": rows.classes[rows.y[order]], "loss": losses[order]}
    )
    table["misclassified"] = None if rows.predictions is None else wrong[order]
    return table, basis


def _held_out_losses(rows: EncodedRows, seed: int) -> Floats:
    """Return each row's loss under a strongly penalised classifier that did not see it."""
    assert rows.embeddings is not None
    rng, order, classes = stream(seed, "suspects"), rows.canonical_order(), len(rows.classes)
    subjects = None if rows.subjects is None or np.ptp(rows.subjects) == 0 else rows.subjects[order]
    folds = stratified_folds(rows.y[order], _FOLDS, rng, subjects)
    losses = np.empty(len(order))
    for fold in np.unique(folds):
        held, rest = order[folds == fold], order[folds != fold]
        rest = rest[first_of_each(rows.y[rest], max(_MAX_FITTED // classes, 10), rng)]
        x, y = rows.embeddings[rest], rows.y[rest]
        head = balanced_retrain(x, y, y, classes=classes, rng=rng, grid=[_STRONG_PENALTY])
        losses[held] = cross_entropy(logits(head, rows.embeddings[held]), rows.y[held])
    return losses.clip(max=100)  # The only row of its class has no finite loss.
