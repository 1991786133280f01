"""A run in a few plain sentences."""

from shortcutlab.reports.pages import number
from shortcutlab.runs.results import Run

_FEWEST_DECODED_ROWS = 50
_PRONOUNCED = 0.2  # A smaller difference between correlations is not worth a sentence.
_POOR = 0.5  # Below this, most of a group's rows are wrong.


def summarise(run: Run) -> list[str]:
    """Return what happened, when each feature was learned, and what the network still holds."""
    sentences = [*_status(run), *_method(run)]
    if len(run.history) and run.status != "diverged":
        sentences += alarm(run)
        features = [name for name in ("spurious", "core") if f"{name}_correlation" in run.final]
        sentences += [_learning(run, feature) for feature in features]
        sentences += [*_holding(run), *_groups(run), *_neurons(run)]
    return sentences


def alarm(run: Run) -> list[str]:
    """Say so if a user's own model fails a group. In an experiment, that is what one expects."""
    groups = run.groups.dropna(subset="accuracy")
    if "tracker" not in run.specification or groups.empty:
        return []
    best = groups.groupby("label")["accuracy"].transform("max")
    failing = groups[(groups["accuracy"] < _POOR) | (best - groups["accuracy"] > _PRONOUNCED)]
    if failing.empty:
        return []
    worst = failing.loc[failing["accuracy"].idxmin()]
    same_label = groups[groups["label"] == worst["label"]]
    other = same_label.loc[same_label["accuracy"].idxmax()]
    attribute = (
        f" and attribute {worst['attribute']}" if len(run.task["attribute_names"]) > 1 else ""
    )
    sentence = (
        f"The model does poorly on a group: it is right on {worst['accuracy']:.0%} of the rows "
        f"with label {worst['label']}{attribute} ({worst['count']:,} held out)"
    )
    if other["accuracy"] - worst["accuracy"] <= _PRONOUNCED:
        return [sentence + "."]
    return [
        f"{sentence}, against {other['accuracy']:.0%} with attribute {other['attribute']}. A "
        "shortcut leaves such a gap; an audit tests whether this is one."
    ]


def effort(run: Run) -> str:
    """Return the steps, the time and the learner, in one line."""
    time = f" in {run.seconds:,.1f} s" if run.seconds else ""
    return f"{_steps(run.steps)}{time}, {run.backend} backend."


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count:,} steps"


def _status(run: Run) -> list[str]:
    if run.status == "diverged":
        rate = "training.learning_rate" if "training" in run.specification else "the learning rate"
        return [f"Training diverged at step {run.steps:,}: the logits blew up. Lower {rate}."]
    if run.status != "done":
        return [f"The run is unfinished, with results up to step {run.steps:,}."]
    return []


def _method(run: Run) -> list[str]:
    """Say what a method was given and found, unless it is plain training."""
    method, notes = run.method, run.method.get("notes", {})
    if not method or (method["name"], method["selection"]) == ("erm", "last"):
        return []
    fitting, selection = (
        {"none": "no"}.get(method[use], method[use])
        for use in ("labels_for_fitting", "labels_for_selection")
    )
    sentences = [
        f"The method {method['name'].rpartition(':')[2]} used {fitting} group labels to fit, "
        f"and {selection} group labels to select."
    ]
    if "minority_rows" in notes:
        score = f" (Jaccard {number(notes['jaccard'])})" if "jaccard" in notes else ""
        sentences.append(
            f"It took {notes['minority_rows']:,} training rows for the minority{score}."
        )
    if "kept_inputs" in notes:
        sentences.append(f"It found that {len(notes['kept_inputs'])} inputs decide the label.")
    if "fallback" in notes:
        sentences.append(f"It fell back on {notes['fallback']}.")
    if notes.get("selected_step", run.steps) != run.steps:
        sentences.append(f"The result is its checkpoint of step {notes['selected_step']:,}.")
    return sentences


def _learning(run: Run, feature: str) -> str:
    metric = f"{feature}_correlation"
    values, steps = run.history[metric], run.history["step"]
    reached, end = run.first_step(metric), number(values.iloc[-1])
    if reached is not None:
        when = f"by step {reached:,}" if reached else "from the start"
        return (
            f"The {feature} feature was learned {when} "
            f"(correlation {run.threshold:g} or more), and ends at {end}."
        )
    if feature == "spurious" and values.iloc[-1] > _PRONOUNCED and alarm(run):
        return f"The predictions partly follow the spurious feature: its correlation ends at {end}."
    peak = values.idxmax()
    course = f"ends at {end}"
    if values[peak] - values.iloc[-1] > _PRONOUNCED:
        course = f"peaked at {number(values[peak])} at step {steps[peak]:,}, and {course}"
    return (
        f"The {feature} feature did not reach a correlation of {run.threshold:g} "
        f"in {_steps(steps.iloc[-1])}; it {course}."
    )


def _holding(run: Run) -> list[str]:
    final = run.final
    held = {name: final.get(f"decoded_{name}") for name in ("core", "spurious")}
    parts = [f"{name} feature at {number(v)}" for name, v in held.items() if v is not None]
    if not parts:
        return []
    sentence = f"A new last layer can read the {' and the '.join(parts)}"
    core, spurious = held["core"], held["spurious"]
    counts = run.groups["count"][run.groups["count"] > 0]
    if len(counts) * (counts.min() // 2) < _FEWEST_DECODED_ROWS:  # It takes equal groups.
        sentence += f", but that says little: the rarest group has {counts.min():,} held-out rows"
    elif core is not None and core - final["core_correlation"] > _PRONOUNCED:
        sentence += ": the network knows more of the core feature than it uses"
    elif spurious is not None and spurious - final.get("spurious_correlation", 1) > 2 * _PRONOUNCED:
        sentence += ": the network still holds the shortcut"
    return [sentence + "."]


def _groups(run: Run) -> list[str]:
    groups = run.groups.dropna(subset="accuracy")
    if groups.empty:
        return []
    always = groups.groupby("label")["accuracy"].agg(["min", "max"])
    if (always["max"] > 0).sum() == 1 and (always["min"] == 1).any():
        return [f"The network predicts {always['min'].idxmax()} for every input."]
    if (groups["accuracy"] == 1).all():
        return ["Every held-out row of every group is classified correctly."]
    worst = groups.loc[groups["accuracy"].idxmin()]
    attribute = f", attribute {worst['attribute']}" if len(run.task["attribute_names"]) > 1 else ""
    return [
        f"Worst-group accuracy is {number(worst['accuracy'])} (label {worst['label']}{attribute})."
    ]


def _neurons(run: Run) -> list[str]:
    if "core_neurons" not in run.final:
        return []
    core, spurious = run.final["core_neurons"], run.final["spurious_neurons"]
    return [
        f"Neurons of the last hidden layer: {core:,.0f} serve the core feature, "
        f"{spurious:,.0f} the spurious one."
    ]
