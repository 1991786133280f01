"""Aswani's primer: networks use the data's statistics in rising order."""

from typing import Any

import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import boolean, primer
from shortcutlab.findings.measures import fall, final_change
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import NEGLIGIBLE, Check, Claim, Measure, mean, time_ratio
from shortcutlab.ordering.results import departure
from shortcutlab.ordering.settings import REAL, OrdersSettings

_ACCURACY = "accuracy"
_TOLERANCE = OrdersSettings.model_fields["tolerance"].default
_EARLY = slice(2**4, 2**12)  # The steps in which the primer says that grafts fool a network.
_SAMPLES, _GRAFTS = primer.TESTED_ON[:3], primer.TESTED_ON[3:]
_ONE_DEGREE: dict[str, Any] = {"above": -1.0, "below": 1.0}


def _departures(evidence: Evidence, clone: str) -> BySeed:
    gaps = evidence[REAL].curve(_ACCURACY) - evidence[f"trained on {clone}"].curve(_ACCURACY)
    steps = pd.Series({seed: departure(gaps[seed].dropna(), _TOLERANCE) for seed in gaps})
    return steps.astype(float).clip(lower=1)


def _leaves_later(richer: str, poorer: str, paper: str | None = None) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        return time_ratio(
            _departures(evidence, richer), _departures(evidence, poorer), evidence[REAL].last_step
        )

    quantity = f"Step of leaving the real curve, {richer} over {poorer}"
    return Check(quantity, measure, above=1, paper=paper)


def _peaks_later(evidence: Evidence) -> Estimate:
    first, second = (evidence[f"tested on {name}"].peak_step(_ACCURACY) for name in _SAMPLES[:2])
    return time_ratio(second.clip(lower=1), first.clip(lower=1), evidence[REAL].last_step)


def _peaks_higher(richer: str, poorer: str) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        high, low = (evidence[f"tested on {name}"].peak(_ACCURACY) for name in (richer, poorer))
        return mean(high - low)

    return Check(f"Peak accuracy, {richer} minus {poorer}", measure, above=0)


def _fooled(evidence: Evidence, graft: str) -> BySeed:
    """The share of rows given the grafted class in the early steps, beyond that before training."""
    curve = evidence[f"tested on {graft}"].curve(_ACCURACY)
    return curve.loc[_EARLY].mean() - curve.iloc[0]


def _fools(graft: str) -> Measure:
    return lambda evidence: mean(_fooled(evidence, graft))


def _accuracies(evidence: Evidence, title: str, use: str, names: list[str]) -> list[Panel]:
    variants = [REAL, *(f"{use} on {name}" for name in names)]
    return [panels.variants(title, "Accuracy", evidence, variants, _ACCURACY)]


def _first_angle(evidence: Evidence) -> Estimate:
    runs = evidence["rectangles"]
    return mean(runs.curve("angle").iloc[0] - runs.final("naive"))


def _angle_panels(evidence: Evidence) -> list[Panel]:
    labels = {"angle": "The neuron", "naive": "Class means", "discriminant": "Linear discriminant"}
    return [
        panels.metrics(f"On the {name}", "Degrees from the oracle", runs, labels, x_label="Time")
        for name, runs in evidence.items()
    ]


CLAIMS = [
    Claim(
        name="clones",
        source="after Refinetti et al.",
        text="Training on a richer clone follows real training for longer, and then does not fall.",
        studies=[primer.CLONES],
        checks=[
            _leaves_later("gaussian", "isotropic"),
            _leaves_later("wgan", "gaussian", paper="about 20×"),
            Check(
                "Accuracy of training on gaussian, peak minus final",
                fall("trained on gaussian", _ACCURACY),
                below=NEGLIGIBLE,
                paper="does not fall",
            ),
        ],
        panels=lambda evidence: _accuracies(
            evidence, "Tested on real images", "trained", primer.TRAINED_ON
        ),
    ),
    Claim(
        name="clone-probes",
        source="after Belrose et al.",
        text="Accuracy on first-order samples peaks earlier and lower than on second-order ones, "
        "and highest on those within the pixels' range.",
        studies=[primer.CLONES],
        checks=[
            Check("Step of the peak, gaussian over independent", _peaks_later, above=1),
            _peaks_higher("gaussian", "independent"),
            _peaks_higher("bounded-gaussian", "gaussian"),
        ],
        panels=lambda evidence: _accuracies(evidence, "Trained on real images", "tested", _SAMPLES),
    ),
    Claim(
        name="grafts",
        source="after Belrose et al.",
        text="Grafts of another class's statistics fool an early network, second-order ones more.",
        studies=[primer.CLONES],
        checks=[
            *(
                Check(
                    f"Rows fooled by {graft} from step 16 on, beyond chance",
                    _fools(graft),
                    above=0,
                )
                for graft in _GRAFTS
            ),
            Check(
                f"Rows fooled, {_GRAFTS[1]} minus {_GRAFTS[0]}",
                lambda evidence: mean(
                    _fooled(evidence, _GRAFTS[1]) - _fooled(evidence, _GRAFTS[0])
                ),
                above=0,
            ),
        ],
        panels=lambda evidence: _accuracies(
            evidence, "Rows given the grafted class", "tested", _GRAFTS
        ),
    ),
    Claim(
        name="perceptron",
        source="the gradient flow",
        text="A neuron starts from the class means, and passes the linear discriminant only thanks "
        "to higher cumulants.",
        studies=[boolean.PERCEPTRON],
        checks=[
            Check("Degrees from the means' direction at the start", _first_angle, **_ONE_DEGREE),
            Check(
                "Degrees past the discriminant at the end, on the Gaussian clone",
                final_change("Gaussian clone", "discriminant", "angle"),
                **_ONE_DEGREE,
            ),
            Check(
                "Degrees past the discriminant at the end, on the rectangles",
                final_change("rectangles", "discriminant", "angle"),
                above=1,
            ),
        ],
        panels=_angle_panels,
    ),
]
