"""R5: an early network finds the minority only if the shortcut is easy, and methods then fail."""

from collections.abc import Mapping, Sequence
from typing import Any

from shortcutlab.findings import panels
from shortcutlab.findings.designs import boolean
from shortcutlab.findings.designs.boolean import METHODS, NO_SHORTCUT
from shortcutlab.findings.measures import CORE, final, final_gap, peak
from shortcutlab.findings.rules import HIGH, NEGLIGIBLE, Check, Claim
from shortcutlab.findings.studies import Study

_GUESSES = {"errors": "JTT's errors", "clusters": "SPARE's clusters", "loss": "Highest losses"}
FINDS: dict[str, Any] = {"above": HIGH}
MISSES: dict[str, Any] = {"below": 0.5, "paper": "below 0.5"}
_COLUMNS = (NO_SHORTCUT, "erm", *METHODS)


def inference(name: str, text: str, study: Study, variant: str, rule: Mapping[str, Any]) -> Claim:
    return Claim(
        name=f"inference-{name}",
        source="R5, Figures 6 and 25",
        text=text,
        studies=[study],
        checks=[
            Check(
                f"Best Jaccard score of {_GUESSES[guess]}",
                peak(variant, f"{guess}_jaccard"),
                **rule,
            )
            for guess in ("errors", "clusters")
        ],
        panels=lambda evidence: [
            panels.metrics(
                f"{score.capitalize()} score",
                "Overlap with the minority",
                evidence[variant],
                {f"{guess}_{score}": label for guess, label in _GUESSES.items()},
            )
            for score in ("jaccard", "containment")
        ],
    )


def methods(
    name: str, title: str, studies: Sequence[Study], printed: Sequence[float], worst: float
) -> Claim:
    """``printed`` is a row of Table 6, in the order of `_COLUMNS`. ``worst`` is from Figure 25."""
    paper = dict(zip(_COLUMNS, printed, strict=True))

    def gain(method: str, **bound: Any) -> Check:
        difference = f"{paper[method] - paper['erm']:.3g}".replace("-", "−")
        return Check(
            f"Final core, {method} minus erm", final_gap(method, "erm"), paper=difference, **bound
        )

    return Claim(
        name=f"methods-{name}",
        source="R5, Table 6",
        text=f"On {title} guessing the minority gains nothing, and balanced retraining helps.",
        studies=studies,
        checks=[
            *(Check(f"Final core, {v}", final(v), paper=f"{paper[v]:g}") for v in _COLUMNS[:2]),
            *(gain(method, below=NEGLIGIBLE) for method in METHODS if method != "llr"),
            gain("llr", above=0),
            Check(
                "Final worst-group accuracy, jtt",
                final("jtt", "worst_group_accuracy"),
                paper=f"{worst:g}",
            ),
        ],
        panels=lambda evidence: [
            panels.columns(
                "Final core", "Correlation", {v: evidence[v].final(CORE) for v in _COLUMNS}, printed
            )
        ],
    )


CLAIMS = [
    inference(
        "parity",
        "On a parity task an early network's outputs find the minority.",
        boolean.PARITY_MINORITY,
        "finite parity",
        FINDS,
    ),
    inference(
        "hard-staircase",
        "On Hard Staircase no stopping step finds the minority.",
        boolean.HARD_STAIRCASE,
        "erm",
        MISSES,
    ),
    methods(
        "hard-staircase",
        "Hard Staircase",
        [boolean.HARD_STAIRCASE, boolean.HARD_STAIRCASE_METHODS],
        (0.76, 0.56, -0.31, 0.28, 0.28, 0.15, 0.62),
        worst=0.42,
    ),
]
