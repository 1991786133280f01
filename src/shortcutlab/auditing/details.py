"""Add error rates, training counts and example rows to an audit. None affects its verdict."""

from dataclasses import replace
from typing import Any

import numpy as np

from shortcutlab.auditing.audited import Audit
from shortcutlab.auditing.examples import choose_examples
from shortcutlab.auditing.inputs import EncodedRows
from shortcutlab.auditing.partitions import Partition
from shortcutlab.auditing.rates import list_rates
from shortcutlab.auditing.summary import percent
from shortcutlab.stats.intervals import Array


def with_details(
    found: Audit,
    rows: EncodedRows,
    partitions: list[Partition],
    training: list[Array] | None,
    inputs: Any,
) -> Audit:
    groups, summary, worst, examples = found.groups, found.summary, found.worst_group, None
    if training is not None and worst is not None:
        counts = np.hstack([n[each.filled()] for n, each in zip(training, partitions, strict=True)])
        counts = counts if (counts % 1).any() else counts.astype(int)
        groups = groups.assign(training_count=counts)
        worst = worst | {"training_count": counts[groups["accuracy"].argmin()].item()}
        assert found.training_weighted_accuracy is not None
        low, high = map(percent, found.intervals["training_weighted_accuracy"])
        summary = [
            *summary,
            "With the groups as common as in training, accuracy would be "
            f"{percent(found.training_weighted_accuracy)} (95% interval {low} to {high}).",
        ]
    if inputs is not None:
        listed = found.to_dict()["groups"]
        examples = choose_examples(inputs, rows, partitions, listed, found.suspects)
    return replace(
        found,
        groups=groups,
        summary=summary,
        worst_group=worst,
        rates=list_rates(rows),
        examples=examples,
    )
