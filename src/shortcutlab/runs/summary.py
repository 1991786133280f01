"""A run in a few plain sentences."""

from shortcutlab.probes.shortcuts import numbered, of_each_shortcut, shortcut_count
from shortcutlab.reports.pages import counted, number
from shortcutlab.runs.learning import PRONOUNCED, learning
from shortcutlab.runs.results import Run
from shortcutlab.tasks.shortcuts import describe_known, listed

_FEWEST_DECODED_ROWS = 50
_MANY_NEURONS = 10
_POOR = 0.5  # Below this, most of a group's rows are wrong.


def summarise(run: Run) -> list[str]:
    """Return what happened, when each feature was learned, and what the network still holds."""
    sentences = [*_status(run), *_method(run), *run.method.get("warnings", ())]
    if len(run.history) and run.status != "diverged":
        sentences += (alarms := alarm(run))
        features = _features(run, "spurious_correlation") | {"core_correlation": "the core feature"}
        sentences += [
            learning(run, metric, feature, fails_a_group=bool(alarms))
            for metric, feature in features.items()
            if metric in run.final
        ]
        sentences += [*_leaning(run), *_holding(run), *_groups(run), *_memorising(run)]
        sentences += _neurons(run)
    return sentences


def _features(run: Run, metric: str) -> dict[str, str]:
    """Return a metric's column for each shortcut, with what a sentence calls that shortcut."""
    count = shortcut_count(run.task)
    names = ["the spurious feature"] if count == 1 else numbered("shortcut", count, " ")
    return dict(zip(numbered(metric, count), names, strict=True))


def alarm(run: Run) -> list[str]:
    """Say so if a user's own model fails a group. In an experiment, that is what one expects."""
    groups = run.groups.dropna(subset="accuracy")
    if "tracker" not in run.specification or groups.empty:
        return []
    best = groups.groupby("label")["accuracy"].transform("max")
    failing = groups[(groups["accuracy"] < _POOR) | (best - groups["accuracy"] > PRONOUNCED)]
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
    if other["accuracy"] - worst["accuracy"] <= PRONOUNCED:
        return [sentence + "."]
    return [
        f"{sentence}, against {other['accuracy']:.0%} with attribute {other['attribute']}. A "
        "shortcut leaves such a gap; an audit tests whether this is one."
    ]


def effort(run: Run) -> str:
    """Return the steps, the time and the learner, in one line."""
    time = f" in {run.seconds:,.1f} s" if run.seconds else ""
    return f"{counted(run.steps, 'step')}{time}, {run.backend} backend."


def divergence_advice(run: Run) -> str:
    """Say what to change in a run that diverged. Before its first step, that is not the rate."""
    if "training" not in run.specification:
        return "Lower the learning rate." if run.steps else "Look at the weights and the inputs."
    if run.steps:
        return "Lower training.learning_rate."
    if run.specification.get("model", {}).get("init_scale", 1) > 1:
        return "Lower model.init_scale."
    return "Scale the inputs or the initial weights down."


def _status(run: Run) -> list[str]:
    if run.status == "diverged":
        return [
            f"Training diverged at step {run.steps:,}: the logits blew up. {divergence_advice(run)}"
        ]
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
    if known := told_of(run):
        sentences.append(f"Its groups were made from {describe_known(known)} alone.")
    if action := action_taken(run):
        sentences.append(f"It {action}.")
    if "remedy" in notes and (accuracy := run.final.get("training_weighted_accuracy")) is not None:
        sentences.append(
            f"Its average accuracy, with groups as in training, is {number(accuracy)}."
        )
    if "minority_rows" in notes:
        score = f" (Jaccard {number(notes['jaccard'])})" if "jaccard" in notes else ""
        sentences.append(
            f"It took {notes['minority_rows']:,} training rows for the minority{score}."
        )
    if spans := [f"{start + 1:,} to {end:,}" for start, end in method.get("discarded_steps", ())]:
        sentences.append(f"Steps {listed(spans)} trained a network that it then discarded.")
    if notes.get("selected_step", run.steps) != run.steps:
        sentences.append(f"The result is its checkpoint of step {notes['selected_step']:,}.")
    return sentences


def action_taken(run: Run) -> str | None:
    """Return what a method that can take several courses did, as a phrase to follow "it"."""
    notes = run.method.get("notes", {})
    if "kept_inputs" in notes:
        return f"found that {len(notes['kept_inputs'])} inputs decide the label"
    if "fallback" in notes:
        return f"fell back on {notes['fallback']}"
    if (shifted := notes.get("most_shifted_input")) is not None:
        name = (
            f"the column {shifted}" if isinstance(shifted, str) else f"the input at index {shifted}"
        )
        return f"{notes.get('remedy')}; the groups differ most in {name}"
    return str(notes["remedy"]) if "remedy" in notes else None


def told_of(run: Run) -> list[int]:
    """Return the shortcuts in a method's group labels, if it had such labels and not of all."""
    used = {run.method.get(use, "none") for use in ("labels_for_fitting", "labels_for_selection")}
    return [] if used == {"none"} else list(run.task.get("known_shortcuts", ()))


def _leaning(run: Run) -> list[str]:
    """Say so if the predictions follow a shortcut that the method was not told of."""
    final, known = run.final, told_of(run)
    ends = dict(enumerate((final[m] for m in of_each_shortcut("spurious_correlation", final)), 1))
    most = max((ends[each] for each in known if each in ends), default=1)
    leaned = [each for each, end in ends.items() if end > max(most, 0) + PRONOUNCED]
    if not known or not leaned:
        return []
    seen = listed([number(final[f"worst_group_accuracy_{each}"]) for each in known])
    return [
        f"The network leans on {describe_known(leaned)}, of which the method was not told. Groups "
        f"made from {describe_known(known)}{' in turn' if len(known) > 1 else ''} would show a "
        f"worst-group accuracy of {seen}."
    ]


def _memorising(run: Run) -> list[str]:
    if (share := run.final.get("wrong_labels_fitted")) is None:
        return []
    error = 1 - run.final["training_weighted_accuracy"]
    return [
        f"The network repeats {share:.0%} of the wrong training labels, and errs on {error:.0%} of "
        "held-out rows."
    ]


def _holding(run: Run) -> list[str]:
    final = run.final
    names = {"decoded_core": "the core feature"} | _features(run, "decoded_spurious")
    parts = [f"{name} at {number(final[key])}" for key, name in names.items() if key in final]
    if not parts:
        return []
    sentence = f"A new last layer can read {listed(parts)}"
    core = final.get("decoded_core")
    pairs = zip(list(names)[1:], _features(run, "spurious_correlation"), strict=True)
    unused = {
        held: names[held].replace("spurious feature", "shortcut")
        for held, used in pairs
        if final.get(held, 0) - final.get(used, 1) > 2 * PRONOUNCED
    }
    start = run.history.iloc[0]
    gained = [
        name
        for held, name in unused.items()
        if start["step"] or final[held] - start[held] > PRONOUNCED / 2
    ]
    counts = run.groups["count"][run.groups["count"] > 0]
    if len(counts) * (counts.min() // 2) < _FEWEST_DECODED_ROWS:  # It takes equal groups.
        sentence += f", but that says little: the rarest group has {counts.min():,} held-out rows"
    elif core is not None and core - final["core_correlation"] > PRONOUNCED:
        sentence += ": the network knows more of the core feature than it uses"
    elif gained:
        sentence += f": the network still holds {listed(gained)}"
    elif unused:
        sentence += f", but it could read {listed(list(unused.values()))} as well at step 0"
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
    core, names = run.final["core_neurons"], _features(run, "spurious_neurons")
    others = (
        f"{run.final[key]:,.0f} {name.replace('feature', 'one')}" for key, name in names.items()
    )
    sentences = [
        f"Neurons of the last hidden layer: {core:,.0f} serve the core feature, "
        f"{', '.join(others)}."
    ]
    # A feature of one or two inputs leads in many neurons before any training.
    counts = run.history[["core_neurons", *names]]
    first, last = counts.iloc[0], counts.iloc[-1]
    if "layer1_weights" in run.traces and ((first >= _MANY_NEURONS) & (2 * first > last)).any():
        sentences.append(f"At the start, the same rule counted {listed(map(int, first))}.")
    return sentences
