"""Test whether a model relies on a shortcut, and whether it has learned the core feature."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab._core.errors import InputError, check_choice, check_count
from shortcutlab.auditing import models, reliance, verdicts
from shortcutlab.auditing import partitions as tables
from shortcutlab.auditing.arguments import Attributes, Column, Matrix, Predictions, TrainingGroups
from shortcutlab.auditing.audited import Audit
from shortcutlab.auditing.decoding import cross_decode
from shortcutlab.auditing.inputs import EncodedRows, cross, plain, read_rows
from shortcutlab.auditing.partitions import Partition
from shortcutlab.auditing.summary import ACCURACIES
from shortcutlab.auditing.suspects import rank_suspects
from shortcutlab.learners.adapters import Layer, Model, ModelData
from shortcutlab.stats.intervals import Array

GROUPINGS = ("each", "crossed", "present")


def audit(
    model: Model | None = None,
    data: ModelData | None = None,
    *,
    y: Column | None = None,
    attribute: Attributes | None = None,
    predictions: Predictions | None = None,
    embeddings: Matrix | None = None,
    grouping: str = "each",
    training_groups: TrainingGroups | None = None,
    classes: Column | None = None,
    head: Layer | None = None,
    seed: int = 0,
) -> Audit:
    """Test whether a classifier relies on an attribute, on rows that it was not trained on.

    Give arrays (``predictions``, ``embeddings`` or both), or a PyTorch ``model`` and its ``data``.
    Lists, NumPy arrays, pandas objects and tensors are read alike, by position.

    Args:
        model: A PyTorch classifier. It is left as it was.
        data: A dataset or loader of (input, label) or (input, label, attribute), or the inputs.
        y: Each row's label, of any type.
        attribute: Each row's value of the suspected shortcut; a mapping or DataFrame for several.
            Without one, ``suspects`` ranks the rows most likely to be in a minority group.
        predictions: Predicted labels, or logits or probabilities of shape (rows, classes).
        embeddings: The last layer's input, of shape (rows, units).
        grouping: How several attributes make groups. With "each" they overlap; "crossed" has one
            for every combination; "present" has groups only where a yes-or-no attribute is true.
        training_groups: The training set's ``(y, attribute)``, or ``{(label, value): count}``, for
            the training-weighted accuracy.
        classes: The label that each output stands for, if that is not its number or sorted order.
        head: The name of the model's last linear layer, if it is not found unaided.
        seed: Draws the folds in which embeddings are decoded.

    >>> y, place = [0, 0, 1, 1] * 50, ["land", "water"] * 100
    >>> found = audit(y=y, attribute=place, predictions=[0, 1, 0, 1] * 50)
    >>> found.verdict, found.worst_group_accuracy, found.spurious_correlation
    ('relies', 0.0, 1.0)
    """
    check_choice("grouping", grouping, GROUPINGS)
    seed = check_count("seed", seed)
    if model is not None or data is not None:
        models.refuse_arrays(predictions=predictions, embeddings=embeddings)
        _, found = models.run(model, data, y, attribute, head, classes=classes)
        classes = found.classes
        y, attribute, (predictions, embeddings) = found.y, found.attribute, found.outputs
    elif head is not None:
        raise InputError("head names a layer of model, so it has no effect without one.")
    if predictions is None and embeddings is None:
        raise InputError("There is nothing to audit. Give predictions, embeddings or both.")
    rows = read_rows(y, attribute, predictions, embeddings, classes)
    _refuse_idle_options(rows, grouping, training_groups, classes)
    if grouping == "crossed":
        rows = replace(rows, attributes=[cross(rows.attributes, rows.classes)])
    return _audit(rows, grouping, training_groups, seed)


def _refuse_idle_options(
    rows: EncodedRows, grouping: str, training_groups: Any, classes: Any
) -> None:
    if grouping == "crossed" and len(rows.attributes) < 2:
        raise InputError('The grouping "crossed" needs two or more attributes.')
    if grouping == "present" and not rows.attributes:
        raise InputError('The grouping "present" needs an attribute.')
    if training_groups is not None and (not rows.attributes or rows.predictions is None):
        raise InputError("The training groups have no effect without an attribute and predictions.")
    if classes is not None and rows.losses is None:
        raise InputError("classes names a model's outputs, so it needs a model, or its logits.")


def _audit(rows: EncodedRows, grouping: str, training_groups: Any, seed: int) -> Audit:
    partitions = [
        Partition.of(rows, attribute, present=grouping == "present")
        for attribute in rows.attributes or [None]  # type: ignore[list-item]
    ]
    correct = None if rows.predictions is None else rows.predictions == rows.y
    training = (
        None if training_groups is None else tables.training_counts(training_groups, partitions)
    )
    estimates: dict[str, Any] = dict.fromkeys([*ACCURACIES, "core_correlation"])
    if correct is not None:
        estimates |= tables.accuracies(partitions, correct, training)
        estimates["core_correlation"] = estimates["mean_group_accuracy"].as_correlation()
    figures = tables.flatten(estimates)
    groups, empty = tables.list_groups(partitions, correct), tables.empty_groups(partitions)
    worst = tables.worst_group(groups)

    findings = _examine_attributes(rows, training, seed)
    for name in ("spurious_correlation", "decoded_core", "decoded_spurious"):
        figures[name] = findings[0][name] if findings else None
        if figures[name] is not None:
            figures["intervals"][name] = findings[0]["intervals"][name]
    verdict = findings[0]["verdict"] if findings else "no_attribute"
    summary = [sentence for finding in findings for sentence in finding["summary"]]
    suspects = None
    if not findings:
        suspects, basis = rank_suspects(rows, seed)
        summary = verdicts.explain_suspects(len(suspects), basis)
    if _is_constant(rows):
        verdict = "constant_predictor"
        summary.insert(0, verdicts.CONSTANT)
    if worst is not None:
        summary.append(verdicts.worst_sentence(worst, figures["accuracy"]))

    return Audit(
        verdict=verdict,
        summary=summary,
        warnings=verdicts.group_warnings(groups, empty)
        + _warnings(rows, partitions, training, findings),
        rows=len(rows.y),
        worst_group=worst,
        groups=pd.DataFrame(groups, dtype=object).infer_objects(),
        empty_groups=empty,
        attributes=findings,
        settings={"grouping": grouping, "seed": seed},
        suspects=suspects,
        **figures,
    )


def _examine_attributes(
    rows: EncodedRows, training: list[Array] | None, seed: int
) -> list[dict[str, Any]]:
    """Return the findings on each attribute, the most pressing first."""
    findings = []
    order = None if rows.embeddings is None or not rows.attributes else rows.canonical_order()
    for index in range(len(rows.attributes)):
        finding = _examine(rows, index, None if training is None else training[index], order, seed)
        findings.append(finding | {"summary": verdicts.explain(finding)})

    def urgency(finding: dict[str, Any]) -> tuple[int, float]:
        size = abs(finding["pull"]["value"]) if finding["pull"] else 0
        relies = finding["verdict"].startswith("relies")
        return 0 if relies else verdicts.VERDICTS.index(finding["verdict"]), -size

    return sorted(findings, key=urgency)


def _examine(
    rows: EncodedRows, index: int, training: Array | None, order: Array | None, seed: int
) -> dict[str, Any]:
    attribute = rows.attributes[index]
    partition = Partition.of(rows, attribute)
    decoding = None if order is None else cross_decode(rows, attribute, order, seed)
    pull = pairing = core = spurious = None
    verdict = "no_predictions"
    if rows.predictions is not None:
        pull = reliance.strongest_pull(rows, attribute, reliance.shared_alpha(rows))
        pairing = reliance.pair_values(rows, attribute, training)
        accuracies = tables.accuracies([partition], rows.predictions == rows.y)
        core = accuracies["mean_group_accuracy"].as_correlation()
        if pairing is not None:
            spurious = reliance.spurious_correlation(rows, attribute, pairing)
        counts = partition.total().reshape(len(rows.classes), -1)
        verdict = "constant_predictor"
        if not _is_constant(rows):
            verdict = verdicts.judge(counts, pull, core, decoding)
    estimates = {
        "core_correlation": core,
        "spurious_correlation": spurious,
        "decoded_core": decoding and decoding.core,
        "decoded_spurious": decoding and decoding.spurious,
    }
    pairs = None if pairing is None else zip(attribute.levels, rows.classes[pairing], strict=True)
    return {
        "name": attribute.name,
        "verdict": verdict,
        "pull": pull and pull.to_dict(rows, attribute),
        **tables.flatten(estimates),  # type: ignore[arg-type]
        "decoded_core_floor": decoding and decoding.core_floor,
        "decoded_spurious_floor": decoding and decoding.spurious_floor,
        "pairing": pairs and [{"attribute": plain(a), "label": plain(k)} for a, k in pairs],
        "units": decoding and decoding.units,
        "needs_rows": verdicts.needs_rows(partition)
        if verdict in ("too_few_rows", "relies")
        else [],
    }


def _is_constant(rows: EncodedRows) -> bool:
    return rows.predictions is not None and bool((rows.predictions == rows.predictions[0]).all())


def _warnings(
    rows: EncodedRows,
    partitions: list[Partition],
    training: list[Array] | None,
    findings: list[Any],
) -> list[str]:
    found = []
    if rows.predictions is not None and (strangers := int((rows.predictions < 0).sum())):
        found.append(
            f"{strangers:,} predictions are of a class that no row has, and count as wrong."
        )
    for partition, counts in zip(partitions, training or [], strict=False):
        unseen = counts[np.append(partition.total() == 0, True)].sum() / counts.sum()
        if unseen > 0:
            found.append(
                f"{unseen:.1%} of the training rows are in groups with no audited row, which the "
                "training-weighted accuracy leaves out."
            )
    cleared = {finding["name"] for finding in findings if finding["verdict"] == "no_reliance"}
    for attribute in rows.attributes:
        if attribute.name in cleared and reliance.has_accuracy_gap(rows, attribute):
            found.append(
                f"Accuracy does differ by {attribute.name} within a label, though not in favour of "
                "any class. Such rows may simply be harder."
            )
    return found
