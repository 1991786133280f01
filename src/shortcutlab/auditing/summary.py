"""Names that audits and repairs share with their reports. Importing this loads nothing heavy."""

from collections.abc import Mapping
from typing import Any

METHODS = {
    "dfr": "deep feature reweighting (DFR)",
    "group-balanced": "group-balanced retraining",
    "class-balanced": "class-balanced retraining",
    "afr": "automatic feature reweighting (AFR)",
    "self": "selective last-layer finetuning (SELF)",
}
ACCURACIES = {
    "accuracy": "Accuracy",
    "mean_group_accuracy": "Mean-group accuracy",
    "training_weighted_accuracy": "Training-weighted accuracy",
    "worst_group_accuracy": "Worst-group accuracy",
}


def group_name(group: Mapping[str, Any]) -> str:
    """Return a group in words.

    >>> group_name({"label": "waterbird", "attribute_name": "place", "attribute": "land"})
    'label waterbird, place land'
    """
    if group["attribute_name"] is None:
        return f"label {group['label']}"
    return f"label {group['label']}, {group['attribute_name']} {group['attribute']}"


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def with_interval(result: Mapping[str, Any], name: str) -> str:
    low, high = result["intervals"][name]
    return f"{result[name]:z.2f} ({low:z.2f} to {high:z.2f})"
