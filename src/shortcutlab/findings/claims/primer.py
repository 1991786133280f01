"""Aswani's primer: networks use the data's statistics in rising order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import boolean, primer
from shortcutlab.findings.measures import fall, final_change, final_gap
from shortcutlab.findings.realism import DETECTED, KURTOSIS
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import NEGLIGIBLE, Check, Claim, mean, time_ratio
from shortcutlab.findings.studies import OrdersStudy
from shortcutlab.ordering.settings import REAL

_ACCURACY = "accuracy"
_TOLERANCE, _OTHER_TOLERANCES = 0.04, (0.03, 0.05)  # Curves of one seed jitter by about 0.02.
_TOGETHER = 50  # Up to this step, the primer's Gaussian and real curves coincide.
_EARLY = 2**12 / 2**16  # The share of its run in which the source's networks are fooled by grafts.
_FIRST, _SECOND, _BOUNDED = primer.SAMPLES
_ONE_DEGREE: dict[str, Any] = {"above": -1.0, "below": 1.0}
_SMALLER = "Our networks are far smaller, and see 20,000 images at half the resolution."
_REFINETTI: dict[str, Any] = {
    "source": "after Refinetti et al.",
    "departure": f"{_SMALLER} Our WGAN trains for minutes.",
}
_BELROSE: dict[str, Any] = {
    "source": "after Belrose et al.",
    "studies": [primer.LONG],
    "departure": f"{_SMALLER} They train for an eighth of the steps.",
}


def _trained(study: OrdersStudy, data: str) -> str:
    return study.prefix + (REAL if data == REAL else f"trained on {data}")


def _gaps(evidence: Evidence, study: OrdersStudy, clone: str) -> pd.DataFrame:
    real, other = (evidence[_trained(study, data)].curve(_ACCURACY) for data in (REAL, clone))
    return (real - other).iloc[1:]


def crossing(gap: pd.Series, tolerance: float) -> float:
    """Return the step at which a rising fit to ``gap`` passes ``tolerance``, or NaN.

    One seed's curves are noisy. An isotonic fit keeps a single jump from counting as a parting,
    and interpolating in the logarithm of the step keeps the probe steps from causing ties.

    >>> round(crossing(pd.Series([0.06, -0.06, 0.02, 0.06], index=[1, 10, 100, 400]), 0.04))
    200
    """
    from sklearn.isotonic import isotonic_regression

    rising = isotonic_regression(gap.to_numpy())
    if rising[-1] <= tolerance:
        return np.nan
    after = int(np.argmax(rising > tolerance))
    pair = slice(max(after - 1, 0), after + 1)
    return float(np.exp(np.interp(tolerance, rising[pair], np.log(gap.index[pair]))))


def _leaves_later(
    study: OrdersStudy, richer: str = "wgan", poorer: str = "gaussian", paper: str | None = None
) -> Check:
    def measure(evidence: Evidence, tolerance: float = _TOLERANCE) -> Estimate:
        late, early = (
            _gaps(evidence, study, clone).apply(crossing, tolerance=tolerance)
            for clone in (richer, poorer)
        )
        return time_ratio(late, early, evidence[_trained(study, REAL)].last_step)

    return Check(
        f"{study.prefix}step of falling {_TOLERANCE} behind real training, {richer} over {poorer}",
        measure,
        above=1,
        paper=paper,
        alternatives={f"by {each}": partial(measure, tolerance=each) for each in _OTHER_TOLERANCES},
    )


def _early_gap(evidence: Evidence) -> Estimate:
    return mean(_gaps(evidence, primer.RESNET, "gaussian").loc[:_TOGETHER].mean())


def _early_gain(evidence: Evidence) -> Estimate:
    real = evidence[_trained(primer.RESNET, REAL)]
    return mean(real.at(_ACCURACY, _TOGETHER) - real.at(_ACCURACY, 0))


def _ends_higher(study: OrdersStudy, better: str, worse: str, **more: Any) -> Check:
    gap = final_gap(_trained(study, better), _trained(study, worse), _ACCURACY)
    return Check(f"{study.prefix}final accuracy, {better} minus {worse}", gap, above=0, **more)


def _does_not_fall(study: OrdersStudy, clone: str) -> Check:
    return Check(
        f"{study.prefix}accuracy of training on {clone}, peak minus final",
        fall(_trained(study, clone), _ACCURACY),
        below=NEGLIGIBLE,
        other_bounds=(0.03,),
        paper="does not fall",
    )


def _harder_to_detect(**more: Any) -> Check:
    return Check(
        "Accuracy of telling a clone from real images, gaussian minus wgan",
        final_gap("gaussian images", "wgan images", DETECTED),
        above=0,
        **more,
    )


def _nearer_kurtosis(evidence: Evidence) -> Estimate:
    real, gaussian, wgan = (
        evidence[f"{name} images"].final(KURTOSIS) for name in (REAL, "gaussian", "wgan")
    )
    return mean((gaussian - real).abs() - (wgan - real).abs())


def _realism_panels(evidence: Evidence) -> list[Panel]:
    def columns(title: str, y_label: str, metric: str, *names: str) -> Panel:
        values = {name: evidence[f"{name} images"].final(metric) for name in names}
        return panels.columns(title, y_label, values)

    return [
        columns("Told from real images", "Accuracy", DETECTED, "gaussian", "wgan"),
        columns("Differences of neighbours", "Excess kurtosis", KURTOSIS, "gaussian", "wgan", REAL),
    ]


def _training_panels(evidence: Evidence, studies: Sequence[OrdersStudy]) -> list[Panel]:
    def panel(study: OrdersStudy) -> Panel:
        own = {
            name.removeprefix(study.prefix): curves
            for name, curves in evidence.items()
            if name.startswith(study.prefix)
        }
        return panels.variants(study.prefix.rstrip(": "), "Real accuracy", own, own, _ACCURACY)

    return [panel(study) for study in studies]


def _on_clones(*studies: OrdersStudy) -> dict[str, Any]:
    return {
        **_REFINETTI,
        "studies": [primer.REALISM, *studies],
        "panels": partial(_training_panels, studies=studies),
    }


def _peaks_later(richer: str, poorer: str) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        late, early = (
            evidence[f"tested on {name}"].peak_step(_ACCURACY).clip(lower=1)
            for name in (richer, poorer)
        )
        return time_ratio(late, early, evidence[REAL].last_step)

    return Check(f"Step of the peak, {richer} over {poorer}", measure, above=1)


def _peaks_higher(richer: str, poorer: str) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        high, low = (evidence[f"tested on {name}"].peak(_ACCURACY) for name in (richer, poorer))
        return mean(high - low)

    return Check(f"Peak accuracy, {richer} minus {poorer}", measure, above=0)


def _early(evidence: Evidence, graft: str, share: float) -> BySeed:
    """The share of rows given the grafted class, on average over the early probe steps."""
    curve = evidence[f"tested on {graft}"].curve(_ACCURACY)
    return curve.loc[1 : share * evidence[REAL].last_step].mean()


def _fooled(evidence: Evidence, graft: str, share: float = _EARLY) -> Estimate:
    chance = evidence[f"tested on {graft}"].at(_ACCURACY, 0)
    return mean(_early(evidence, graft, share) - chance)


def _fooled_more(evidence: Evidence, share: float = _EARLY) -> Estimate:
    first, second = (_early(evidence, graft, share) for graft in primer.GRAFTS)
    return mean(second - first)


def _when_early(quantity: str, measure: Callable[..., Estimate], **rule: Any) -> Check:
    other = {"in the first half": partial(measure, share=0.5)}
    return Check(f"{quantity}, in the run's first sixteenth", measure, alternatives=other, **rule)


def _outgrown(graft: str) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        curve = evidence[f"tested on {graft}"].curve(_ACCURACY)
        # The highest single probe step is high by chance, even on a flat curve.
        return mean(curve.rolling(3, min_periods=1).mean().max() - curve.iloc[-1])

    return Check(f"Rows fooled by {graft}, peak minus final", measure, above=0.02)


def _late_gain(evidence: Evidence) -> Estimate:
    real = evidence[REAL]
    return mean(real.final(_ACCURACY) - real.at(_ACCURACY, _EARLY * real.last_step))


_STILL_LEARNING = Check(
    "Real accuracy gained after the run's first sixteenth", _late_gain, above=0.1, premise=True
)


def _testing_panels(evidence: Evidence, title: str, names: Sequence[str]) -> list[Panel]:
    variants = [REAL, *(f"tested on {name}" for name in names)]
    return [panels.variants(title, "Accuracy", evidence, variants, _ACCURACY)]


_SAMPLE_PANELS = partial(_testing_panels, title="Trained on real images", names=primer.SAMPLES)
_GRAFT_PANELS = partial(_testing_panels, title="Rows given the grafted class", names=primer.GRAFTS)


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
        name="wgan-realism",
        source="after Refinetti et al.",
        text="Our WGAN's images are closer to real ones than the Gaussian clone's are.",
        observation=True,
        studies=[primer.REALISM],
        checks=[
            _harder_to_detect(),
            Check(
                "Error in the kurtosis of neighbouring pixels' differences, gaussian minus wgan",
                _nearer_kurtosis,
                above=0,
            ),
        ],
        panels=_realism_panels,
    ),
    Claim(
        name="clones",
        text="A ResNet trained on a Gaussian clone first matches real training, and one trained on "
        "a WGAN's images matches it for longer.",
        checks=[
            _harder_to_detect(premise=True),
            Check("Real accuracy gained by step 50", _early_gain, above=NEGLIGIBLE, premise=True),
            Check(
                "Mean accuracy up to step 50, real minus gaussian",
                _early_gap,
                above=-min(_OTHER_TOLERANCES),
                below=min(_OTHER_TOLERANCES),
                paper="the same",
            ),
            _leaves_later(primer.RESNET, paper="about 20×"),
        ],
        **_on_clones(primer.RESNET),
    ),
    Claim(
        name="clones-plateau",
        text="After it parts from real training, training on a clone levels off and does not fall.",
        checks=[
            _ends_higher(primer.LENET, REAL, "wgan", premise=True),
            _does_not_fall(primer.LENET, "gaussian"),
            _does_not_fall(primer.LENET, "wgan"),
            _does_not_fall(primer.MLP, "gaussian"),
            _does_not_fall(primer.MLP, "wgan"),
        ],
        **_on_clones(primer.LENET, primer.MLP),
    ),
    Claim(
        name="clones-architectures",
        text="A richer clone matches real training for longer in an MLP, a LeNet, a ViT, a "
        "DenseNet and a ResNet.",
        checks=[
            # The primer excepts the MLP from the WGAN's lead, so it gets a poorer pair of clones.
            _leaves_later(primer.MLP, "gaussian", "isotropic"),
            *map(_leaves_later, primer.ARCHITECTURES[1:]),
        ],
        **_on_clones(*primer.ARCHITECTURES),
    ),
    Claim(
        name="clones-pretrained",
        text="A richer clone also matches real training for longer in a pretrained ResNet-18.",
        checks=[_leaves_later(primer.PRETRAINED)],
        **_on_clones(primer.PRETRAINED),
    ),
    Claim(
        name="clones-mlp",
        text="A two-layer MLP is the exception: it learns more from the Gaussian clone than from "
        "the WGAN.",
        checks=[
            # A poor WGAN would lose in every network.
            _ends_higher(primer.LENET, "wgan", "gaussian", premise=True),
            _ends_higher(primer.MLP, "gaussian", "wgan"),
        ],
        **_on_clones(primer.MLP, primer.LENET),
    ),
    Claim(
        name="clone-probes",
        text="Accuracy on samples that keep only the class means peaks earlier and lower than on "
        "second-order samples.",
        checks=[
            *(_peaks_later(name, _FIRST) for name in (_SECOND, _BOUNDED)),
            *(_peaks_higher(name, _FIRST) for name in (_SECOND, _BOUNDED)),
        ],
        panels=_SAMPLE_PANELS,
        **_BELROSE,
    ),
    Claim(
        name="clone-probes-bounded",
        text="Accuracy on second-order samples peaks higher if they lie within the pixels' range.",
        checks=[_peaks_higher(_BOUNDED, _SECOND)],
        panels=_SAMPLE_PANELS,
        **_BELROSE,
    ),
    Claim(
        name="grafts",
        text="Grafts of another class's statistics fool an early network, second-order ones more.",
        checks=[
            _STILL_LEARNING,
            *(
                _when_early(
                    f"Rows fooled by {graft} beyond chance",
                    partial(_fooled, graft=graft),
                    above=0.02,
                )
                for graft in primer.GRAFTS
            ),
            _when_early("Rows fooled, gaussian-transport minus mean-shift", _fooled_more, above=0),
        ],
        panels=_GRAFT_PANELS,
        **_BELROSE,
    ),
    Claim(
        name="grafts-outgrown",
        text="By the end of training, grafts fool a network less than they did earlier.",
        observation=True,
        checks=[_STILL_LEARNING, *map(_outgrown, primer.GRAFTS)],
        panels=_GRAFT_PANELS,
        **_BELROSE,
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
                other_bounds=(0.5, 2),
            ),
        ],
        panels=_angle_panels,
        departure="The primer gives no sizes for its rectangles, so they are ours.",
    ),
]
