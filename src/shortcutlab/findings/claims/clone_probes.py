"""The primer, after Belrose et al.: tests on samples of rising order, and on grafts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from shortcutlab.findings import panels
from shortcutlab.findings.curves import BySeed, Evidence
from shortcutlab.findings.designs import primer
from shortcutlab.findings.results import Estimate, Panel
from shortcutlab.findings.rules import (
    NEGLIGIBLE,
    Check,
    Claim,
    geometric_mean,
    mean,
)
from shortcutlab.ordering.settings import REAL

_ACCURACY = "accuracy"
_EARLY = 2**12 / 2**16  # The share of its run in which the source's networks are fooled by grafts.
_FIRST, _INDEPENDENT, _SECOND, _BOUNDED = primer.SAMPLES
_BELROSE: dict[str, Any] = {
    "source": "after Belrose et al.",
    "studies": [primer.LONG],
    "departure": f"{primer.SMALLER} They train for an eighth of the steps.",
}


def _smoothed(evidence: Evidence, sample: str) -> pd.DataFrame:
    """Return the accuracy on a sample after step 0, averaged over three probe steps."""
    curve = evidence[f"tested on {sample}"].curve(_ACCURACY).iloc[1:]
    return curve.rolling(3, center=True, min_periods=1).mean()


def _recognised(sample: str, **role: Any) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        chance = evidence[f"tested on {sample}"].at(_ACCURACY, 0)
        return mean(_smoothed(evidence, sample).max() - chance)

    return Check(f"Peak accuracy beyond chance, {sample}", measure, above=NEGLIGIBLE, **role)


def _peaks_later(richer: str, poorer: str, **more: Any) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        late, early = (_smoothed(evidence, name).idxmax() for name in (richer, poorer))
        return geometric_mean(late / early)

    return Check(f"Step of the peak, {richer} over {poorer}", measure, above=1, **more)


def _peaks_higher(richer: str, poorer: str, **more: Any) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        return mean(_smoothed(evidence, richer).max() - _smoothed(evidence, poorer).max())

    return Check(f"Peak accuracy, {richer} minus {poorer}", measure, above=0, **more)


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
    other = {"in its first half, the source's steps 16 to 4,096": partial(measure, share=0.5)}
    return Check(f"{quantity}, in the run's first sixteenth", measure, alternatives=other, **rule)


def _outgrown(graft: str) -> Check:
    def measure(evidence: Evidence) -> Estimate:
        curve, last = evidence[f"tested on {graft}"].curve(_ACCURACY), evidence[REAL].last_step
        # The window is fixed, since a peak is high by chance even on a flat curve.
        return mean(curve.loc[last / 32 : last / 8].mean() - curve.iloc[-3:].mean())

    quantity = f"Rows fooled by {graft}, from 1/32 to 1/8 of the run minus its last three probes"
    return Check(quantity, measure, above=0)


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


CLAIMS = [
    Claim(
        name="clone-probes",
        text="A ResNet's accuracy on samples with independent pixels peaks earlier and lower than "
        "on second-order samples.",
        checks=[
            # A curve that stays at chance is lower, and peaks anywhere.
            _recognised(_INDEPENDENT, premise=True),
            *(_peaks_later(name, _INDEPENDENT) for name in (_SECOND, _BOUNDED)),
            *(_peaks_higher(name, _INDEPENDENT) for name in (_SECOND, _BOUNDED)),
            # The source calls its samples first-order, but only these keep the means alone.
            _recognised(_FIRST, observation=True),
            _peaks_later(_SECOND, _FIRST, observation=True),
            _peaks_higher(_SECOND, _FIRST, observation=True),
        ],
        panels=_SAMPLE_PANELS,
        **_BELROSE,
    ),
    Claim(
        name="clone-probes-bounded",
        text="Accuracy on second-order samples peaks later and higher if they lie within the "
        "pixels' range.",
        checks=[
            _peaks_later(_BOUNDED, _SECOND),
            # The seeds share each sample, whose error the interval leaves out.
            _peaks_higher(_BOUNDED, _SECOND, other_bounds=(-0.02, 0.02)),
        ],
        would_decide="training past both peaks, and several samples of each kind",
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
                    above=NEGLIGIBLE,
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
]
