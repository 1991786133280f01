"""Retrain a model's last layer so that it drops a shortcut, and measure whether that helped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shortcutlab._core.errors import InputError, check_count
from shortcutlab._core.randomness import stream
from shortcutlab.auditing import models, recipes, verdicts
from shortcutlab.auditing import partitions as tables
from shortcutlab.auditing.arguments import Attributes, Column, LastLayer, Matrix, Predictions
from shortcutlab.auditing.inputs import EncodedRows, check_length, cross, output_columns, read_rows
from shortcutlab.auditing.partitions import Partition
from shortcutlab.auditing.repaired import Repair
from shortcutlab.auditing.summary import percent
from shortcutlab.learners.adapters import Model, ModelData
from shortcutlab.methods.heads import TunedHead
from shortcutlab.methods.heads.parts import logits
from shortcutlab.readers.containers import as_matrix, to_array
from shortcutlab.stats.groups import stratified_folds
from shortcutlab.stats.intervals import Array
from shortcutlab.stats.linear import Head
from shortcutlab.stats.metrics import Codes

_FOLDS = 5
_FOLD_REFITS = 5  # Heads that are only measured average fewer fits, so they err on the low side.
_ENOUGH_A_GROUP = 1_000  # Once every group has so many scored rows, further folds are skipped.


def repair(
    model: Model | None = None,
    data: ModelData | None = None,
    *,
    y: Column | None = None,
    attribute: Attributes | None = None,
    embeddings: Matrix | None = None,
    predictions: Predictions | None = None,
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

    "Before" is the ``model``, the ``predictions`` or the ``head``. Given none of them, it is a
    stand-in: an ordinary head fitted to the same rows with no balancing.

    Args:
        model: A PyTorch classifier. It is left as it was; see `Repair.apply`.
        data: A dataset or loader of (input, label) or (input, label, attribute), or the inputs.
        y: Each row's label, of any type.
        attribute: Each row's value of the shortcut. Several, by name, are crossed.
        embeddings: The last layer's input, of shape (rows, units).
        predictions: The model's predicted labels, or its logits or probabilities.
        head: The present last layer, as ``(weight, bias)`` or a ``torch.nn.Linear``. With
            ``model``, the name of that layer, if it is not found unaided.
        method: "dfr" (the default with an attribute), "group-balanced", "class-balanced" (the
            default without), or "afr" or "self", which fine-tune the present layer.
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
    if method is not None:
        recipes.choose_method(method, has_attribute=True)  # Before a long pass over the data.
    baseline = "predictions" if predictions is not None else "stand-in" if head is None else "head"
    layer = None
    if model is not None or data is not None:
        models.refuse_arrays(predictions=predictions, embeddings=embeddings)
        network, found = models.run(model, data, y, attribute, head, classes=classes)
        classes = found.classes
        y, attribute, (predictions, embeddings) = found.y, found.attribute, found.outputs
        present = models.last_layer(network, found.outputs)
        head, layer, baseline = (present.weight, present.bias), network.head_name, "model"
    if embeddings is None:
        raise InputError("A repair needs embeddings, or a model and its data.")
    method = recipes.choose_method(method, has_attribute=attribute is not None)
    if baseline == "predictions" and head is not None and method not in recipes.FINETUNES:
        raise InputError(f"With predictions given, head has no effect on {method}. Leave one out.")

    original = None if head is None else read_head(head)
    if original is not None:
        embeddings = as_matrix(embeddings, name="embeddings")
        _check_width(original, embeddings.shape[1])
        predictions = logits(original, embeddings) if predictions is None else predictions
    rows = read_rows(y, attribute, predictions, embeddings, classes)
    outputs = None
    if original is not None:
        outputs = output_columns(rows.classes, len(original.bias), classes)
        original = Head(original.weight[outputs], original.bias[outputs])
    elif classes is not None and rows.losses is None:
        raise InputError("classes names a model's outputs, so it needs a model, a head or logits.")
    if rows.attributes:
        rows = replace(rows, attributes=[cross(rows.attributes, rows.classes)])
    held = None if test is None else _read_test(test, rows.y)
    fitted, results = _repair(rows, method, original, held, baseline, seed)
    results["settings"] |= {
        "layer": layer,
        "outputs": None if outputs is None else outputs.tolist(),
    }
    return Repair(fitted.weight, fitted.bias, rows.classes, **results)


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


def _check_width(head: Head, units: int) -> None:
    if head.weight.shape[1] != units:
        raise InputError(
            f"The head reads {head.weight.shape[1]:,} units, but the embeddings have {units:,}. "
            "Give the input of that layer."
        )


def _read_test(test: Any, y: Codes) -> Array:
    held = to_array(test, name="test")
    if held.ndim != 1 or not set(held.tolist()) <= {0, 1}:
        raise InputError("test must be true or false for each row, as in test=(split == 'test').")
    check_length("test", len(held), len(y))
    held = held.astype(bool)
    if held.all() or len(np.unique(y[held])) < 2:
        raise InputError("test must mark rows of two or more classes, and leave others to fit.")
    return held


def _repair(
    rows: EncodedRows, method: str, start: Head | None, held: Array | None, baseline: str, seed: int
) -> tuple[TunedHead, dict[str, Any]]:
    assert rows.embeddings is not None
    x, y, classes = rows.embeddings, rows.y, len(rows.classes)
    attribute = rows.attributes[0] if rows.attributes else None
    cells, order = rows.cells(attribute), rows.canonical_order()
    fitting = order if held is None else order[~held[order]]
    _check_classes(rows, fitting)

    def fit(chosen: Codes, name: str | int, refits: int) -> TunedHead:
        part, rng = (x[chosen], y[chosen], cells[chosen]), stream(seed, "repair", name)
        return recipes.fit_head(method, *part, classes=classes, start=start, rng=rng, refits=refits)

    final = fit(fitting, "final", 20)
    before = np.zeros_like(y) if rows.predictions is None else rows.predictions
    after, scored = np.zeros_like(y), np.zeros(len(y), bool)
    splits = _folds(order, cells, seed) if held is None else iter([(fitting, np.flatnonzero(held))])
    for fold, (seen, unseen) in enumerate(splits):
        measured = fit(seen, fold, _FOLD_REFITS) if held is None else final
        after[unseen], scored[unseen] = logits(measured, x[unseen]).argmax(axis=1), True
        if rows.predictions is None:
            plain = recipes.stand_in(x, y, seen, classes, stream(seed, "stand-in", fold))
            before[unseen] = logits(plain, x[unseen]).argmax(axis=1)

    partition = replace(Partition.of(rows, attribute), cells=cells[scored])
    results = _compare(partition, (before == y)[scored], (after == y)[scored])
    results |= {
        "method": method,
        "baseline": baseline,
        "labels_used": recipes.labels_used(method, has_attribute=attribute is not None),
        "evaluation": "cross-fitted" if held is None else "held-out",
        "rows": {"fitted": len(fitting), "measured": int(scored.sum())},
        "settings": {"seed": seed, **final.settings},
    }
    results["summary"] = _explain(results, by_class=attribute is None)
    results["warnings"] = _warnings(results, partition, start)
    return final, results


def _check_classes(rows: EncodedRows, fitting: Codes) -> None:
    counts = np.bincount(rows.y[fitting], minlength=len(rows.classes))
    if counts.min() < 3:
        raise InputError(
            f"The label {rows.classes.tolist()[counts.argmin()]!r} has too few rows to fit, tune "
            f"and measure on: {counts.min()}. Give at least 3 of each class, and ideally far more."
        )


def _folds(order: Codes, cells: Codes, seed: int) -> Iterator[tuple[Codes, Codes]]:
    folds = stratified_folds(cells[order], _FOLDS, stream(seed, "folds"))
    smallest = np.unique(cells, return_counts=True)[1].min()
    for fold in range(min(_FOLDS, int(np.ceil(_ENOUGH_A_GROUP * _FOLDS / smallest)))):
        yield order[folds != fold], order[folds == fold]


def _compare(partition: Partition, before: Array, after: Array) -> dict[str, Any]:
    """Score both heads on the same rows, and judge the paired change."""
    sides: dict[str, Any] = {}
    for name, correct in (("before", before), ("after", after)):
        found = tables.accuracies([partition], correct)
        found["core_correlation"] = found["mean_group_accuracy"].as_correlation()
        groups = tables.list_groups([partition], correct)
        sides[name] = tables.flatten(found) | {
            "worst_group": tables.worst_group(groups),
            "groups": groups,
        }
    change = tables.changes(before, after, partition.cells)
    worst, mean = change["worst_group_accuracy"], change["mean_group_accuracy"]
    # The best mean-group accuracy of a head that sees the attribute alone, or nothing at all.
    values = len({group["attribute"] for group in groups})
    floor = values / len(groups)
    reached = found["mean_group_accuracy"]
    if worst.high < 0 or (mean.high < 0 and worst.value <= 0):
        verdict = "worse"
    elif reached.low <= floor or (mean.value < 0 and verdicts.near_guessing(reached.value, floor)):
        verdict = "no_better_than_guessing"  # A coin lifts the worst group too.
    elif worst.low > 0 or (mean.low > 0 and worst.value > 0):
        verdict = "helped"
    else:
        verdict = "no_clear_change"
    return {"verdict": verdict, **sides, "change": tables.flatten(change)}


def _explain(results: dict[str, Any], *, by_class: bool) -> list[str]:
    headline = {
        "helped": "The repair helped.",
        "no_clear_change": "The repair did not help measurably: the change is within the noise.",
        "worse": "The repair did not help: it made the model worse. Keep the last layer you have.",
        "no_better_than_guessing": "The repair did not help: with groups balanced, the new layer "
        "is little or no better than guessing. The embeddings may lack the real feature, or the "
        "rows may be too few.",
    }[results["verdict"]]
    unit = "class" if by_class else "group"
    sentences = [headline]
    for key, name in (
        ("worst_group_accuracy", f"Worst-{unit} accuracy"),
        ("mean_group_accuracy", f"Mean-{unit} accuracy"),
        ("accuracy", "Plain accuracy"),
    ):
        old, new = percent(results["before"][key]), percent(results["after"][key])
        low, high = results["change"]["intervals"][key]
        sentences.append(
            f"{name} went from {old} to {new}"
            f" (95% interval of the change: {100 * low:+z.1f} to {100 * high:+z.1f} points)."
        )
    measured = results["rows"]["measured"]
    if results["evaluation"] == "held-out":
        return [*sentences, f"Measured on {measured:,} rows that were neither fitted nor tuned on."]
    return [
        *sentences,
        f"Measured on {measured:,} rows, each by a layer that was neither fitted nor tuned on it. "
        "The layer you get was then fitted to all rows in the same way.",
    ]


def _warnings(results: dict[str, Any], partition: Partition, start: Head | None) -> list[str]:
    found = verdicts.group_warnings(results["after"]["groups"], tables.empty_groups([partition]))
    if results["baseline"] == "stand-in":
        found.append(
            '"Before" is a stand-in: an ordinary last layer fitted to the same rows with no '
            "balancing. Give the model's predictions or its head to compare with the model itself."
        )
    if start is None and results["method"] in recipes.FINETUNES:
        found.append("No head was given to fine-tune, so an ordinary one was fitted to start from.")
    if partition.attribute is None:
        found.append(
            "Without an attribute, tuning and measuring go by class, and cannot show whether a "
            "shortcut is gone."
        )
    return found
