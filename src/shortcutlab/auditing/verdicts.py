"""Turn an audit's intervals into a verdict, and the verdict into plain words."""

from typing import Any

import numpy as np

from shortcutlab.auditing.decoding import Decoding
from shortcutlab.auditing.partitions import SMALL, Group, Partition
from shortcutlab.auditing.reliance import Pull
from shortcutlab.auditing.summary import group_name, percent, with_interval
from shortcutlab.stats.intervals import Array, Interval

# The most pressing first.
VERDICTS = (
    "relies_core_not_learned",
    "relies_repairable",
    "relies",
    "too_few_rows",
    "no_reliance",
    "constant_predictor",
    "no_predictions",
)
NEGLIGIBLE = 0.01  # A million rows can establish a pull that matters to no one.
RULED_OUT = 0.2  # "No reliance" and "not learned" each need an upper limit below this.
_FEWEST_TO_DECODE = 100  # Balanced rows; from fewer, a decoder's failure shows nothing.
CONSTANT = (
    "The model is a constant predictor: it gives every row the same class. Check its threshold, "
    "its preprocessing and its training."
)
_UNREADABLE = (
    "The attribute cannot be read from the embeddings. Check that they are this model's, "
    "and in the order of the rows; if they are, label more rows."
)


def judge(counts: Array, pull: Pull | None, core: Interval, decoding: Decoding | None) -> str:
    """Return the verdict on one attribute, whose groups have ``counts`` (classes, values) rows.

    ``core`` is the model's own core correlation.
    """
    if pull is None:
        return "too_few_rows"
    value, low, high = pull.estimate
    if (low > 0 or high < 0) and abs(value) >= NEGLIGIBLE:
        return "relies" if decoding is None else _judge_decoding(decoding, core, counts)
    ample = counts >= SMALL
    compared = (ample.sum(axis=1) >= 2).all() and ample.any(axis=0).all()
    return "no_reliance" if compared and pull.bound < RULED_OUT else "too_few_rows"


def _judge_decoding(decoding: Decoding, core: Interval, counts: Array) -> str:
    floor = decoding.core_floor
    enough = counts[counts > 0].min() >= SMALL and decoding.fitted_rows >= _FEWEST_TO_DECODE
    # A decoder's failure counts only if it can read the shortcut, and the model does no better.
    readable = decoding.spurious.low > decoding.spurious_floor
    if enough and readable and near_guessing(max(decoding.core.high, core.high), floor):
        return "relies_core_not_learned"
    gains = decoding.gains["mean_group_accuracy"], decoding.gains["worst_group_accuracy"]
    coin = gains[0].value < 0 and near_guessing(decoding.core.value, floor)
    if decoding.core.low > floor and not coin and any(gain.low > 0 for gain in gains):
        return "relies_repairable"
    return "relies"


def near_guessing(score: float, floor: float) -> bool:
    """Say whether an accuracy or a correlation has come only a little way from guessing to 1."""
    return bool(score < floor + RULED_OUT * (1 - floor))


def needs_rows(partition: Partition, most: int = 5) -> list[Group]:
    """Return the groups that limit the verdict most: those up to twice the smallest's size."""
    counts = partition.total()
    order = np.argsort(counts, kind="stable")[:most]
    short = order[counts[order] <= max(2 * counts.min(), SMALL - 1)]
    return [partition.name(cell) | {"count": int(counts[cell])} for cell in short]


def explain(finding: dict[str, Any]) -> list[str]:
    """Return the verdict on one attribute, then its evidence, then what to do."""
    if finding["name"] == "attribute":  # It was given no name.
        finding = finding | {"name": "the attribute"}
    name, verdict = finding["name"], finding["verdict"]
    if verdict == "no_predictions":
        return [
            f"Without predictions, reliance on {name} cannot be judged.",
            *_decodability(finding),
            "Add the model's predictions for a verdict.",
        ]
    if verdict == "too_few_rows":
        return [
            f"There are too few rows to tell whether the model relies on {name}.",
            _pull_sentence(finding) if finding["pull"] else f"No label has two values of {name}.",
            _more_rows(finding),
        ]
    if verdict == "no_reliance":
        return [
            f"No reliance on {name} was seen.",
            f"Among rows of the same label, it changes how often any class is predicted by "
            f"{100 * finding['pull']['bound']:.1f} points at most.",
            *_decodability(finding),
        ]
    if verdict == "constant_predictor":
        return []
    return _explain_reliance(finding)


def _explain_reliance(finding: dict[str, Any]) -> list[str]:
    relies, evidence = f"The model relies on {finding['name']}", _pull_sentence(finding)
    if finding["decoded_core"] is None:
        advice = "Add embeddings to learn whether retraining the last layer would help."
        return [f"{relies}.", evidence, advice]
    decoded = (
        f"A new last layer reaches a core correlation of {with_interval(finding, 'decoded_core')} "
        f"on unseen rows. The model has {with_interval(finding, 'core_correlation')}, and the "
        f"attribute alone would give {finding['decoded_core_floor']:z.2f}."
    )
    headline, advice = {
        "relies_repairable": (
            ", and retraining the last layer will help.",
            "Run repair on these rows.",
        ),
        "relies_core_not_learned": (
            ", and the real feature was not learned.",
            "Retraining the last layer cannot fix that. Train the whole model on better balanced "
            "data, or start from a stronger encoder.",
        ),
        "relies": (
            ". These rows do not show that retraining the last layer would help.",
            _more_rows(finding) if _decodes_attribute(finding) else _UNREADABLE,
        ),
    }[finding["verdict"]]
    return [relies + headline, evidence, decoded, advice]


def _pull_sentence(finding: dict[str, Any]) -> str:
    pull = finding["pull"]
    low, high = (100 * limit for limit in pull["interval"])
    direction = "more"
    if pull["value"] < 0:
        direction, low, high = "less", -high, -low
    return (
        f"Where {finding['name']} is {pull['attribute']}, the model predicts {pull['towards']} "
        f"{direction} often than for other rows of the same label, by "
        f"{100 * abs(pull['value']):.1f} points (95% interval {low:z.1f} to {high:z.1f})."
    )


def _decodes_attribute(finding: dict[str, Any]) -> bool:
    return bool(finding["intervals"]["decoded_spurious"][0] > finding["decoded_spurious_floor"])


def _decodability(finding: dict[str, Any]) -> list[str]:
    if finding["decoded_spurious"] is None or not _decodes_attribute(finding):
        return []
    return [
        f"The embeddings do encode {finding['name']}, with a decoded correlation of "
        f"{with_interval(finding, 'decoded_spurious')}, but that alone is not reliance."
    ]


def _more_rows(finding: dict[str, Any]) -> str:
    groups = "; ".join(f"{group_name(g)} (has {g['count']:,})" for g in finding["needs_rows"])
    return f"Label more rows with {groups}."


def worst_sentence(worst: Group, accuracy: float) -> str:
    low, high = worst["interval"]
    return (
        f"Accuracy is {percent(accuracy)} overall, and {percent(worst['accuracy'])} "
        f"({percent(low)} to {percent(high)}) in the worst group: {group_name(worst)}, with "
        f"{worst['count']:,} {'row' if worst['count'] == 1 else 'rows'}."
    )


def group_warnings(groups: list[Group], empty: list[Group]) -> list[str]:
    small = [group for group in groups if group["small"]]
    return [
        sentence.format(_listed(found))
        for found, sentence in (
            (empty, "Empty, and left out of every average: {}."),
            (small, f"Fewer than {SMALL} rows, so the accuracy is very uncertain: {{}}."),
        )
        if found
    ]


def _listed(groups: list[Group], most: int = 4) -> str:
    more = f"; and {len(groups) - most:,} more groups" if len(groups) > most else ""
    return "; ".join(group_name(group) for group in groups[:most]) + more


def explain_suspects(count: int, basis: str) -> list[str]:
    if count == 0:
        advice = "The model makes no errors here, so no row stands out. Add logits or embeddings."
    else:
        advice = (
            f"The suspects are the rows most likely to be in a minority group, ranked by {basis}. "
            "See what the first of them share, label that on a random sample, and audit again."
        )
    return ["Without an attribute, reliance cannot be judged.", advice]
