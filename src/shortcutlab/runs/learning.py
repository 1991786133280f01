"""Say in a sentence when a run learned one feature."""

import pandas as pd

from shortcutlab._core.text import first_few
from shortcutlab.reports.pages import counted, number
from shortcutlab.runs.results import Run, own_history
from shortcutlab.stats.harder import near_guessing

PRONOUNCED = 0.2  # A smaller difference between correlations is not worth a sentence.

_BIASED = 0.5  # The least correlation of a constant prediction that could pass for learning.


def learning(run: Run, metric: str, feature: str, *, fails_a_group: bool) -> str:
    """Describe the course of the correlation ``metric``, which is with ``feature``."""
    values = own_history(run).set_index("step")[metric]
    reached, end = run.first_step(metric), number(values.iloc[-1])
    is_core = metric == "core_correlation"
    if reached is not None:
        when = f"by step {reached:,}" if reached else "from the start"
        return (_constant(run, reached) if is_core else None) or (
            f"{feature.capitalize()} was learned {when} "
            f"(correlation {run.threshold:g} or more), and ends at {end}."
        )
    if not is_core and (reversal := _reversed(run, values, feature)):
        return reversal
    if metric == "spurious_correlation":
        if fails_a_group and values.iloc[-1] > PRONOUNCED:
            return f"The predictions partly follow {feature}: its correlation ends at {end}."
        if pairing := _doubtful_pairing(run, end):
            return pairing
    course = f"ends at {end}"
    if values.max() - values.iloc[-1] > PRONOUNCED:
        course = f"peaked at {number(values.max())} at step {values.idxmax():,}, and {course}"
    return (
        f"{feature.capitalize()} did not reach a correlation of {run.threshold:g} "
        f"in {counted(values.index[-1], 'step')}; it {course}."
    )


def _constant(run: Run, step: int) -> str | None:
    """Say so if the core correlation at ``step`` is high only because one class is common."""
    history = own_history(run)
    if "mean_group_accuracy" not in history:
        return None
    then, balanced = history[history["step"] == step].iloc[0], history["mean_group_accuracy"]
    is_guess = near_guessing(then["mean_group_accuracy"], 1 / len(run.task["class_names"]))
    if not is_guess or then["core_correlation"] <= _BIASED:
        return None
    return (
        f"The core feature is so biased that a constant prediction has a correlation of "
        f"{run.threshold:g} or more. Go by mean-group accuracy, which ends at "
        f"{number(balanced.iloc[-1])}."
    )


def _reversed(run: Run, values: pd.Series, feature: str) -> str | None:
    is_reversed = values.idxmin() and -values.min() > max(values.max(), 2 * PRONOUNCED)
    if len(run.task["class_names"]) != 2 or not is_reversed:
        return None
    return (
        f"The predictions followed {feature} with the opposite sign: its correlation reached "
        f"{number(values.min())} at step {values.idxmin():,}, and ends at "
        f"{number(values.iloc[-1])}."
    )


def _doubtful_pairing(run: Run, end: str) -> str | None:
    """Say so if accuracy differs by an attribute whose place in training is not known."""
    accuracies = run.groups.groupby("label")["accuracy"]
    differs = (accuracies.max() - accuracies.min() > PRONOUNCED).any()
    is_known = run.groups["training_share"].notna().any()
    if len(run.task["class_names"]) <= 2 or is_known or not differs:
        return None
    pairs = zip(run.task["attribute_names"], run.task["class_names"], strict=True)
    paired = first_few([f"{value} with {label}" for value, label in pairs], 3)
    return (
        f"The spurious correlation ends at {end}, but it pairs attribute and label as "
        f"{paired}. If they went together otherwise in training, give training_groups."
    )
