"""The primer, after Refinetti et al.: a richer clone matches real training for longer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import Evidence
from shortcutlab.findings.designs import primer
from shortcutlab.findings.measures import fall, final_gap
from shortcutlab.findings.realism import DETECTED, KURTOSIS
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import (
    NEGLIGIBLE,
    Check,
    Claim,
    mean,
    pooled_ratio,
    time_ratio,
)
from shortcutlab.findings.studies import OrdersStudy
from shortcutlab.ordering.settings import REAL

_ACCURACY = "accuracy"
_TOLERANCE, _OTHER_TOLERANCES = 0.03, (0.02, 0.05)
_TOGETHER = 50  # Up to this step, the primer's Gaussian and real curves coincide.
_REFINETTI: dict[str, Any] = {
    "source": "after Refinetti et al.",
    "departure": f"{primer.SMALLER} They train without crops or flips. Our WGAN starts from the "
    "Gaussian clone, and trains for minutes.",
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


def _leaves_later(study: OrdersStudy, paper: str | None = None) -> Check:
    def measure(evidence: Evidence, tolerance: float = _TOLERANCE) -> Estimate:
        late, early = (
            _gaps(evidence, study, clone).apply(crossing, tolerance=tolerance)
            for clone in ("wgan", "gaussian")
        )
        return time_ratio(late, early, evidence[_trained(study, REAL)].last_step)

    return Check(
        f"{study.prefix}step of falling {_TOLERANCE} behind real training, wgan over gaussian",
        measure,
        above=1,
        paper=paper,
        alternatives={f"by {each}": partial(measure, tolerance=each) for each in _OTHER_TOLERANCES},
    )


def _together_at_first(study: OrdersStudy) -> list[Check]:
    def gain(evidence: Evidence) -> Estimate:
        real = evidence[_trained(study, REAL)]
        return mean(real.at(_ACCURACY, _TOGETHER) - real.at(_ACCURACY, 0))

    return [
        Check(
            f"{study.prefix}real accuracy gained by step 50", gain, above=NEGLIGIBLE, premise=True
        ),
        Check(
            f"{study.prefix}mean accuracy up to step 50, real minus gaussian",
            lambda evidence: mean(_gaps(evidence, study, "gaussian").loc[:_TOGETHER].mean()),
            above=-_TOLERANCE,
            below=_TOLERANCE,
            paper="the same",
        ),
    ]


def _levels_off(study: OrdersStudy) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        real, clone = (
            runs.final(_ACCURACY) - runs.at(_ACCURACY, runs.last_step / 4)
            for runs in (evidence[_trained(study, data)] for data in (REAL, "gaussian"))
        )
        return pooled_ratio(clone, real)

    quantity = f"{study.prefix}accuracy gained after the first quarter, gaussian over real"
    return Check(quantity, measure, below=0.5, other_bounds=(0.8,))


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


def _on_clones(*studies: OrdersStudy, realism: OrdersStudy = primer.REALISM) -> dict[str, Any]:
    return {
        **_REFINETTI,
        "studies": [realism, *studies],
        "panels": partial(_training_panels, studies=studies),
    }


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
            *_together_at_first(primer.LATER_RESNET),
            _leaves_later(primer.LATER_RESNET, paper="about 20×"),
        ],
        **_on_clones(primer.LATER_RESNET, realism=primer.LATER_REALISM),
    ),
    Claim(
        name="clones-plateau",
        text="After they part from real training, training on a Gaussian clone levels off, and "
        "neither it nor training on a WGAN's images falls.",
        checks=[
            check
            for study in (primer.RESNET, primer.LENET)
            for check in (
                _ends_higher(study, REAL, "wgan", premise=True),
                _levels_off(study),
                _does_not_fall(study, "gaussian"),
                _does_not_fall(study, "wgan"),
            )
        ],
        **_on_clones(primer.RESNET, primer.LENET),
    ),
    Claim(
        name="clones-architectures",
        text="A richer clone matches real training for longer in a LeNet, a ViT, a DenseNet and a "
        "ResNet. In an MLP too, the Gaussian clone matches it only at first.",
        checks=[
            # The primer excepts the MLP from the WGAN's lead.
            *_together_at_first(primer.MLP),
            _ends_higher(primer.MLP, REAL, "gaussian"),
            *map(_leaves_later, primer.ARCHITECTURES[1:]),
        ],
        **_on_clones(*primer.ARCHITECTURES),
    ),
    Claim(
        name="clones-pretrained",
        text="A richer clone also matches real training for longer in a pretrained ResNet-18.",
        checks=[
            Check(
                "Final real accuracy, pretrained minus the ResNet from random weights",
                final_gap(
                    _trained(primer.PRETRAINED, REAL), _trained(primer.RESNET, REAL), _ACCURACY
                ),
                above=0,
                premise=True,
            ),
            _leaves_later(primer.PRETRAINED),
        ],
        **_on_clones(primer.PRETRAINED, primer.RESNET),
    ),
    Claim(
        name="clones-mlp",
        text="A two-layer MLP is the exception: it learns more from the Gaussian clone than from "
        "the WGAN.",
        checks=[
            # A poor WGAN would lose in every network.
            _ends_higher(primer.LENET, "wgan", "gaussian", premise=True),
            # The seeds share one WGAN and one test set, whose error the interval leaves out.
            _ends_higher(primer.MLP, "gaussian", "wgan", other_bounds=(-0.01, 0.01)),
        ],
        **_on_clones(primer.MLP, primer.LENET),
    ),
]
