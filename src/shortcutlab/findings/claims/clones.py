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
from shortcutlab.findings.realism import COLUMN_KURTOSIS, DETECTED, KURTOSIS, OWN_KURTOSIS
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import (
    NEGLIGIBLE,
    Check,
    Claim,
    Time,
    mean,
    pooled_ratio,
    resampled_time_ratio,
)
from shortcutlab.findings.studies import OrdersStudy
from shortcutlab.ordering.settings import REAL
from shortcutlab.stats.metrics import Codes, Floats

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


def crossing(gap: Floats, steps: Floats, tolerance: float) -> Time:
    """Return the step at which a rising fit to ``gap`` passes ``tolerance``.

    An isotonic fit keeps a single jump from counting as a parting, and interpolating in the
    logarithm of the step keeps the probe steps from causing ties.

    >>> gap, steps = np.array([0.06, -0.06, 0.02, 0.06]), np.array([1, 10, 100, 400])
    >>> round(crossing(gap, steps, 0.04).step)
    200
    """
    from scipy.optimize import isotonic_regression

    rising = isotonic_regression(gap).x
    if rising[-1] <= tolerance:
        return Time(float(steps[-1]), is_later=True)
    if rising[0] > tolerance:
        return Time(float(steps[0]), is_earlier=True)
    after = int(np.argmax(rising > tolerance))
    pair = slice(after - 1, after + 1)
    return Time(float(np.exp(np.interp(tolerance, rising[pair], np.log(steps[pair])))))


def _leaves_later(study: OrdersStudy, paper: str | None = None) -> Check:
    def measure(evidence: Evidence, tolerance: float = _TOLERANCE) -> Estimate:
        """One seed's gap is as noisy as the tolerance is wide, so the mean curves are compared."""
        wgan, gaussian = (_gaps(evidence, study, clone) for clone in ("wgan", "gaussian"))
        steps, gaps = wgan.index.to_numpy(), (wgan.to_numpy(), gaussian.to_numpy())

        def times(seeds: Codes) -> tuple[Time, Time]:
            late, early = (crossing(gap[:, seeds].mean(axis=1), steps, tolerance) for gap in gaps)
            return late, early

        return resampled_time_ratio(times, wgan.shape[1])

    return Check(
        f"{study.prefix}step at which the mean falls {_TOLERANCE} behind real training, "
        "wgan over gaussian",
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


def _levels_off(study: OrdersStudy, clone: str, **rule: Any) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        real, cloned = (
            runs.final(_ACCURACY) - runs.at(_ACCURACY, runs.last_step / 4)
            for runs in (evidence[_trained(study, data)] for data in (REAL, clone))
        )
        return pooled_ratio(cloned, real)

    quantity = f"{study.prefix}accuracy gained after the first quarter, {clone} over real"
    return Check(quantity, measure, **rule)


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


def _nearer_kurtosis(evidence: Evidence, metric: str = KURTOSIS) -> Estimate:
    real, gaussian, wgan = (
        evidence[f"{name} images"].final(metric) for name in (REAL, "gaussian", "wgan")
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
                alternatives={
                    "down the columns": partial(_nearer_kurtosis, metric=COLUMN_KURTOSIS),
                    "with each image standardised": partial(_nearer_kurtosis, metric=OWN_KURTOSIS),
                },
            ),
        ],
        would_decide="one agreed measure of how real an image is",
        panels=_realism_panels,
    ),
    Claim(
        name="clones",
        text="A ResNet trained on a Gaussian clone first matches real training, and one trained on "
        "a WGAN's images matches it for longer.",
        checks=[
            _harder_to_detect(premise=True),
            *_together_at_first(primer.RESNET),
            _leaves_later(primer.RESNET, paper="about 20×"),
        ],
        **_on_clones(primer.RESNET),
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
                _levels_off(study, "gaussian", below=0.5, other_bounds=(0.8,)),
                _levels_off(study, "wgan"),  # It parts too late for this quantity to decide.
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
        would_decide="several WGANs and a larger test set, since the seeds share one of each",
        **_on_clones(primer.MLP, primer.LENET),
    ),
]
