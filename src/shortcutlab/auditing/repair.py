"""Retrain a model's last layer so that it drops a shortcut, and measure whether that helped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab._core import logs
from shortcutlab._core.errors import InputError, check_count
from shortcutlab.auditing import models, recipes
from shortcutlab.auditing.arguments import Attributes, Column, LastLayer, Matrix, Predictions
from shortcutlab.auditing.edits.base import Edit
from shortcutlab.auditing.edits.copies import Originals, check_edits
from shortcutlab.auditing.edits.pairs import make_pairs, refuse_with_edits
from shortcutlab.auditing.edits.repairing import judge_paired, run_paired
from shortcutlab.auditing.group_free import run_group_free
from shortcutlab.auditing.group_free_verdicts import judge_group_free
from shortcutlab.auditing.inputs import EncodedRows, check_length, read_rows
from shortcutlab.auditing.models import RowArguments
from shortcutlab.auditing.outputs import output_columns
from shortcutlab.auditing.repair_verdicts import judge
from shortcutlab.auditing.repaired import Repair
from shortcutlab.auditing.trial import run_trial
from shortcutlab.learners.adapters import Model, ModelData
from shortcutlab.methods.heads.parts import logits
from shortcutlab.readers.containers import as_matrix, to_array
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.linear import Head


def repair(
    model: Model | None = None,
    data: ModelData | None = None,
    *,
    y: Column | None = None,
    attribute: Attributes | None = None,
    embeddings: Matrix | None = None,
    predictions: Predictions | None = None,
    scores: Predictions | None = None,
    threshold: float | None = None,
    subjects: Column | None = None,
    partial_attribute: bool = False,
    edit: Edit | Sequence[Edit] | None = None,
    edited: ModelData | Matrix | None = None,
    edited_y: Column | None = None,
    head: LastLayer | None = None,
    method: str | None = None,
    test: Column | None = None,
    classes: Column | None = None,
    seed: int = 0,
) -> Repair:
    """Fit a new last layer to rows that the model was not trained on.

    Before and after are measured on rows that the measured head was neither fitted nor tuned on.
    By default the method is run in five folds, each scored by a head made from the other four, and
    then once more on all the rows for the head that is returned. With ``test``, the returned head
    itself is scored on rows that it never sees.

    "Before" is the ``model``, the ``predictions``, the ``scores`` or the ``head``. Given none of
    them, it is a stand-in: an ordinary head fitted to the same rows with no balancing.

    Args:
        model: A PyTorch, Hugging Face or scikit-learn classifier. It is left as it was; see
            `Repair.apply`.
        data: A dataset or loader of (input, label) or (input, label, attribute), or the inputs.
        y: Each row's label, of any type.
        attribute: Each row's value of the shortcut. Several, by name, are crossed.
        embeddings: The last layer's input, of shape (rows, units).
        predictions: The model's predicted labels, or its logits or probabilities.
        scores: The model's probabilities or logits: a column for each class or, with two classes,
            the second one's alone.
        threshold: The score from which the model predicts the second of two classes. It sets
            "before" only: the new layer predicts its top class.
        subjects: Each row's patient, speaker or other source. A subject's rows are never on both
            sides of a split, and the intervals allow for their being alike.
        partial_attribute: The attribute is labelled on only some rows, and missing in the others.
        edit: In place of an attribute, a function that adds the shortcut to a row's input or
            removes it, as for `intervene`, or several. The layer is fitted to ignore it.
        edited: Or an edited copy of each row: a second data set or, without a model, embeddings.
        edited_y: The labels of ``edited``, if editing changed them and it does not hold them.
        head: The present last layer, as ``(weight, bias)`` or a ``torch.nn.Linear``. With
            ``model``, the name of that layer, if it is not found unaided.
        method: "dfr" (the default with an attribute), "group-balanced", "class-balanced" (the
            default without), "afr" or "self", which fine-tune the present layer, or "group-free",
            which infers the groups and also takes the model's own training rows. Edits have
            a method of their own, "paired".
        test: True for each row to hold out and measure on.
        classes: The label that each output stands for, if that is not its number or sorted order.
        seed: Draws the folds and subsamples.

    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=2000)
    >>> place = np.where(rng.random(2000) < 0.9, y, 1 - y)
    >>> x = np.column_stack([y + rng.normal(0, 0.5, 2000), place])
    >>> fix = repair(embeddings=x, y=np.array(["cat", "dog"])[y], attribute=place)
    >>> fix.verdict, fix.predict([[1, 0]]).tolist()
    ('helped', ['dog'])
    """
    seed = check_count("seed", seed)
    check_edits(model, data, edit, edited, edited_y)
    has_edits = edit is not None or edited is not None
    if has_edits:
        refuse_with_edits(attribute=attribute, predictions=predictions, scores=scores)
    recipes.choose_method(method, has_attribute=True, has_edits=has_edits)  # Before a long pass.
    given = RowArguments(
        y=y, attribute=attribute, predictions=predictions, scores=scores, threshold=threshold,
        embeddings=embeddings, classes=classes, subjects=subjects, partial=partial_attribute,
    )  # fmt: skip
    baseline = "predictions" if given.has_outputs else "stand-in" if head is None else "head"
    # Without a model, head is the layer itself and not its name.
    given, passed = given.with_model(
        model, data, None if model is None else head, others={"test": test}
    )
    layer, bias = None, True
    if passed is not None:
        network, found = passed
        present, baseline = models.last_layer(network, found.outputs), "model"
        head = present.weight, present.bias
        layer, bias = network.head_name, network.takes_bias
    if has_edits:
        given = replace(given, attribute=None)  # A dataset may bring its own.
    if given.embeddings is None:
        raise InputError("A repair needs embeddings, or a model and its data.")
    has_attribute = given.attribute is not None
    method = recipes.choose_method(method, has_attribute=has_attribute, has_edits=has_edits)
    reads_head = method in (*recipes.FINETUNES, recipes.GROUP_FREE)
    if baseline == "predictions" and head is not None and not reads_head:
        raise InputError(f"With predictions given, head has no effect on {method}. Leave one out.")

    whole = None if head is None else read_head(head)
    if whole is not None:
        given = _with_head(given, whole, getattr(head, "classes_", None))
    rows = read_rows(**vars(given)).crossed()
    outputs, original, width = rows.columns, None, 0
    if whole is not None:
        width = len(whole.bias)
        if baseline == "predictions" or outputs is None:
            outputs = output_columns(rows.classes, width, given.classes)
        original = Head(whole.weight[outputs], whole.bias[outputs])
    elif given.classes is not None and outputs is None:
        raise InputError("classes names a model's outputs, so it needs a model, a head or logits.")
    held = None if test is None else _read_test(test, rows)
    with logs.show(None):
        if method == recipes.GROUP_FREE:
            trial, inference = run_group_free(rows, original, held, seed, bias=bias)
            results = judge_group_free(replace(trial, outputs=width), inference, threshold)
        elif has_edits:
            originals = Originals(rows, y, *passed or ())
            pairs = make_pairs(originals, edit, edited, edited_y, whole, threshold)
            trial = run_paired(pairs, original, held, seed, bias=bias)
            results = judge_paired(replace(trial, outputs=width), pairs, threshold)
        else:
            trial = run_trial(rows, method, original, held, seed, bias=bias)
            results = judge(replace(trial, outputs=width), threshold)
    settings = {
        "seed": seed,
        **trial.head.settings,
        "threshold": None if threshold is None else float(threshold),
        "layer": layer,
        "outputs": None if outputs is None else outputs.tolist(),
        "outputs_known": rows.columns_are_outputs,
    }
    return Repair(
        trial.head.weight,
        trial.head.bias,
        rows.classes,
        method=method,
        baseline="stand-in" if trial.rows.predictions is None else baseline,
        labels_used=recipes.labels_used(method, has_attribute=has_attribute),
        evaluation="cross-fitted" if held is None else "held-out",
        settings=settings,
        **results,
    )


def read_head(head: Any) -> Head:
    """Read a last layer. One output z, as a binary classifier has, becomes the logits ∓z/2."""
    if hasattr(head, "coef_"):
        head = head.coef_, head.intercept_
    elif hasattr(head, "weight"):
        head = head.weight, getattr(head, "bias", None)
    if not isinstance(head, tuple | list) or len(head) != 2:
        raise InputError("head must be (weight, bias) or a torch.nn.Linear; a name needs a model.")
    weight = as_matrix(head[0], name="The head's weight").astype(float)
    bias = np.zeros(len(weight))
    if head[1] is not None:
        column = to_array(head[1], name="The head's bias").reshape(-1, 1)
        bias = as_matrix(column, name="The head's bias")[:, 0].astype(float)
    if len(bias) != len(weight):
        raise InputError(
            f"The head has {len(bias):,} biases and a weight of shape {weight.shape}. "
            "The weight must have shape (classes, units); transpose it if need be."
        )
    if len(weight) == 1:
        return Head(np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2)
    return Head(weight, bias)


def _with_head(given: RowArguments, head: Head, classes: Any) -> RowArguments:
    """Fill in the head's own ``classes`` and its logits, where the arguments have none."""
    matrix = as_matrix(given.embeddings, name="embeddings")
    if head.weight.shape[1] != matrix.shape[1]:
        raise InputError(
            f"The head reads {head.weight.shape[1]:,} units, but the embeddings have "
            f"{matrix.shape[1]:,}. Give the input of that layer."
        )
    if given.classes is None:
        given = replace(given, classes=classes)
    if given.has_outputs:
        return given
    predictions = logits(head, matrix)
    if isinstance(given.embeddings, pd.DataFrame | pd.Series):  # The index aligns both alike.
        predictions = pd.DataFrame(predictions, index=given.embeddings.index)
    return replace(given, predictions=predictions)


def _read_test(test: Any, rows: EncodedRows) -> Array:
    held = to_array(rows.align(test, "test"), name="test")
    if held.ndim != 1 or not set(held.tolist()) <= {0, 1}:
        raise InputError("test must be true or false for each row, as in test=(split == 'test').")
    check_length("test", len(held), len(rows.y))
    held = held.astype(bool)
    if held.all() or len(np.unique(rows.y[held])) < 2:
        raise InputError("test must mark rows of two or more classes, and leave others to fit.")
    return held
