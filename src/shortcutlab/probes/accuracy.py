"""What the network predicts: its agreement with each feature, overall and by group."""

from dataclasses import dataclass

import numpy as np

from shortcutlab.learners.base import Network
from shortcutlab.probes.base import Reading
from shortcutlab.probes.figures import Drawing, Recording, legend_above, run_axis, shown_steps
from shortcutlab.probes.setup import ProbeKind, Setup
from shortcutlab.reports.style import CORE, INK, NOISE, SPURIOUS, new_figure
from shortcutlab.stats.groups import group_means, mix
from shortcutlab.stats.metrics import Floats, correlation, cross_entropy
from shortcutlab.tasks import Examples

_FIT_ROWS = 1000


@dataclass(frozen=True, eq=False)
class AccuracyProbe:
    """Correlations, loss and group accuracies on held-out examples.

    Everything is measured within groups and then mixed, so the examples' own group sizes do not
    matter. Loss is mixed by ``training_masses``, and the correlations by ``reference_masses``
    (default equal). The spurious correlation needs an attribute ``aligned`` with the classes.
    """

    examples: Examples
    training_masses: Floats
    reference_masses: Floats | None = None
    aligned: bool = True

    def __call__(self, network: Network) -> Reading:
        y, attribute = self.examples.y, self.examples.attribute
        logits = network.outputs(self.examples.x).logits
        predictions = logits.argmax(axis=1)

        def by_group(values: np.ndarray) -> Floats:
            return group_means(values, y, attribute, self.training_masses.shape)

        accuracy = by_group(predictions == y)
        reading = {"core_correlation": correlation(mix(accuracy, self.reference_masses))}
        if self.aligned:
            agreement = mix(by_group(predictions == attribute), self.reference_masses)
            reading["spurious_correlation"] = correlation(agreement)
        return {
            **reading,
            "loss": mix(by_group(cross_entropy(logits, y)), self.training_masses),
            "training_weighted_accuracy": mix(accuracy, self.training_masses),
            "mean_group_accuracy": mix(accuracy),
            "worst_group_accuracy": float(np.nanmin(accuracy)),
            "group_accuracy": accuracy,
        }


@dataclass(frozen=True, eq=False)
class FitProbe:
    """Loss and accuracy on rows of the training set, which show memorisation."""

    examples: Examples

    @property
    def extra_rows(self) -> int:
        return len(self.examples)

    def __call__(self, network: Network) -> Reading:
        logits = network.outputs(self.examples.x).logits
        return {
            "train_loss": float(cross_entropy(logits, self.examples.y).mean()),
            "train_accuracy": float((logits.argmax(axis=1) == self.examples.y).mean()),
        }


def curves(run: Recording) -> Drawing | None:
    if run.history.empty:
        return None
    figure = new_figure(height=4.4)
    panels = figure.subplot_mosaic("AA;BC", height_ratios=[3, 2])
    lines = {
        "A": [
            ("core_correlation", "Core", CORE, "-"),
            ("spurious_correlation", "Spurious", SPURIOUS, "-"),
            ("decoded_core", "Decoded core", CORE, ":"),
            ("decoded_spurious", "Decoded spurious", SPURIOUS, ":"),
        ],
        "B": [
            ("training_weighted_accuracy", "As trained", NOISE, "-"),
            ("mean_group_accuracy", "Mean group", INK, ":"),
            ("worst_group_accuracy", "Worst group", INK, "-"),
        ],
        "C": [("loss", "Held out", INK, "-"), ("train_loss", "Training set", NOISE, "-")],
    }
    steps, shown = shown_steps(run)
    for key, label in (("A", "Correlation"), ("B", "Accuracy"), ("C", "Loss")):
        axes = panels[key]
        for column, name, colour, dashes in lines[key]:
            if column in run.history:
                values = run.history[column].to_numpy()[shown]
                marker = "o" if len(steps) < 3 else ""
                axes.plot(steps, values, dashes, color=colour, label=name, marker=marker)
        axes.set_ylabel(label)
        run_axis(axes, run)
        legend_above(axes)
    panels["A"].axhline(run.threshold, color=NOISE, linewidth=0.7, linestyle="--", zorder=1)
    panels["A"].set_ylim(min(panels["A"].get_ylim()[0], -0.05), 1.05)
    panels["B"].set_ylim(-0.05, 1.05)
    panels["C"].set_ylim(bottom=0)
    held = "Dotted lines show what it holds: how well a new last layer can read each feature. "
    guessing = f"{2 / len(run.task['class_names']) - 1:.2f}".replace("-", "−")
    caption = (
        "Solid lines show what the network uses: how far its predictions follow each feature when "
        f"the two are independent. {held if 'decoded_core' in run.history else ''}1 is perfect, "
        f"and guessing gives {guessing}. The dashed line is the threshold. “As trained” accuracy "
        "and held-out loss weight the groups as training does"
        + ("." if run.method else ", or by their held-out rows where that is not known.")
    )
    return Drawing(figure, "What was learned, and when", caption)


def _accuracy_probe(setup: Setup) -> AccuracyProbe:
    task = setup.task
    return AccuracyProbe(task.evaluation, task.group_masses, task.reference_masses, task.aligned)


def _fit_probe(setup: Setup) -> FitProbe | None:
    return None if setup.task.train is None else FitProbe(setup.training_rows(_FIT_ROWS))


_METRICS = (
    *("core_correlation", "spurious_correlation", "loss", "training_weighted_accuracy"),
    *("mean_group_accuracy", "worst_group_accuracy"),
)
ACCURACY = ProbeKind(_accuracy_probe, "always", _METRICS, [curves])
FIT = ProbeKind(_fit_probe, "always", ["train_loss", "train_accuracy"])
