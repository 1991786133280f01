"""Names that audits and repairs share with their reports. Importing this loads nothing heavy."""

from collections.abc import Mapping, Sequence
from typing import Any

METHODS = {
    "dfr": "deep feature reweighting (DFR)",
    "group-balanced": "group-balanced retraining",
    "class-balanced": "class-balanced retraining",
    "afr": "automatic feature reweighting (AFR)",
    "self": "selective last-layer finetuning (SELF)",
    "group-free": "group-free retraining",
    "paired": "retraining on edited copies",
}
ACCURACIES = {
    "accuracy": "Accuracy",
    "mean_group_accuracy": "Mean-group accuracy",
    "training_weighted_accuracy": "Training-weighted accuracy",
    "worst_group_accuracy": "Worst-group accuracy",
}
RATES = {
    "auc": "AUC",
    "false_positive_rate": "False positive rate",
    "false_negative_rate": "False negative rate",
}
MAX_DRAWN = 24
MAX_LISTED = 200
SUSPECTS_SHOWN = 50
_MAX_PRINTED = 16


def group_name(group: Mapping[str, Any]) -> str:
    """Return a group in words.

    >>> group_name({"label": "waterbird", "attribute_name": "place", "attribute": "land"})
    'label waterbird, place land'
    """
    if group["attribute_name"] is None:
        return f"label {group['label']}"
    return f"label {group['label']}, {group['attribute_name']} {group['attribute']}"


def group_names(groups: Sequence[Mapping[str, Any]], most: int = 4) -> str:
    more = f"; and {len(groups) - most:,} more groups" if len(groups) > most else ""
    return "; ".join(map(group_name, groups[:most])) + more


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def with_interval(result: Mapping[str, Any], name: str) -> str:
    low, high = result["intervals"][name]
    return f"{result[name]:z.2f} ({low:z.2f} to {high:z.2f})"


def least_accurate(groups: list[dict[str, Any]], most: int) -> list[int]:
    """Return the positions of all groups, or of the ``most`` least accurate, in their own order."""
    ranked = sorted(range(len(groups)), key=lambda at: groups[at]["accuracy"] or 0)
    return sorted(ranked[:most])


def value_name(record: Mapping[str, Any]) -> str:
    name = record["attribute_name"]
    return "all rows" if name is None else f"{name} {record['attribute']}"


def group_table(sides: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[list[str]]:
    """Return a header and a line for each group, with its accuracy on each of ``sides``."""
    rows = list(zip(*sides.values(), strict=True))
    if len(rows) > _MAX_PRINTED:
        rows.sort(key=lambda row: row[0]["accuracy"] or 0)
    lines = [
        [group_name(row[0]), f"{row[0]['count']:,}"]
        + [_estimate(side["accuracy"], side["interval"]) for side in row]
        for row in rows[:_MAX_PRINTED]
    ]
    return [["Group", "Rows", *sides], *lines, *left_out(len(rows) - len(lines), "groups")]


def rate_table(rates: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Return a header and the lines of a positive class's rates; nothing for more classes."""
    if len({record["label"] for record in rates}) != 1:
        return []
    names = [name for name in RATES if rates[0][name] is not None]
    lines = [
        [value_name(each), *(_estimate(each[name], each["intervals"].get(name)) for name in names)]
        for each in rates[:_MAX_PRINTED]
    ]
    header = [f"Positive: {rates[0]['label']}", *(RATES[name] for name in names)]
    return [header, *lines, *left_out(len(rates) - len(lines), "values")]


def left_out(count: int, what: str) -> list[list[str]]:
    """Return a table's last line, which counts the lines that are not shown, if there are any."""
    return [[f"and {count:,} more {what}"]] if count > 0 else []


def _estimate(value: float | None, interval: Any) -> str:
    return "-" if value is None else "{:.3f} ({:.3f} to {:.3f})".format(value, *interval)


FOR_PAGES = {
    "accuracies": ACCURACIES,
    "rates": RATES,
    "most_drawn": MAX_DRAWN,
    "most_listed": MAX_LISTED,
    "group_name": group_name,
    "value_name": value_name,
}
"""The names that the templates of audits, comparisons and repairs share."""
